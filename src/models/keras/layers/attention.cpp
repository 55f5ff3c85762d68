#include <cmath>

#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

/// What Keras gives a masked score. It is finite, so a row that is all masked has even weights.
constexpr double kMaskedScore = -1e9;

/// Gathers the conditions under which a query may see a key, each broadcasting to [..., queries, keys].
class Visibility {
 public:
  explicit Visibility(ModelBuilder& b) : b_(b) {}

  void require(Ref condition) { allowed_ = allowed_ ? b_.op("And", {allowed_, condition}) : condition; }
  void requireSteps(const std::optional<Value>& mask, int64_t newAxis) {
    if (mask) require(unsqueeze(b_, mask->ref, {newAxis}));
  }
  Ref allowed() const { return allowed_; }

 private:
  ModelBuilder& b_;
  Ref allowed_;
};

/// [1, queries, keys]: how many steps each key lies before each query.
Ref lagsOf(ModelBuilder& b, Ref scores) {
  const auto steps = [&](int64_t axis) {
    return b.op("Range", {b.integer(0), sizeOf(b, scores, axis), b.integer(1)});
  };
  return b.op("Sub", {unsqueeze(b, steps(-2), {0, 2}), steps(-1)});
}

Ref causality(ModelBuilder& b, Ref scores) {
  return b.op("GreaterOrEqual", {lagsOf(b, scores), b.integer(0)});
}

bool flagOf(const Call& call, const char* name) {
  return call.argument(SIZE_MAX, name).literal.boolOr(false);
}

Ref weightsOf(ModelBuilder& b, const Value& scores, Ref allowed) {
  const Ref masked =
      allowed ? b.op("Where", {allowed, scores.ref, b.scalar(kMaskedScore, scores.dtype)}) : scores.ref;
  return b.op("Softmax", {masked}, {{"axis", -1}});
}

/// The scores of `Attention` and `AdditiveAttention`.
Ref simpleScores(Call& call, const Value& query, const Value& key) {
  ModelBuilder& b = call.b;
  const bool isAdditive = call.kind == "AdditiveAttention";
  const Ref scale = call.flag("use_scale", isAdditive) ? call.weight("scale").ref : Ref();
  const auto scaled = [&](Ref x) { return scale ? b.op("Mul", {x, scale}) : x; };
  if (!isAdditive && call["score_mode"].stringOr("dot") == "dot")
    return scaled(b.op("MatMul", {query.ref, swapAxes(b, key, -1, -2)}));
  const Ref pairs = b.op("Add", {unsqueeze(b, query.ref, {-2}), unsqueeze(b, key.ref, {-3})});
  if (isAdditive) return reduce(b, "ReduceSum", scaled(b.op("Tanh", {pairs})), {-1}, false);
  return b.op("Mul", {reduce(b, "ReduceSum", b.op("Tanh", {scaled(pairs)}), {-1}, false),
                      call.weight("concat_score_weight").ref});
}

Value simpleAttention(Call& call) {
  ModelBuilder& b = call.b;
  Values inputs = call.inputs();
  if (inputs.size() < 2) fail(ErrorCode::Format, "it takes a query and a value");
  const Argument masks = call.argument(1, "mask");
  for (size_t at = 0; at < inputs.size(); ++at) {
    inputs[at] = call.cast(inputs[at], call.dtype());
    if (at < masks.items.size() && masks.items[at].value)
      inputs[at] = inputs[at].maskedBy(call.cast(*masks.items[at].value, Dtype::Bool));
  }
  const Value& query = inputs[0];
  const Value& value = inputs[1];
  const Value scores = query.with(simpleScores(call, query, inputs.back()), std::max(query.rank, value.rank));
  Visibility visibility(b);
  if (value.mask) visibility.requireSteps(Value::of(*value.mask), -2);
  if (flagOf(call, "use_causal_mask") || call.flag("causal")) {
    visibility.require(squeeze(b, causality(b, scores.ref), {0}));
  }
  const Ref weights = weightsOf(b, scores, visibility.allowed());
  if (flagOf(call, "return_attention_scores")) call.addOutput(scores.with(weights));
  const Ref y = b.op("MatMul", {weights, value.ref});
  if (!query.mask) return scores.with(y);
  return scores.with(b.op("Where", {unsqueeze(b, query.mask->ref, {-1}), y, b.scalar(0, query.dtype)}))
      .maskedBy(Value::of(*query.mask));
}

