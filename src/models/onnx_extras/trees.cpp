#include <algorithm>
#include <cmath>
#include <map>

#include "io/scanning.h"
#include "models/onnx_extras/scores.h"

namespace reflexarc::onnx_extras {
namespace {

constexpr const char* kLabels = "classlabels_int64s";
constexpr int64_t kMaxLeafValues = int64_t{1} << 26;

/// In the order in which `TreeEnsemble` numbers them.
enum Mode : uint8_t { kLessOrEqual, kLess, kGreaterOrEqual, kGreater, kEqual, kNotEqual, kLeaf };
constexpr std::string_view kModeNames = "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ LEAF";

/// How a feature compares with a threshold.
enum Outcome : uint8_t { kBelow, kSame, kAbove, kMissing, kOutcomeCount };
/// For each mode, a bit for each outcome that takes the true branch.
constexpr uint8_t kTrueOutcomes[] = {0b0011, 0b0001, 0b0110, 0b0100, 0b0010, 0b1101};

enum Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

/// All trees as tables over one list of nodes. Every row walks every tree at once, a level at a time; a leaf
/// leads to itself, so those that arrive early wait.
class Forest {
 public:
  Forest(size_t nodeCount, int64_t targets, Dtype dtype)
      : dtype_(dtype), targets_(targets), features_(nodeCount), thresholds_(nodeCount), isChild_(nodeCount) {
    if (targets < 1 || nodeCount == 0) fail(ErrorCode::Format, "it has no trees or no targets");
    if (targets > kMaxLeafValues / std::ssize(features_))
      fail(ErrorCode::Limit, "its trees have over {} values", kMaxLeafValues);
    values_ = Tensor::zeros(Dtype::Float64, {std::ssize(features_), targets});
    for (size_t at = 0; at < nodeCount * kOutcomeCount; ++at)
      next_.push_back(static_cast<int64_t>(at / kOutcomeCount));
  }

  struct Branch {
    int64_t mode;
    int64_t feature;
    double threshold;
    bool missingIsTrue;
    int64_t whenTrue;
    int64_t whenFalse;
  };

  void setBranch(size_t node, const Branch& branch) {
    if (branch.mode < 0 || branch.mode >= kLeaf)
      fail(ErrorCode::Unsupported, "trees that test membership in a set");
    features_[node] = branch.feature;
    thresholds_[node] = branch.threshold;
    const int outcomes = kTrueOutcomes[branch.mode] | (branch.missingIsTrue ? 1 << kMissing : 0);
    for (size_t outcome = 0; outcome < kOutcomeCount; ++outcome) {
      const size_t child = checked((outcomes >> outcome & 1) != 0 ? branch.whenTrue : branch.whenFalse);
      next_[node * kOutcomeCount + outcome] = static_cast<int64_t>(child);
      isChild_[child] = true;
    }
  }

  void addValue(int64_t node, int64_t target, double value) {
    if (target < 0 || target >= targets_)
      fail(ErrorCode::Format, "a leaf has target {} of {}", target, targets_);
    values_.data<double>()[checked(node) * targets_ + target] += value;
  }

  /// The nodes that no other leads to.
  Dims orphans() const {
    Dims found;
    for (size_t node = 0; node < isChild_.size(); ++node) {
      if (!isChild_[node]) found.push_back(static_cast<int64_t>(node));
    }
    return found;
  }

  /// [rows, targets].
  Ref evaluate(const Node& node, const Dims& roots, int64_t aggregate) const {
    if (aggregate < 0 || aggregate > kMax) node.refuse("with this aggregate_function");
    ModelBuilder& b = node.b;
    const auto table = [&](const Dims& numbers) {
      return b.constant(Tensor::fromIntegers(Dtype::Int32, {std::ssize(numbers)}, numbers));
    };
    const Ref features = table(features_);
    const Ref thresholds = b.constant(Tensor::fromReals(dtype_, {std::ssize(thresholds_)}, thresholds_));
    const Ref next = table(next_);
    const Ref x = featureRows(node, dtype_);
    const Ref start = node.op("Expand", table(roots), node.concat({node.sizes(x, 0, 1), b.integers({1})}));
    const Ref leaves = b.loop(b.integer(depth(roots)), {}, {start}, [&](const Refs& now) -> Refs {
      const Ref feature = b.op("GatherElements", {x, node.op("Gather", features, now[2])}, {{"axis", 1}});
      const Ref threshold = node.op("Gather", thresholds, now[2]);
      const auto outcomeIf = [&](const char* test, Outcome outcome, Ref otherwise) {
        return b.op("Where", {node.op(test, feature, threshold), b.scalar(outcome, Dtype::Int32), otherwise});
      };
      const Ref outcome = outcomeIf(
          "Less", kBelow,
          outcomeIf("Greater", kAbove, outcomeIf("Equal", kSame, b.scalar(kMissing, Dtype::Int32))));
      return {now[1],
              node.op("Gather", next, node.op("Add", node.op("Mul", now[2], kOutcomeCount), outcome))};
    })[0];
    constexpr const char* kReductions[] = {"ReduceMean", "ReduceSum", "ReduceMin", "ReduceMax"};
    return node.reduce(kReductions[aggregate],
                       node.op("Gather", b.constant(values_.converted(dtype_)), leaves), 1, false);
  }

