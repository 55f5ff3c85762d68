#include "graph/ops.h"
#include "transforms/fusion/passes.h"

namespace reflexarc::fusion {
namespace {

/// If `value` is `primitive` of `known` and something else, in either order: that other operand.
Value partnerOf(const Value& value, const Primitive& primitive, const Value& known) {
  if (!value->is(primitive)) return {};
  if (value->inputs[0] == known) return value->inputs[1];
  return value->inputs[1] == known ? value->inputs[0] : Value();
}

/// x * sigmoid(x).
Value matchSilu(const Values& factors) {
  for (size_t i = 0; i < 2; ++i) {
    if (factors[i]->is(prim::kSigmoid) && factors[i]->inputs[0] == factors[1 - i]) {
      return applyOne(prim::kSilu, {factors[1 - i]});
    }
  }
  return {};
}

/// where(x > 0, x, x * slope), or the same with the test turned round.
Value matchPrelu(const Node& node, const Values& inputs) {
  const Value& test = inputs[0];
  if (!test->is(prim::kLess) && !test->is(prim::kLessEqual)) return {};
  for (size_t side = 0; side < 2; ++side) {
    const Value& x = inputs[1 + side];
    const Value slope = partnerOf(inputs[2 - side], prim::kMul, x);
    if (slope && test->inputs[1 - side] == x && scalarOf(test->inputs[side]) == 0.0 &&
        x.type() == node.type()) {
      return applyOne(prim::kPrelu, {x, slope});
    }
  }
  return {};
}

/// The x of a mean along its last axis, which stays.
Value averaged(const Value& mean) {
  if (!mean->is(prim::kDiv) || !mean->inputs[0]->is(prim::kSum)) return {};
  const Node& sum = mean->inputs[0].node();
  const Value& x = sum.inputs[0];
  const bool matches = sum.as<prim::Reduced>().axes == Dims{static_cast<int64_t>(x.rank()) - 1} &&
                       mean.type() == sum.type() &&
                       scalarOf(mean->inputs[1]) == static_cast<double>(x.shape().back());
  return matches ? x : Value();
}

/// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon).
Value matchNormalize(const Value& centred, const Value& deviation) {
  if (!centred->is(prim::kSub) || !deviation->is(prim::kSqrt) || !deviation->inputs[0]->is(prim::kAdd))
    return {};
  const Value& x = centred->inputs[0];
  const Values& terms = deviation->inputs[0]->inputs;
  const Value squares = averaged(terms[0]);
  const std::optional<double> epsilon = scalarOf(terms[1]);
  if (averaged(centred->inputs[1]) != x || !squares || !epsilon || deviation.rank() != x.rank()) return {};
  const bool isSquare =
      partnerOf(squares, prim::kMul, centred) == centred ||
      (squares->is(prim::kPow) && squares->inputs[0] == centred && scalarOf(squares->inputs[1]) == 2.0);
  return isSquare ? applyOne(prim::kNormalize, {x}, {prim::Normalizing{*epsilon}}) : Value();
}

/// normalize(x) * scale + shift, with one scale and one shift for each column.
Value matchLayerNorm(const Value& scaled, const Value& shift, const Sharing& sharing) {
  if (!scaled->is(prim::kMul) || !scaled->inputs[0]->is(prim::kNormalize)) return {};
  const Value& normalized = scaled->inputs[0];
  const Value& scale = scaled->inputs[1];
  const auto isRow = [&](const Value& operand) {
    return operand.rank() > 0 && operand.rank() <= normalized.rank() &&
           operand.dim(-1) == normalized.dim(-1) && elementCount(operand.shape()) == normalized.dim(-1);
  };
  if (!isRow(scale) || !isRow(shift) || !sharing.canAbsorb(normalized, scale) ||
      !sharing.canAbsorb(scaled, shift))
    return {};
  return applyOne(kLayerNorm, {normalized->inputs[0], scale, shift}, normalized->attributes);
}

/// Whether it is something times a sigmoid, as the state of a recurrent cell is.
bool isGated(const Value& term) {
  return term->is(prim::kMul) && (term->inputs[0]->is(prim::kSigmoid) || term->inputs[1]->is(prim::kSigmoid));
}

/// Whether it is static, and changes along nothing but the channels of `x`.
bool isPerChannel(const Value& operand, const Value& x) {
  if (!operand->isStatic || operand.rank() > x.rank() || x.rank() < 3) return false;
  const int64_t count = elementCount(operand.shape());
  const auto channelAxis = 1 - static_cast<int64_t>(x.rank());
  return count == 1 ||
         (operand.rank() + 1 >= x.rank() && count == x.dim(1) && operand.dim(channelAxis) == count);
}

Value scaledWeights(const Node& convolution, const Primitive& scaling, const Value& scale) {
  const Value& weights = convolution.inputs[1];
  const int64_t groups = convolution.as<prim::Sliding>().groups;
  const int64_t channels = convolution.type().shape[1];
  const int64_t before = convolution.is(prim::kConv) ? 1 : weights.dim(0) / groups;
  const Value factors = ops::broadcastTo(ops::reshape(scale, {-1}), {channels});
  const Values operands{ops::reshape(weights, {groups, before, channels / groups, -1}),
                        ops::reshape(factors, {groups, 1, channels / groups, 1})};
  return ops::reshape(applyOne(scaling, operands), weights.shape());
}

/// One step of a BatchNorm after a convolution, moved into its weights and bias.
Value foldIntoConvolution(const Primitive& step, const Value& x, const Value& operand,
                          const Sharing& sharing) {
  // Batching a convolution joins the rows to its images, and parts them after it. It must fold all the same,
  // or its bits would differ.
  if (x->is(prim::kReshape)) {
    const Value& images = x->inputs[0];
    if (images.rank() < 3 || x.rank() <= images.rank() ||
        subDims(x.shape(), x.rank() - images.rank() + 1) != subDims(images.shape(), 1))
      return {};
    const Value folded = foldIntoConvolution(step, images, operand, sharing);
    return folded ? ops::reshape(folded, x.shape()) : folded;
  }
  const bool hasBias = x->is(prim::kAdd) && isPerChannel(x->inputs[1], x->inputs[0]);
  const Value& convolved = hasBias ? x->inputs[0] : x;
  if ((!convolved->is(prim::kConv) && !convolved->is(prim::kConvTranspose)) ||
      !convolved->inputs[1]->isStatic || !isPerChannel(operand, x) || !sharing.canAbsorb(x, operand) ||
      !sharing.canAbsorb(convolved, operand)) {
    return {};
  }
  Value result = convolved;
  if (&step == &prim::kMul || &step == &prim::kDiv) {
    result =
        rebuild(convolved.node(), {convolved->inputs[0], scaledWeights(convolved.node(), step, operand)})[0];
  } else if (!hasBias) {
    return result + (&step == &prim::kSub ? -operand : operand);
  }
  return hasBias ? result + applyOne(step, {x->inputs[1], operand}) : result;
}

}  // namespace

Value recognisePattern(const Node& node, const Values& inputs, const Sharing& sharing) {
  if (node.type().dtype != Dtype::Float32) return {};
  if (node.is(prim::kMatmul)) return matchAttention(node, inputs, sharing);
  if (node.is(prim::kWhere)) return matchPrelu(node, inputs);
  const bool isAdd = node.is(prim::kAdd);
  const bool isMul = node.is(prim::kMul);
  if (!isAdd && !isMul && !node.is(prim::kSub) && !node.is(prim::kDiv)) return {};
  if (Value folded = foldIntoConvolution(*node.primitive, inputs[0], inputs[1], sharing)) return folded;
  if (isMul) return matchSilu(inputs);
  if (node.is(prim::kDiv)) return matchNormalize(inputs[0], inputs[1]);
  if (!isAdd) return {};
  if (Value layer = matchLayerNorm(inputs[0], inputs[1], sharing)) return layer;
  // Spelled-out cells flush their state as the fused ones do.
  if (isGated(inputs[0]) || isGated(inputs[1])) return applyOne(prim::kFlushTiny, rebuild(node, inputs));
  return {};
}

}  // namespace reflexarc::fusion
