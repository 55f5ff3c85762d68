#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

using Reduction = Value (*)(const Value&, const Dims&, bool);

Value reduceWith(Call& call, Reduction reduction) {
  const Value& x = call[0];
  Dims axes = call.axes(1, x.rank());
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = ops::allAxes(x);
  return ops::cast(reduction(x, axes, call.flag("keepdims", true)), x.dtype());
}

template <Reduction kReduction>
Value reduce(Call& call) {
  return reduceWith(call, kReduction);
}

Value asReal(const Value& x) { return isFloat(x.dtype()) ? x : ops::cast(x, Dtype::Float64); }

Value mean(const Value& x, const Dims& axes, bool keep) {
  if (isFloat(x.dtype())) return ops::mean(x, axes, keep);
  const auto count = static_cast<double>(elementCount(pickDims(x.shape(), axes)));
  return ops::truncDiv(ops::sum(ops::cast(x, Dtype::Int64), axes, keep), count);
}

Value l1(const Value& x, const Dims& axes, bool keep) { return ops::sum(ops::abs(x), axes, keep); }
Value sumSquare(const Value& x, const Dims& axes, bool keep) { return ops::sum(ops::square(x), axes, keep); }
Value l2(const Value& x, const Dims& axes, bool keep) { return ops::sqrt(sumSquare(asReal(x), axes, keep)); }
Value logSum(const Value& x, const Dims& axes, bool keep) {
  return ops::log(ops::sum(asReal(x), axes, keep));
}
Value logSumExp(const Value& x, const Dims& axes, bool keep) { return ops::logSumExp(asReal(x), axes, keep); }

Value findIndex(Call& call, Value (*find)(const Value&, int64_t, bool)) {
  const int64_t axis = call.axis(0);
  const bool keep = call.flag("keepdims", true);
  if (!call.flag("select_last_index")) return find(call[0], axis, keep);
  return static_cast<double>(call[0].dim(axis) - 1) - find(ops::flip(call[0], axis), axis, keep);
}

Value cumSum(Call& call) {
  const int64_t axis = normalizeAxis(call.demandInteger(1), call[0].rank());
  const bool reverse = call.flag("reverse");
  Value x = reverse ? ops::flip(call[0], axis) : call[0];
  if (call.flag("exclusive") && x.dim(axis) > 0) {
    x = ops::concat({ops::fullLike(ops::slice(x, axis, 0, 1), 0), ops::slice(x, axis, 0, -1)}, axis);
  }
  x = ops::cumSum(x, axis);
  return reverse ? ops::flip(x, axis) : x;
}

constexpr const char* kAxesAttribute = "axes:I keepdims:i";
constexpr const char* kAxesInput = "keepdims:i noop_with_empty_axes:i";
constexpr const char* kIndexAttributes = "axis:i keepdims:i select_last_index:i";

constexpr Operator kOperators[] = {
    {"ArgMax", [](Call& call) { return findIndex(call, ops::argMax); }, 1, 1, kIndexAttributes, 1,
     Operator::kNoGradient},
    {"ArgMin", [](Call& call) { return findIndex(call, ops::argMin); }, 1, 1, kIndexAttributes, 1,
     Operator::kNoGradient},
    {"CumSum", cumSum, 2, 2, "exclusive:i reverse:i"},
    {"ReduceL1", reduce<l1>, 1, 1, kAxesAttribute},
    {"ReduceL1", reduce<l1>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceL2", reduce<l2>, 1, 1, kAxesAttribute},
    {"ReduceL2", reduce<l2>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceLogSum", reduce<logSum>, 1, 1, kAxesAttribute},
    {"ReduceLogSum", reduce<logSum>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceLogSumExp", reduce<logSumExp>, 1, 1, kAxesAttribute},
    {"ReduceLogSumExp", reduce<logSumExp>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceMax", reduce<ops::max>, 1, 1, kAxesAttribute},
    {"ReduceMax", reduce<ops::max>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceMean", reduce<mean>, 1, 1, kAxesAttribute},
    {"ReduceMean", reduce<mean>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceMin", reduce<ops::min>, 1, 1, kAxesAttribute},
    {"ReduceMin", reduce<ops::min>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceProd", reduce<ops::prod>, 1, 1, kAxesAttribute},
    {"ReduceProd", reduce<ops::prod>, 1, 2, kAxesInput, 1, 0, 18},
    {"ReduceSum", reduce<ops::sum>, 1, 1, kAxesAttribute},
    {"ReduceSum", reduce<ops::sum>, 1, 2, kAxesInput, 1, 0, 13},
    {"ReduceSumSquare", reduce<sumSquare>, 1, 1, kAxesAttribute},
    {"ReduceSumSquare", reduce<sumSquare>, 1, 2, kAxesInput, 1, 0, 18},
};

}  // namespace

Operators reductionOperators() { return kOperators; }

}  // namespace reflexarc::models
