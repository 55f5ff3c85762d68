#include "models/onnx_extras/scores.h"

namespace reflexarc::onnx_extras {

Ref featureRows(const Node& node, Dtype dtype) {
  return cast(node.b, node.b.op("Flatten", {node[0]}, {{"axis", -1}}), dtype);
}

Tensor matrixOf(const Node& node, const char* name, int64_t rows) {
  const Vector<double> numbers = node.reals(name);
  if (rows < 1 || numbers.empty() || std::ssize(numbers) % rows != 0) {
    fail(ErrorCode::Format, "its {} {} do not fill {} rows", numbers.size(), name, rows);
  }
  return Tensor::fromReals(Dtype::Float32, {rows, std::ssize(numbers) / rows}, numbers);
}

Ref vectorOf(const Node& node, const char* name) {
  const Vector<double> numbers = node.reals(name);
  return numbers.empty() ? Ref()
                         : node.b.constant(Tensor::fromReals(Dtype::Float32, {std::ssize(numbers)}, numbers));
}

Ref transformScores(const Node& node, Ref scores) {
  const std::string name = node.text("post_transform", "NONE");
  if (name == "NONE") return scores;
  if (name == "LOGISTIC") return node.op("Sigmoid", scores);
  if (name == "SOFTMAX") return node.op("Softmax", scores);
  if (name != "SOFTMAX_ZERO") node.refuse("with post_transform " + name);
  // A score of zero stays zero.
  const Ref isZero = node.op("Less", node.op("Abs", scores), 1e-7);
  return node.op("Softmax", node.b.op("Where", {isZero, node.b.scalar(-1e30), scores}));
}

int64_t classCount(const Node& node, const char* integerLabels) {
  const int64_t count =
      std::ssize(node.integers(integerLabels)) + std::ssize(node.texts("classlabels_strings"));
  if (count == 0) fail(ErrorCode::Format, "it has no class labels");
  return count;
}

Ref bestLabel(const Node& node, const char* integerLabels, Ref scores) {
  ModelBuilder& b = node.b;
  const Dims labels = node.integers(integerLabels);
  if (labels.empty())
    return b.unsupported("class labels that are strings (load only the scores, with the option outputs)",
                         {scores})[0];
  return node.op("Gather", b.integers(labels), b.op("ArgMax", {scores}, {{"axis", 1}, {"keepdims", 0}}));
}

}  // namespace reflexarc::onnx_extras
