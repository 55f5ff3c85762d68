#pragma once

#include <span>

#include "models/tensorflow/translation.h"

namespace reflexarc::tensorflow {

/// What an operator's `translate` sees of one node.
class Call {
 public:
  Call(Translation& translation, const NodeDef& node, const Items& inputs)
      : translation(translation), builder(translation.builder()), node(node), inputs(inputs) {}

  bool has(size_t input) const { return input < inputs.size() && !inputs[input].is(Item::Kind::Nothing); }
  /// Throws `format` if there is no such input.
  const Item& item(size_t input) const;
  /// Throws `unsupported` for an input of another kind.
  const Item& item(size_t input, Item::Kind kind) const;
  /// An input that is a real tensor. TensorFlow 1 reads a variable by naming it.
  Term operator[](size_t input) const;
  Terms terms(size_t begin = 0, size_t end = SIZE_MAX) const;
  /// The integers of an input that must be a constant.
  Dims constant(size_t input) const;
  /// A count of outputs, from that attribute.
  size_t count(std::string_view attribute) const;
  /// The dtype that an attribute names; throws `unsupported` if there is none for it.
  Dtype dtype(std::string_view attribute, Dtype fallback = Dtype::Float32) const;
  Term term(Ref ref) const { return {builder, ref}; }

  /// Adds all but the first to `laterOutputs`, and returns that.
  Item outputs(const Items& all);
  Item outputs(const Terms& all) { return outputs(Items(all.begin(), all.end())); }

  Translation& translation;
  ModelBuilder& builder;
  const NodeDef& node;
  const Items& inputs;
  Items laterOutputs;
};

/// One or more of TensorFlow's operators. TFLite's are translated into these.
struct Operator {
  /// With spaces between them.
  const char* names;
  /// Gives the first output. It throws `unsupported` with what follows the operator's name, as in `of
  /// strings`.
  Item (*translate)(Call&);
  /// Whether it applies to the real and imaginary parts of complex inputs one by one.
  bool isLinear = false;
  /// How functions name its outputs, if it has several that are not one list.
  const char* outputs = "";
};

using Operators = std::span<const Operator>;

Operators elementwiseOperators();
Operators shapeOperators();
Operators indexingOperators();
Operators reductionOperators();
Operators layerOperators();
Operators imageOperators();
Operators signalOperators();
Operators randomOperators();
Operators variableOperators();
Operators listOperators();

struct OperatorFamily {
  const char* name;
  Operators (*operators)();
};

std::span<const OperatorFamily> operatorFamilies();

/// Null if there is none of that name.
const Operator* findOperator(std::string_view name);

/// Gives at least one item.
Items translate(const Operator& op, Translation& translation, const NodeDef& node, const Items& inputs);

// What operators of several families share.

/// An arithmetic operator of complex inputs, by its name.
Item complexArithmetic(Call& call);
/// The convolution that a node of the Conv2D kind describes, with a filter of [taps..., in, out].
Term convolve(const NodeDef& node, const Term& x, const Term& filter);
/// `reduction` is the end of an operator's name, as in `Add` or `Update`.
Term scatter(const Term& x, const Term& indices, const Term& updates, std::string_view reduction);
/// `x` after inputs 1 to 4 of `call`, which are those of a strided slice and then its new values.
Term assignSlice(const Call& call, const Term& x);
Term gatherAlong(const Term& x, const Term& indices, const Term& axis, int64_t batchRank);

}  // namespace reflexarc::tensorflow
