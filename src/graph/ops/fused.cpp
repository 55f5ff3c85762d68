// Softmax, normalisation and recurrent cells: each has one fast kernel, and a decomposition for the rest.
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Value belowLargest(const Value& x) { return x - stopGradient(max(x, {-1}, true)); }

Values decomposeSoftmax(const Node& node) {
  const Value weights = ops::exp(belowLargest(node.inputs[0]));
  return {weights / sum(weights, {-1}, true)};
}

Values softmaxGradient(const Backward& b) {
  return {b.output() * (b.gradient() - sum(b.gradient() * b.output(), {-1}, true))};
}

Values decomposeLogSoftmax(const Node& node) {
  const Value shifted = belowLargest(node.inputs[0]);
  return {shifted - ops::log(sum(ops::exp(shifted), {-1}, true))};
}

Values logSoftmaxGradient(const Backward& b) {
  return {b.gradient() - ops::exp(b.output()) * sum(b.gradient(), {-1}, true)};
}

Values decomposeNormalize(const Node& node) {
  const Value centred = node.inputs[0] - mean(node.inputs[0], {-1}, true);
  return {centred / ops::sqrt(mean(square(centred), {-1}, true) + node.as<prim::Normalizing>().epsilon)};
}

/// Checks that the leading inputs each hold `gates` values for every value of the last, the state.
TensorType cellType(const Node& node, int64_t gates) {
  const Value& state = node.inputs.back();
  Shape expected = state.shape();
  const int64_t width = elementCount({gates, state.dim(-1)});
  expected.back() = width;
  for (size_t i = 0; i + 1 < node.inputs.size(); ++i) {
    if (!compatible(node.inputs[i].shape(), expected)) {
      fail(ErrorCode::Shape, "gates of shape {} do not fit a state of {}", node.inputs[i].shape(),
           state.shape());
    }
  }
  return state.type();
}

Values batchCell(const Batched& b) {
  Values inputs;
  for (size_t i = 0; i < b.inputs.size(); ++i) inputs.push_back(b.withBatch(i));
  return rebuild(b.node, inputs);
}

Values decomposeLstmCell(const Node& node) {
  const Values gates = chunk(node.inputs[0], 4, -1);
  const Value c = sigmoid(gates[1]) * node.inputs[1] + sigmoid(gates[0]) * ops::tanh(gates[2]);
  return {sigmoid(gates[3]) * ops::tanh(c), c};
}

Values decomposeGruCell(const Node& node) {
  const Values fromInput = chunk(node.inputs[0], 3, -1);
  const Values fromState = chunk(node.inputs[1], 3, -1);
  const Value reset = sigmoid(fromInput[0] + fromState[0]);
  const Value keep = sigmoid(fromInput[1] + fromState[1]);
  const Value candidate = ops::tanh(fromInput[2] + reset * fromState[2]);
  return {candidate + keep * (node.inputs[2] - candidate)};
}

Value alongLastAxis(const Primitive& primitive, const Value& x, int64_t axis) {
  return moveAxis(applyOne(primitive, {moveAxis(asFloat(x), axis, -1)}), -1, axis);
}

}  // namespace

const Primitive prim::kSoftmax{"softmax",        sameAsInput, softmaxGradient,
                               batchElementwise, nullptr,     decomposeSoftmax};
const Primitive prim::kLogSoftmax{"logSoftmax",     sameAsInput, logSoftmaxGradient,
                                  batchElementwise, nullptr,     decomposeLogSoftmax};
const Primitive prim::kNormalize{"normalize",      sameAsInput, nullptr,
                                 batchElementwise, nullptr,     decomposeNormalize};

const Primitive prim::kLstmCell{
    .name = "lstmCell",
    .infer = [](const Node& node) { return Types(2, cellType(node, 4)); },
    .batch = batchCell,
    .decompose = decomposeLstmCell,
};

const Primitive prim::kGruCell{
    .name = "gruCell",
    .infer = [](const Node& node) { return Types(1, cellType(node, 3)); },
    .batch = batchCell,
    .decompose = decomposeGruCell,
};

namespace ops {

Value softmax(const Value& x, int64_t axis) { return alongLastAxis(prim::kSoftmax, x, axis); }
Value logSoftmax(const Value& x, int64_t axis) { return alongLastAxis(prim::kLogSoftmax, x, axis); }

Value layerNorm(const Value& x, size_t axisCount, const Value& weight, const Value& bias, double epsilon) {
  Value result = composite1("layerNorm", x, [=](const Value& v) {
    if (axisCount == 0 || axisCount > v.rank())
      fail(ErrorCode::Shape, "{} has no last {} axes", v.shape(), axisCount);
    const Value rows = flatten(asFloat(v), -static_cast<int64_t>(axisCount));
    return reshape(applyOne(prim::kNormalize, {rows}, {prim::Normalizing{epsilon}}), v.shape());
  });
  if (weight) result = result * weight;
  return bias ? result + bias : result;
}

Values lstmCell(const Value& gates, const Value& c) {
  return applyAll(prim::kLstmCell, promoted({asFloat(gates), c}));
}

Value gruCell(const Value& fromInput, const Value& fromState, const Value& h) {
  return applyOne(prim::kGruCell, promoted({asFloat(fromInput), fromState, h}));
}

}  // namespace ops
}  // namespace reflexarc
