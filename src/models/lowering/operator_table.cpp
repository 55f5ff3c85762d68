#include "models/lowering/operator_table.h"

#include <algorithm>

#include "core/error.h"

namespace reflexarc::models {
namespace {

using Type = Attribute::Type;

constexpr OperatorFamily kFamilies[] = {
    {"Masked recurrent", ownRecurrentOperators, true},
    {"Checks", ownCheckOperators, true},
    {"Scripts", ownScriptOperators, true},
    {"Elementwise", elementwiseOperators},
    {"Constants and shapes", shapeOperators},
    {"Products", productOperators},
    {"Indexing", indexingOperators},
    {"Reductions", reductionOperators},
    {"Normalisation", normalizationOperators},
    {"Convolution and pooling", windowOperators},
    {"Resizing", resizeOperators},
    {"Recurrent", recurrentOperators},
    {"Quantised", quantizedOperators},
    {"Fourier transforms", signalOperators},
    {"Random", randomOperators},
    {"Control flow", controlOperators},
    {"Sequences", sequenceOperators},
};

/// For each opset from 1, the operators that it gave the definition that they have in kFirstOpset.
constexpr const char* kDefinedEarlier[kFirstOpset - 1] = {
    ("ArgMax ArgMin Constant Conv ConvTranspose DepthToSpace Flatten Gather GlobalAveragePool GlobalMaxPool "
     "Hardmax Identity If LRN LogSoftmax Loop LpNormalization MatMul MaxPool Not RandomNormal "
     "RandomNormalLike "
     "RandomUniform RandomUniformLike ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
     "ReduceMin ReduceProd ReduceSum ReduceSumSquare Shape Size Slice Softmax Softplus Softsign SpaceToDepth "
     "Squeeze TopK Transpose Unsqueeze"),
    "GlobalLpPool LpPool Pad Split",
    "",
    "Concat",
    "Reshape",
    ("Abs Cast Ceil Clip Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log Max Mean Min Neg "
     "Reciprocal Relu Selu Sigmoid Sqrt Sum Tanh Tile"),
};

std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(front.size() + 1, text.size()));
  return front;
}

/// Ignores case, as onnxruntime does for activations. An empty string is the first choice.
int64_t indexOfChoice(std::string_view choices, std::string_view text) {
  constexpr char kCaseBit = 0x20;
  for (int64_t index = 0; !choices.empty(); ++index) {
    const std::string_view choice = takeUntil(choices, '|');
    const bool isSame = std::equal(choice.begin(), choice.end(), text.begin(), text.end(),
                                   [](char a, char b) { return (a | kCaseBit) == (b | kCaseBit); });
    if (isSame || text.empty()) return index;
  }
  return -1;
}

/// What a `kind` of AttributeRule stands for.
struct AttributeKind {
  std::string_view code;
  Type type;
  const char* description;
  /// Of its integers; one with a minimum also has the maximum INT32_MAX.
  std::optional<int8_t> minimum{};
};

constexpr AttributeKind kPlainKinds[] = {
    {"i", Type::Integer, "an integer"},   {"p", Type::Integer, "an integer", 1},
    {"d", Type::Integer, "an integer"},   {"f", Type::Real, "a float"},
    {"s", Type::String, "a string"},      {"t", Type::Tensor, "a tensor"},
    {"g", Type::Graph, "a graph"},        {"I", Type::Integers, "integers"},
    {"P", Type::Integers, "integers", 1}, {"N", Type::Integers, "integers", 0},
    {"F", Type::Reals, "floats"},         {"S", Type::Strings, "strings"},
};
constexpr AttributeKind kChoice{"a|b", Type::String, "a string"};
constexpr AttributeKind kChoices{"*a|b", Type::Strings, "strings"};

const AttributeKind& kindOf(std::string_view code) {
  for (const AttributeKind& kind : kPlainKinds) {
    if (kind.code == code) return kind;
  }
  return code.starts_with('*') ? kChoices : kChoice;
}

}  // namespace

std::span<const OperatorFamily> operatorFamilies() { return kFamilies; }

int64_t oldestOpsetOf(std::string_view name) {
  for (int64_t opset = 1; opset < kFirstOpset; ++opset) {
    for (std::string_view names = kDefinedEarlier[opset - 1]; !names.empty();) {
      if (takeUntil(names, ' ') == name) return opset;
    }
  }
  return kFirstOpset;
}

const Operator* findOperator(std::string_view name, int64_t opset, bool mayBeOwn) {
  const Operator* found = nullptr;
  for (const OperatorFamily& family : kFamilies) {
    if (family.isOwn && !mayBeOwn) continue;
    for (const Operator& op : family.operators()) {
      if (name.starts_with(op.name[0]) && name == op.name && op.since <= opset) found = &op;
    }
    if (found != nullptr) break;
  }
  return found;
}

AttributeRule AttributeRule::take(std::string_view& list) {
  std::string_view entry = takeUntil(list, ' ');
  const std::string_view name = takeUntil(entry, ':');
  const bool isRequired = entry.ends_with('!');
  return {name, takeUntil(entry, '!'), isRequired};
}

Type AttributeRule::type() const { return kindOf(kind).type; }

void AttributeRule::check(Attribute& attribute) const {
  const AttributeKind& expected = kindOf(kind);
  const Type type = expected.type;
  if (attribute.type != type || (type == Type::Tensor && !attribute.tensor) ||
      (type == Type::Graph && !attribute.graph) || (type == Type::Integer && attribute.integers.empty())) {
    fail(ErrorCode::Format, "attribute {} must be {}", name, expected.description);
  }
  if (&expected == &kChoice || &expected == &kChoices) {
    const std::string_view choices = kind.substr(type == Type::Strings ? 1 : 0);
    attribute.integers.clear();
    for (const std::string& text : attribute.strings) {
      attribute.integers.push_back(indexOfChoice(choices, text));
      if (attribute.integers.back() >= 0) continue;
      fail(ErrorCode::Format, "attribute {} is \"{}\", expected one of {}", name, text, choices);
    }
  }
  for (const int64_t value : attribute.integers) {
    if (!expected.minimum || (value >= *expected.minimum && value <= INT32_MAX)) continue;
    fail(ErrorCode::Format, "attribute {} cannot hold {}", name, value);
  }
}

}  // namespace reflexarc::models