 private:
  size_t checked(int64_t node) const {
    if (node < 0 || node >= std::ssize(features_))
      fail(ErrorCode::Format, "a tree lacks a node that it refers to");
    return static_cast<size_t>(node);
  }

  /// Of the deepest tree.
  int64_t depth(Dims level) const {
    constexpr int64_t kMaxDepth = 1000;
    for (int64_t depth = 0; depth <= kMaxDepth; ++depth) {
      Dims below;
      for (const int64_t node : level) {
        for (size_t outcome = 0; outcome < kOutcomeCount; ++outcome) {
          if (const int64_t child = next_[checked(node) * kOutcomeCount + outcome]; child != node)
            below.push_back(child);
        }
      }
      if (below.empty()) return depth;
      std::sort(below.begin(), below.end());
      below.erase(std::unique(below.begin(), below.end()), below.end());
      level = std::move(below);
    }
    fail(ErrorCode::Format, "a tree has a cycle, or is over {} deep", kMaxDepth);
  }

  Dtype dtype_;
  int64_t targets_;
  Dims features_;
  Vector<double> thresholds_;
  /// For each node and outcome.
  Dims next_;
  Vector<bool> isChild_;
  Tensor values_;
};

/// Throws `format` unless a list has `count` entries. One that may be missing is then all zeros.
template <class T>
Vector<T> ofLength(Vector<T> list, size_t count, bool mayBeMissing = false) {
  if (list.empty() && mayBeMissing) list.resize(count);
  if (list.size() != count) fail(ErrorCode::Format, "its lists of nodes or leaves differ in length");
  return list;
}

/// Since opset 3, a list of floats may be a tensor of doubles under a longer name.
Vector<double> numbersOf(const Node& node, const std::string& name) {
  const std::string longer = name + "_as_tensor";
  return node.reals((node.has(longer.c_str()) ? longer : name).c_str());
}

/// Of `TreeEnsembleClassifier` and `TreeEnsembleRegressor`, whose leaves' attributes start with `class` or
/// `target`.
Ref olderEnsemble(const Node& node, const std::string& prefix, int64_t targets, bool hasOneTarget = false) {
  const Dims trees = node.integers("nodes_treeids");
  const size_t count = trees.size();
  const auto column = [&](const char* name, bool mayBeMissing = false) {
    return ofLength(node.integers(name), count, mayBeMissing);
  };
  const Dims ids = column("nodes_nodeids");
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  for (size_t at = 0; at < count; ++at) places.emplace(std::pair(trees[at], ids[at]), at);
  const auto placeOf = [&](int64_t tree, int64_t id) {
    const auto found = places.find({tree, id});
    return found != places.end() ? found->second : -1;
  };

  Forest forest(count, targets, node.dtypeOf("nodes_values_as_tensor", Dtype::Float32));
  const models::Names modes = ofLength(node.texts("nodes_modes"), count);
  const Vector<double> thresholds = ofLength(numbersOf(node, "nodes_values"), count);
  const Dims features = column("nodes_featureids");
  const Dims missing = column("nodes_missing_value_tracks_true", true);
  const Dims whenTrue = column("nodes_truenodeids");
  const Dims whenFalse = column("nodes_falsenodeids");
  for (size_t at = 0; at < count; ++at) {
    const int mode = indexOfWord(kModeNames, modes[at]);
    if (mode == kLeaf) continue;
    forest.setBranch(at, {mode, features[at], thresholds[at], missing[at] != 0,
                          placeOf(trees[at], whenTrue[at]), placeOf(trees[at], whenFalse[at])});
  }

  const Vector<double> weights = numbersOf(node, prefix + "_weights");
  const auto leafColumn = [&](const char* suffix) {
    return ofLength(node.integers((prefix + suffix).c_str()), weights.size());
  };
  const Dims leafTrees = leafColumn("_treeids");
  const Dims leafIds = leafColumn("_nodeids");
  const Dims leafTargets = leafColumn("_ids");
  for (size_t at = 0; at < weights.size(); ++at)
    forest.addValue(placeOf(leafTrees[at], leafIds[at]), hasOneTarget ? 0 : leafTargets[at], weights[at]);

  const int aggregate = indexOfWord("AVERAGE SUM MIN MAX", node.text("aggregate_function", "SUM"));
  const Ref sums = cast(node.b, forest.evaluate(node, forest.orphans(), aggregate), Dtype::Float32);
  const Ref base =
      vectorOf(node, node.has("base_values_as_tensor") ? "base_values_as_tensor" : "base_values");
  return node.plus(sums, base && hasOneTarget ? slice(node.b, base, 0, -1) : base);
}

Refs regressor(const Node& node) {
  return {transformScores(node, olderEnsemble(node, "target", node.integer("n_targets", 1)))};
}

/// With two classes, the leaves may have one score: the second's probability if none is negative, else its
/// margin.
Refs classifier(const Node& node) {
  const int64_t classes = classCount(node, kLabels);
  const Dims scored = node.integers("class_ids");
  const bool hasOneScore =
      classes == 2 && std::adjacent_find(scored.begin(), scored.end(), std::not_equal_to()) == scored.end();
  Ref scores = olderEnsemble(node, "class", hasOneScore ? 1 : classes, hasOneScore);
  if (hasOneScore) {
    const Vector<double> weights = numbersOf(node, "class_weights");
    const bool isProbability =
        node.text("post_transform", "NONE") == "NONE" &&
        std::none_of(weights.begin(), weights.end(), [](double weight) { return weight < 0; });
    scores = node.concat({node.op("Sub", isProbability ? 1 : 0, scores), scores}, 1);
  }
  return {bestLabel(node, kLabels, scores), transformScores(node, scores)};
}

/// Its leaves are a list of their own, here placed behind the branches.
Refs ensemble(const Node& node) {
  const Vector<double> thresholds = node.reals("nodes_splits");
  const Vector<double> weights = node.reals("leaf_weights");
  const size_t count = thresholds.size();
  const auto column = [&](const char* name, bool mayBeMissing = false) {
    return ofLength(node.integers(name), count, mayBeMissing);
  };
  const auto children = [&](const char* ids, const char* leafFlags) {
    Dims places = column(ids);
    const Dims isLeaf = column(leafFlags);
    for (size_t at = 0; at < count; ++at)
      places[at] = std::min<int64_t>(places[at], INT32_MAX) + (isLeaf[at] != 0 ? std::ssize(thresholds) : 0);
    return places;
  };
  Forest forest(count + weights.size(), node.integer("n_targets", 1),
                node.dtypeOf("nodes_splits", Dtype::Float32));
  const Dims modes = column("nodes_modes");
  const Dims features = column("nodes_featureids");
  const Dims missing = column("nodes_missing_value_tracks_true", true);
  const Dims whenTrue = children("nodes_truenodeids", "nodes_trueleafs");
  const Dims whenFalse = children("nodes_falsenodeids", "nodes_falseleafs");
  for (size_t at = 0; at < count; ++at)
    forest.setBranch(
        at, {modes[at], features[at], thresholds[at], missing[at] != 0, whenTrue[at], whenFalse[at]});
  const Dims targets = ofLength(node.integers("leaf_targetids"), weights.size());
  for (size_t at = 0; at < weights.size(); ++at)
    forest.addValue(static_cast<int64_t>(count) + static_cast<int64_t>(at), targets[at], weights[at]);

  const Ref scores =
      forest.evaluate(node, node.integers("tree_roots"), node.integer("aggregate_function", kSum));
  const int64_t transform = node.integer("post_transform");
  if (transform < 0 || transform > 2) node.refuse(format("with post_transform {}", transform));
  constexpr const char* kTransforms[] = {"Identity", "Softmax", "Sigmoid"};
  return {node.op(kTransforms[transform], scores)};
}

#define REFLEXARC_TREE_NODES                                                                                \
  "base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates "                   \
  "nodes_hitrates_as_tensor "                                                                               \
  "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values " \
  "nodes_values_as_tensor post_transform"

constexpr Expansion kExpansions[] = {
    {kMachineLearning, "TreeEnsemble", ensemble, 1,
     "aggregate_function leaf_targetids leaf_weights n_targets nodes_falseleafs nodes_falsenodeids "
     "nodes_featureids "
     "nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs "
     "nodes_truenodeids post_transform tree_roots"},
    {kMachineLearning, "TreeEnsembleClassifier", classifier, 1,
     REFLEXARC_TREE_NODES " class_ids class_nodeids class_treeids class_weights class_weights_as_tensor "
                          "classlabels_int64s classlabels_strings"},
    {kMachineLearning, "TreeEnsembleRegressor", regressor, 1,
     REFLEXARC_TREE_NODES " aggregate_function n_targets target_ids target_nodeids target_treeids "
                          "target_weights target_weights_as_tensor"},
};

#undef REFLEXARC_TREE_NODES

}  // namespace

Expansions treeOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
