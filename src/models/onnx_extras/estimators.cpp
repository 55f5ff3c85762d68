#include <algorithm>

#include "models/onnx_extras/scores.h"

namespace reflexarc::onnx_extras {
namespace {

constexpr const char* kLabels = "classlabels_ints";
/// Each pair of classes has a column, and each class a few nodes.
constexpr int64_t kMaxSvmClasses = 128;

Ref timesRows(const Node& node, Ref x, const Tensor& rows) {
  return node.b.op("Gemm", {x, node.b.constant(rows)}, {{"transB", 1}});
}

Ref linearScores(const Node& node, int64_t count, const char* intercepts) {
  return node.plus(timesRows(node, featureRows(node), matrixOf(node, "coefficients", count)),
                   vectorOf(node, intercepts));
}

Refs linearRegressor(const Node& node) {
  return {transformScores(node, linearScores(node, node.integer("targets", 1), "intercepts"))};
}

Refs linearClassifier(const Node& node) {
  const int64_t classes = classCount(node, kLabels);
  const bool hasOneScore = classes == 2 && node.reals("intercepts").size() == 1;
  Ref scores = linearScores(node, hasOneScore ? 1 : classes, "intercepts");
  if (hasOneScore) scores = node.concat({node.op("Neg", scores), scores}, 1);
  return {bestLabel(node, kLabels, scores), transformScores(node, scores)};
}

/// [rows, vectors].
Ref kernelValues(const Node& node, int64_t vectorCount) {
  const Tensor vectors = matrixOf(node, "support_vectors", vectorCount);
  const std::string kind = node.text("kernel_type", "LINEAR");
  Vector<double> parameters = node.reals("kernel_params");
  parameters.resize(3);
  const Ref x = featureRows(node);
  if (kind == "RBF") {
    const Ref differences = node.op("Sub", unsqueeze(node.b, x, {1}), node.b.constant(vectors));
    return node.op("Exp",
                   node.op("Mul", node.reduce("ReduceSumSquare", differences, 2, false), -parameters[0]));
  }
  const Ref products = timesRows(node, x, vectors);
  if (kind == "LINEAR") return products;
  const Ref shifted = node.op("Add", node.op("Mul", products, parameters[0]), parameters[1]);
  if (kind != "POLY" && kind != "SIGMOID") node.refuse("with kernel_type " + kind);
  return kind == "POLY" ? node.op("Pow", shifted, parameters[2]) : node.op("Tanh", shifted);
}

Refs svmRegressor(const Node& node) {
  const int64_t vectorCount = node.integer("n_supports");
  const Ref features = vectorCount > 0 ? kernelValues(node, vectorCount) : featureRows(node);
  const Ref y =
      node.plus(timesRows(node, features, matrixOf(node, "coefficients", 1)), vectorOf(node, "rho"));
  if (!node.flag("one_class")) return {transformScores(node, y)};
  return {node.b.op("Where", {node.op("Greater", y, 0), node.b.scalar(1), node.b.scalar(-1)})};
}

/// libsvm's classifier: one decision for each pair of classes, in the order 0-1, 0-2, ..., 1-2, ...
class PairwiseSvm {
 public:
  explicit PairwiseSvm(const Node& node) : node_(node), b_(node.b), classes_(classCount(node, kLabels)) {
    if (classes_ < 2 || classes_ > kMaxSvmClasses) node.refuse(format("with {} classes", classes_));
    for (int64_t first = 0; first < classes_; ++first) {
      for (int64_t second = first + 1; second < classes_; ++second) pairs_.push_back({first, second});
    }
  }

  Refs run() const {
    const Ref decisions = decide();
    const Ref firstWins = cast(b_, node_.op("Greater", decisions, 0), Dtype::Float32);
    const Ref label = bestLabel(node_, kLabels, node_.reduce("ReduceSum", asMatrices(firstWins), 2, false));
    if (!node_.reals("prob_a").empty()) return {label, transformScores(node_, probabilities(decisions))};
    return {label,
            transformScores(
                node_, classes_ == 2 ? node_.concat({node_.op("Neg", decisions), decisions}, 1) : decisions)};
  }

 private:
  Ref decide() const {
    Dims starts = {0};
    for (const int64_t count : node_.integers("vectors_per_class"))
      starts.push_back(starts.back() + std::clamp<int64_t>(count, 0, INT32_MAX));
    const int64_t vectorCount = starts.back();
    const Tensor coefficients = matrixOf(node_, "coefficients", classes_ - 1);
    if (std::ssize(starts) != classes_ + 1 || coefficients.shape()[1] != vectorCount) {
      fail(ErrorCode::Format, "vectors_per_class does not fit its classes and coefficients");
    }
    // A vector has a coefficient for each other class.
    const Tensor weights = Tensor::zeros(Dtype::Float32, {std::ssize(pairs_), vectorCount});
    float* row = weights.data<float>();
    const auto copy = [&](int64_t owner, int64_t other) {
      const float* from = coefficients.data<float>() + other * vectorCount;
      std::copy(from + starts[owner], from + starts[owner + 1], row + starts[owner]);
    };
    for (const auto& [first, second] : pairs_) {
      copy(first, second - 1);
      copy(second, first);
      row += vectorCount;
    }
    return node_.plus(timesRows(node_, kernelValues(node_, vectorCount), weights), vectorOf(node_, "rho"));
  }

