#include <algorithm>

#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

/// In one dtype.
Values operands(const Call& call) {
  Values inputs = call.inputs();
  Dtype dtype = inputs[0].dtype;
  for (const Value& x : inputs) dtype = promote(dtype, x.dtype);
  for (Value& x : inputs) x = call.cast(x, isFloat(dtype) ? call.dtype() : dtype);
  return inputs;
}

/// In one rank too: one with fewer axes gets new ones behind the batch.
Values alignedOperands(const Call& call) {
  Values inputs = operands(call);
  int64_t rank = 0;
  for (const Value& x : inputs) rank = std::max(rank, x.rank);
  for (Value& x : inputs) {
    if (x.rank > 0 && x.rank < rank)
      x = x.with(unsqueeze(call.b, x.ref, dimRange(1, 1 + rank - x.rank)), rank);
    x.rank = rank;
  }
  return inputs;
}

/// Keras 3 keeps a step that any input has, and Keras 2 one that all have.
Value withMergedMask(const Call& call, const Values& inputs, const Value& y) {
  const bool keepsAny = call.dialect() == Dialect::Keras3;
  std::optional<Value> merged;
  for (const Value& x : inputs) {
    if (!x.mask && keepsAny) return y;
    if (x.mask)
      merged = merged ? merged->with(call.b.op(keepsAny ? "Or" : "And", {merged->ref, x.mask->ref}))
                      : Value::of(*x.mask);
  }
  return merged ? y.maskedBy(*merged) : y;
}

Value fold(Call& call, const char* type) {
  const Values inputs = alignedOperands(call);
  Ref y = inputs[0].ref;
  for (size_t at = 1; at < inputs.size(); ++at) y = call.b.op(type, {y, inputs[at].ref});
  return withMergedMask(call, inputs, inputs[0].with(y));
}

Value average(Call& call) {
  Value sum = call.cast(fold(call, "Add"), call.dtype());
  sum.ref = call.b.op("Div", {sum.ref, call.b.scalar(static_cast<double>(call.inputs().size()), sum.dtype)});
  return sum;
}

/// Keras 3 leaves a masked step out of the product.
Value multiply(Call& call) {
  if (call.dialect() != Dialect::Keras3) return fold(call, "Mul");
  ModelBuilder& b = call.b;
  const auto unlessMasked = [&](const Value& x, double other) {
    return x.mask ? b.op("Where", {widenMask(b, Value::of(*x.mask), x.rank), x.ref, b.scalar(other, x.dtype)})
                  : x.ref;
  };
  const Values inputs = alignedOperands(call);
  Ref product = unlessMasked(inputs[0], 1);
  for (size_t at = 1; at < inputs.size(); ++at) product = b.op("Mul", {product, unlessMasked(inputs[at], 1)});
  Value y = withMergedMask(call, inputs, inputs[0].with(product));
  y.ref = unlessMasked(y, 0);
  return y;
}

/// Keras 3 leaves a masked step out of the comparison.
Value extreme(Call& call, const char* type) {
  if (call.dialect() != Dialect::Keras3) return fold(call, type);
  ModelBuilder& b = call.b;
  const auto orElse = [&](const Value& x, Ref other) {
    return x.mask ? b.op("Where", {widenMask(b, Value::of(*x.mask), x.rank), x.ref, other}) : x.ref;
  };
  const Values inputs = alignedOperands(call);
  Value y = inputs[0];
  for (size_t at = 1; at < inputs.size(); ++at) {
    const Ref next = orElse(inputs[at], y.ref);
    y = withMergedMask(call, {y, inputs[at]}, y.with(b.op(type, {orElse(y, next), next})));
  }
  return y;
}

Value concatenate(Call& call) {
  ModelBuilder& b = call.b;
  const Values inputs = operands(call);
  const int64_t axis = inputs[0].axis(call["axis"].integerOr(-1));
  Refs parts;
  for (const Value& x : inputs) parts.push_back(x.ref);
  const Value y = inputs[0].with(b.op("Concat", parts, {{"axis", axis}}));
  if (axis == y.rank - 1) return withMergedMask(call, inputs, y);
  if (std::none_of(inputs.begin(), inputs.end(), [](const Value& x) { return x.mask.has_value(); })) return y;
  Refs masks;
  for (const Value& x : inputs) {
    masks.push_back(
        b.op("Expand", {x.mask ? widenMask(b, Value::of(*x.mask), x.rank - 1) : b.scalar(1, Dtype::Bool),
                        sizesOf(b, x.ref, 0, -1)}));
  }
  return y.maskedBy({b.op("Concat", masks, {{"axis", axis}}), Dtype::Bool, y.rank - 1});
}

Value dot(Call& call) {
  const Values inputs = operands(call);
  const Dims given = call["axes"].asDims();
  if (inputs.size() != 2 || given.empty()) fail(ErrorCode::Format, "it takes two inputs and their axes");
  Refs factors;
  Vector<std::string> terms;
  std::string kept = "a";
  char next = 'b';
  for (const Value& x : inputs) {
    const int64_t summed = x.axis(factors.empty() ? given.front() : given.back());
    std::string& term = terms.emplace_back("a");
    for (int64_t axis = 1; axis < x.rank; ++axis) {
      term += axis == summed ? 'z' : next;
      if (axis != summed) kept += next++;
    }
    const double leastSquare = call.dialect() == Dialect::Keras3 ? kFuzz * kFuzz : 1e-12;
    factors.push_back(call.flag("normalize") ? unitLength(call.b, x, {summed}, leastSquare) : x.ref);
  }
  const Ref y = call.b.op("Einsum", factors, {{"equation", format("{}->{}", join(terms, ","), kept)}});
  return kept.size() == 1 ? inputs[0].with(unsqueeze(call.b, y, {1}), 2)
                          : inputs[0].with(y, std::ssize(kept));
}

constexpr LayerRule kLayers[] = {
    {"Add", [](Call& call) { return fold(call, "Add"); }},
    {"Average", average},
    {"Concatenate", concatenate},
    {"Dot", dot},
    {"Maximum", [](Call& call) { return extreme(call, "Max"); }},
    {"Minimum", [](Call& call) { return extreme(call, "Min"); }},
    {"Multiply", multiply},
    {"Subtract", [](Call& call) { return fold(call, "Sub"); }},
};

}  // namespace

LayerRules mergingLayers() { return kLayers; }

}  // namespace reflexarc::keras
