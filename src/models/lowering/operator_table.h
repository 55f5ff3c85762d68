#pragma once

#include <span>
#include <string_view>

#include "graph/node.h"
#include "models/lowering/checked_model.h"

namespace reflexarc::models {

class Call;

inline constexpr int64_t kFirstOpset = 7;
inline constexpr int64_t kLastOpset = 27;

/// One form of an operator. Forms of the same name follow each other, oldest first.
struct Operator {
  enum Flag : uint8_t {
    /// Its outputs are integers, or use only the shapes of its inputs.
    kNoGradient = 1,
    kRandom = 2,
    kTakesSequences = 4,
    /// It only moves or picks values, and so gives the same for integers that are held in a wider dtype.
    kKeepsValues = 8,
  };
  static constexpr uint8_t kAny = 255;

  const char* name;
  /// Builds the first output, on concrete shapes. Further ones go to `Call::addOutput`.
  Value (*lower)(Call&);
  uint8_t minInputs = 1;
  uint8_t maxInputs = 1;
  /// Every attribute that `lower` honours, as `name:kind`, with `!` after a required one. The kinds:
  /// `i` integer, `p` positive integer, `d` dtype, `f` float, `s` string, `t` tensor, `g` graph;
  /// `I`, `P`, `F`, `S` lists of those, and `N` of sizes; `a|b|c` a choice of strings, `*a|b|c` a list of
  /// them.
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
Operators quantizedOperators();
Operators signalOperators();
Operators randomOperators();
Operators controlOperators();
Operators sequenceOperators();
Operators ownRecurrentOperators();
Operators ownCheckOperators();
Operators ownScriptOperators();

struct OperatorFamily {
  const char* name;
  Operators (*operators)();
  /// Whether these are not ONNX's, but only for the nodes that importers build. They hide a standard
  /// operator.
  bool isOwn = false;
};

std::span<const OperatorFamily> operatorFamilies();

/// Null if there is none of that name.
const Operator* findOperator(std::string_view name, int64_t opset, bool mayBeOwn = false);

/// Below kFirstOpset for an operator whose definition did not change up to there.
int64_t oldestOpsetOf(std::string_view name);

/// One entry of `Operator::attributes`.
struct AttributeRule {
  std::string_view name;
  std::string_view kind;
  bool isRequired = false;

  Attribute::Type type() const;
  bool isDtype() const { return kind == "d"; }

  /// Takes the next entry off the front of `list`.
  static AttributeRule take(std::string_view& list);
  /// Throws `format` unless `attribute` is of this kind. Turns a choice into its index.
  void check(Attribute& attribute) const;
};

}  // namespace reflexarc::models