  /// [rows, classes, classes]: each class's share against each other one, from that of the first of each
  /// pair.
  Ref asMatrices(Ref shares) const {
    const int64_t count = std::ssize(pairs_);
    Dims sources(static_cast<size_t>(classes_ * classes_), 2 * count);
    for (int64_t at = 0; at < count; ++at) {
      sources[pairs_[at].first * classes_ + pairs_[at].second] = at;
      sources[pairs_[at].second * classes_ + pairs_[at].first] = count + at;
    }
    const Ref all =
        node_.op("Pad", node_.concat({shares, node_.op("Sub", 1, shares)}, 1), b_.integers({0, 0, 0, 1}));
    return b_.op("Gather", {all, reshape(b_, b_.integers(sources), {classes_, classes_})}, {{"axis", 1}});
  }

  /// Platt scaling, then libsvm's iteration, which each row leaves as soon as it is close enough.
  Ref probabilities(Ref decisions) const {
    constexpr double kLeast = 1e-7;
    constexpr int64_t kMostRounds = 100;
    const auto classes = static_cast<double>(classes_);
    const Ref odds =
        node_.plus(node_.op("Mul", decisions, vectorOf(node_, "prob_a")), vectorOf(node_, "prob_b"));
    const Ref shares = asMatrices(clip(b_, node_.op("Sigmoid", node_.op("Neg", odds)), kLeast, 1 - kLeast));
    const Ref identity = node_.op("EyeLike", node_.op("ConstantOfShape", b_.integers({classes_, classes_})));
    const Ref diagonal = node_.reduce("ReduceSumSquare", shares, 1, false);
    const Ref q = node_.op("Sub", node_.op("Mul", identity, unsqueeze(b_, diagonal, {1})),
                           node_.op("Mul", shares, permute(b_, shares, {0, 2, 1})));
    const auto residuals = [&](Ref p) {
      const Ref qp = node_.reduce("ReduceSum", node_.op("Mul", q, unsqueeze(b_, p, {1})), 2, false);
      return node_.op("Sub", node_.reduce("ReduceSum", node_.op("Mul", p, qp), 1, true), qp);
    };
    const Ref even = node_.op("Expand", b_.scalar(1 / classes), node_.sizes(diagonal));
    return b_.loop(b_.integer(kMostRounds), b_.scalar(1, Dtype::Bool), {even}, [&](const Refs& now) -> Refs {
      Ref p = now[2];
      const Ref isFar =
          node_.op("GreaterOrEqual", node_.reduce("ReduceMax", node_.op("Abs", residuals(p)), 1, true),
                   0.005 / classes);
      for (int64_t at = 0; at < classes_; ++at) {
        const Ref step = slice(b_, node_.op("Div", residuals(p), diagonal), 1, at, at + 1);
        p = node_.op("Div", node_.op("Add", p, node_.op("Mul", step, select(b_, identity, 0, at))),
                     node_.op("Add", step, 1));
      }
      const Ref anyIsFar =
          cast(b_, b_.op("ReduceMax", {cast(b_, isFar, Dtype::Float32)}, {{"keepdims", 0}}), Dtype::Bool);
      return {anyIsFar, b_.op("Where", {isFar, p, now[2]})};
    })[0];
  }

  const Node& node_;
  ModelBuilder& b_;
  int64_t classes_;
  Vector<std::pair<int64_t, int64_t>> pairs_;
};

Refs svmClassifier(const Node& node) {
  if (!node.integers("vectors_per_class").empty()) return PairwiseSvm(node).run();
  const Ref scores = linearScores(node, classCount(node, kLabels), "rho");
  return {bestLabel(node, kLabels, scores), transformScores(node, scores)};
}

constexpr Expansion kExpansions[] = {
    {kMachineLearning, "LinearClassifier", linearClassifier, 1,
     "classlabels_ints classlabels_strings coefficients intercepts multi_class post_transform"},
    {kMachineLearning, "LinearRegressor", linearRegressor, 1,
     "coefficients intercepts post_transform targets"},
    {kMachineLearning, "SVMClassifier", svmClassifier, 1,
     "classlabels_ints classlabels_strings coefficients kernel_params kernel_type post_transform prob_a "
     "prob_b rho support_vectors vectors_per_class"},
    {kMachineLearning, "SVMRegressor", svmRegressor, 1,
     "coefficients kernel_params kernel_type n_supports one_class post_transform rho support_vectors"},
};

}  // namespace

Expansions estimatorOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
