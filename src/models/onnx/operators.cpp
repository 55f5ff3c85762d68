#include "models/onnx/operators.h"

#include <algorithm>

#include "core/error.h"

namespace reflexarc::onnx {
namespace {

using Type = Attribute::Type;

constexpr OperatorFamily kFamilies[] = {
    {"Elementwise", elementwiseOperators},
    {"Constants and shapes", shapeOperators},
    {"Products", productOperators},
    {"Indexing", indexingOperators},
    {"Reductions", reductionOperators},
    {"Normalisation", normalizationOperators},
    {"Convolution and pooling", windowOperators},
    {"Resizing", resizeOperators},
    {"Recurrent", recurrentOperators},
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

Type typeOfKind(std::string_view kind) {
  if (kind.size() > 1) return kind[0] == '*' ? Type::Strings : Type::String;
  if (kind == "p" || kind == "d") return Type::Integer;
  if (kind == "P" || kind == "N") return Type::Integers;
  return static_cast<Type>(std::string_view(" fistgFI").find(kind[0]));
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

const Operator* findOperator(std::string_view name, int64_t opset) {
  const Operator* found = nullptr;
  for (const OperatorFamily& family : kFamilies) {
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

void AttributeRule::check(Attribute& attribute) const {
  static constexpr const char* kTypeNames[] = {"",        "a float", "an integer", "a string", "a tensor",
                                               "a graph", "floats",  "integers",   "strings"};
  const Type type = typeOfKind(kind);
  if (attribute.type != type || (type == Type::Tensor && !attribute.tensor) ||
      (type == Type::Graph && !attribute.graph)) {
    fail(ErrorCode::Format, "attribute {} must be {}", name, kTypeNames[static_cast<size_t>(type)]);
  }
  if (kind.size() > 1) {
    const std::string_view choices = kind.substr(type == Type::Strings ? 1 : 0);
    attribute.integers.clear();
    for (const std::string& text : attribute.strings) {
      attribute.integers.push_back(indexOfChoice(choices, text));
      if (attribute.integers.back() >= 0) continue;
      fail(ErrorCode::Format, "attribute {} is \"{}\", expected one of {}", name, text, choices);
    }
  } else if (kind == "p" || kind == "P" || kind == "N") {
    for (const int64_t value : attribute.integers) {
      if (value >= (kind == "N" ? 0 : 1) && value <= INT32_MAX) continue;
      fail(ErrorCode::Format, "attribute {} cannot hold {}", name, value);
    }
  }
}

}  // namespace reflexarc::onnx