/// `MultiHeadAttention` and `GroupedQueryAttention`.
class HeadedAttention {
 public:
  explicit HeadedAttention(Call& call) : call_(call), b_(call.b) {}

  Value run() {
    const Value query = operand(0, "query");
    const Value value = operand(1, "value");
    const Value key = call_.argument(2, "key").value ? operand(2, "key") : value;
    const Dims inner = dimRange(1, query.rank - 1);
    const Dims axes = call_["attention_axes"].isNull() ? inner : query.axes(call_["attention_axes"]);
    isFlattened_ = axes.size() > 1;
    if (axes != (isFlattened_ ? inner : Dims{query.rank - 2}))
      call_.refuse(format("with attention_axes {}", axes));

    const Heads queries = project("query", query);
    const Heads keys = project("key", key);
    const Heads values = project("value", value);
    const Ref scaled = b_.op(
        "Mul", {queries.value.ref, b_.scalar(1 / std::sqrt(static_cast<double>(queries.size)), query.dtype)});
    const Value scores =
        queries.value.with(b_.op("MatMul", {scaled, swapAxes(b_, shared(keys, queries.count), -1, -2)}));
    const Ref weights = attend(scores, allowed(scores, query, value, key));
    Ref mixed = b_.op("MatMul", {weights, shared(values, queries.count).ref});
    if (call_.flag("use_gate"))
      mixed = b_.op("Mul", {mixed, b_.op("Sigmoid", {project("gate", query).value.ref})});
    const Value y = projectOutput(scores.with(mixed), query);
    if (call_.dialect() == Dialect::Keras3 && call_.kind == "MultiHeadAttention") {
      for (const Value& x : {query, value, key}) call_.translation().unmasked.insert(x.ref.id);
    }
    const std::optional<Value> mask = call_.maskOf(query, "query_mask");
    return mask ? y.maskedBy(*mask) : y;
  }

 private:
  struct Heads {
    /// [..., heads, steps, size].
    Value value;
    int64_t count = 0;
    int64_t size = 0;
  };

  Value operand(size_t position, const char* name) const {
    const Values found = call_.argument(position, name).tensors();
    if (found.empty() || found[0].rank < 3) fail(ErrorCode::Format, "it has no {} of rank 3 or more", name);
    return call_.cast(found[0], call_.dtype());
  }

  /// The kernel's axes up to `split` are summed over; those behind come out as one.
  Ref dense(Call& part, Ref x, const Call::Weight& kernel, size_t split) const {
    const Ref matrix = reshape(b_, kernel.ref, {elementCount(kernel.shape, 0, split), -1});
    const Ref bias = part.weightIf("use_bias", "bias");
    return plusBias(b_, b_.op("MatMul", {x, matrix}), bias ? reshape(b_, bias, {-1}) : bias);
  }

  Heads project(const char* role, const Value& given) const {
    Call part = call_.part(format("{}_dense", role), role);
    const Call::Weight kernel = part.weight("kernel", 3);
    const Value x = isFlattened_ ? given.with(reshape(b_, given.ref, {0, -1, kernel.shape[0]}), 3) : given;
    const Dims split = joinDims(Dims(static_cast<size_t>(x.rank - 1), 0), subDims(kernel.shape, 1));
    const Value heads = x.with(reshape(b_, dense(part, x.ref, kernel, 1), split), x.rank + 1);
    return {heads.with(swapAxes(b_, heads, -2, -3)), kernel.shape[1], kernel.shape[2]};
  }

