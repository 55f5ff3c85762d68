#pragma once

#include <span>
#include <string_view>

#include "graph/node.h"
#include "models/onnx/program.h"

namespace reflexarc::onnx {

class Call;

inline constexpr int64_t kFirstOpset = 7;
inline constexpr int64_t kLastOpset = 27;

/// One form of a standard operator. Forms of the same name follow each other, oldest first.
struct Operator {
  enum Flag : uint8_t {
    /// Its outputs are integers, or use only the shapes of its inputs.
    kNoGradient = 1,
    kRandom = 2,
    kTakesSequences = 4,
  };
  static constexpr uint8_t kAny = 255;

  const char* name;
  /// Builds the first output, on concrete shapes. Further ones go to `Call::addOutput`.
  Value (*lower)(Call&);
  uint8_t minInputs = 1;
  uint8_t maxInputs = 1;
  /// Every attribute that `lower` honours, as `name:kind`, with `!` after a required one. The kinds:
  /// `i` integer, `p` positive integer, `d` dtype, `f` float, `s` string, `t` tensor, `g` graph;
  /// `I`, `P`, `F` lists of those, and `N` of sizes; `a|b|c` a choice of strings, `*a|b|c` a list of them.
  const char* attributes = "";
  uint8_t maxOutputs = 1;
  uint8_t flags = 0;
  /// The opset from which this form replaces the one before it.
  uint8_t since = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
};

using Operators = std::span<const Operator>;

Operators elementwiseOperators();
Operators shapeOperators();
Operators indexingOperators();
Operators reductionOperators();
Operators productOperators();
Operators normalizationOperators();
Operators windowOperators();
Operators resizeOperators();
Operators recurrentOperators();
Operators randomOperators();
Operators controlOperators();
Operators sequenceOperators();

struct OperatorFamily {
  const char* name;
  Operators (*operators)();
};

std::span<const OperatorFamily> operatorFamilies();

/// Null if there is none of that name.
const Operator* findOperator(std::string_view name, int64_t opset);

/// Below kFirstOpset for an operator whose definition did not change up to there.
int64_t oldestOpsetOf(std::string_view name);

/// One entry of `Operator::attributes`.
struct AttributeRule {
  std::string_view name;
  std::string_view kind;
  bool isRequired = false;

  /// Takes the next entry off the front of `list`.
  static AttributeRule take(std::string_view& list);
  /// Throws `format` unless `attribute` is of this kind. Turns a choice into its index.
  void check(Attribute& attribute) const;
};

}  // namespace reflexarc::onnx
