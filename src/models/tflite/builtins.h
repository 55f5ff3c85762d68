#pragma once

#include "models/tflite/interpreter.h"

namespace reflexarc::tflite {

/// One operation on its way to becoming one of TensorFlow's.
class BuiltinCall {
 public:
  BuiltinCall(Interpreter& interpreter, const Operation& operation, bool keepsIntegers);

  bool has(size_t input) const {
    return input < operation.inputs.size() && operation.inputs[input] != kNoTensor;
  }
  /// Each throws `format` if there is no such tensor.
  const TensorInfo& info(size_t input) const;
  const TensorInfo& outputInfo() const;
  /// An input, as real numbers unless the call `keepsIntegers`.
  Item item(size_t input) const;
  Items items() const;
  /// An input that is a tensor.
  Term operator[](size_t input) const;
  /// A quantised input as its integers.
  Term integersOf(size_t input) const;
  /// Applies `node`, or only its attributes to another of TensorFlow's operators.
  Items apply(const Items& inputs, const char* otherOperator = nullptr);
  /// By its number in ActivationFunctionType.
  Term activate(int64_t activation, const Term& x) const;

  Interpreter& interpreter;
  Translation& translation;
  StoredValues& stored;
  const Operation& operation;
  /// Its options are the attributes.
  tensorflow::NodeDef node;
  /// Whether quantised inputs and outputs are taken and given as their integers.
  bool keepsIntegers;
};

/// One value of BuiltinOperator.
struct Builtin {
  /// How it treats quantised tensors.
  enum class Integers : uint8_t {
    /// It computes on their real values, and its outputs are rounded.
    Converted,
    /// It only picks among them, and so needs no conversion where all have one scale and zero point.
    Moved,
    Kept,
  };

  const char* name;
  /// The operator of TensorFlow that it becomes. Empty for one that `translate` does alone, and null for one
  /// without a translation.
  const char* op = nullptr;
  /// The fields of its options in order, as `attribute:kind`, or `_` for one that does not matter. The kinds:
  /// `b` a byte or flag, `i` an integer, `1` one whose default is 1, `f` a float, `s` a string, `I` and `F`
  /// lists, `p` a padding, and `t` the type of the first output, which is not a field. An attribute
  /// `activation` is applied to the result.
  const char* options = "";
  /// Null to apply `op` to its inputs as they are.
  Items (*translate)(BuiltinCall&) = nullptr;
  Integers integers = Integers::Converted;
};

/// Null for a code that is not known.
const Builtin* findBuiltin(int64_t code);

std::string nameOf(const Operation& operation);
/// What users call a tensor: its name without `:0`.
std::string portName(const TensorInfo& tensor);
/// The values of its outputs; none if it has no translation.
std::optional<Items> translate(Interpreter& interpreter, const Operation& operation);

}  // namespace reflexarc::tflite