  /// Gives each query head its key or value head.
  Value shared(const Heads& heads, int64_t count) const {
    if (heads.count == 0 || count % heads.count != 0)
      fail(ErrorCode::Format, "{} heads cannot share {}", count, heads.count);
    return heads.value.with(repeatItems(b_, heads.value, heads.value.rank - 3, count / heads.count));
  }

  Ref allowed(const Value& scores, const Value& query, const Value& value, const Value& key) const {
    Visibility visibility(b_);
    visibility.requireSteps(call_.maskOf(query, "query_mask"), -1);
    visibility.requireSteps(call_.maskOf(value, "value_mask"), -2);
    visibility.requireSteps(call_.maskOf(key, "key_mask"), -2);
    if (flagOf(call_, "use_causal_mask")) visibility.require(causality(b_, scores.ref));
    if (!call_["sliding_window"].isNull()) {
      visibility.require(
          b_.op("Less", {b_.op("Abs", {lagsOf(b_, scores.ref)}), b_.integer(call_.size("sliding_window"))}));
    }
    Ref all = visibility.allowed() ? unsqueeze(b_, visibility.allowed(), {-3}) : Ref();
    const Argument given = call_.argument(SIZE_MAX, "attention_mask");
    if (given.isGiven()) {
      const Tensor fixed = given.value ? Tensor() : tensorOf(given.literal, Dtype::Bool);
      Value mask = given.value ? call_.cast(*given.value, Dtype::Bool)
                               : Value{b_.constant(fixed), Dtype::Bool, std::ssize(fixed.shape())};
      if (mask.rank < scores.rank) mask.ref = unsqueeze(b_, mask.ref, {-3});
      all = all ? b_.op("And", {all, mask.ref}) : mask.ref;
    }
    if (all && isFlattened_) call_.refuse("with a mask over several attention axes");
    return all;
  }

  Ref attend(const Value& scores, Ref allowed) {
    Ref weights = weightsOf(b_, scores, allowed);
    // Where Keras 3 does not take its fused path, a row that is all masked has no weight at all.
    const bool givesScores = flagOf(call_, "return_attention_scores");
    const bool isFused = !givesScores && call_["dropout"].numberOr(0) == 0 && scores.rank == 4;
    if (allowed && call_.dialect() == Dialect::Keras3 && !isFused)
      weights = b_.op("Where", {allowed, weights, b_.scalar(0, scores.dtype)});
    if (givesScores && isFlattened_) call_.refuse("with scores over several attention axes");
    if (givesScores) call_.addOutput(scores.with(weights));
    return weights;
  }

  Value projectOutput(const Value& mixed, const Value& query) const {
    Call part = call_.part("output_dense", "attention_output");
    const Call::Weight kernel = part.weight("kernel");
    if (kernel.shape.size() < 3) fail(ErrorCode::Format, "its output kernel is {}", kernel.shape);
    const Ref joined = reshape(b_, swapAxes(b_, mixed, -2, -3),
                               insertDim(Dims(static_cast<size_t>(mixed.rank - 2), 0), mixed.rank - 2, -1));
    const Dims features = subDims(kernel.shape, 2);
    const Ref y =
        reshapeTo(b_, dense(part, joined, kernel, 2), {sizesOf(b_, query.ref, 0, -1), b_.integers(features)});
    return query.with(y, query.rank - 1 + std::ssize(features));
  }

  Call& call_;
  ModelBuilder& b_;
  /// Whether several axes are attended over, as one.
  bool isFlattened_ = false;
};

constexpr LayerRule kLayers[] = {
    {"AdditiveAttention Attention", simpleAttention},
    {"GroupQueryAttention GroupedQueryAttention MultiHeadAttention",
     [](Call& call) { return HeadedAttention(call).run(); }},
};

}  // namespace

LayerRules attentionLayers() { return kLayers; }

}  // namespace reflexarc::keras
