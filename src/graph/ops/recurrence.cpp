#include "graph/recurrence.h"

#include "graph/ops.h"
#include "graph/row_scan.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

bool isLstm(const Node& node) { return node.inputs[0].dim(2) == 4 * node.inputs[2].dim(1); }

Types inferRecurrence(const Node& node) {
  const int64_t rows = node.inputs[0].dim(0) + (isLstm(node) ? 1 : 0);
  return {{Dtype::Float32, insertDim(node.inputs[2].shape(), 0, rows)}};
}

Values decomposeRecurrence(const Node& node) {
  const Values& in = node.inputs;
  const auto step = [&](const Values& state, const Values& now) {
    const Values next = isLstm(node) ? lstmCell(linear(state[0], in[1]) + now[0], state[1])
                                     : Values{gruCell(now[0], linear(state[0], in[1], in[3]), state[0])};
    return joinValues(next, {next[0]});
  };
  const auto scan = in[0].dim(0) > kMaxUnrolledRows ? scanRowsInLoop : scanRowsUnrolled;
  const Values results = scan(subValues(in, 2, isLstm(node) ? 4 : 3), {in[0]}, false, step);
  return {isLstm(node) ? concat({results[2], unsqueeze(results[1], 0)}, 0) : results[1]};
}

}  // namespace

const Primitive prim::kRecurrence{
    .name = "recurrence", .infer = inferRecurrence, .decompose = decomposeRecurrence};

Values ops::recurrence(const Value& fromInputs, const Value& weight, const Value& bias, const Values& state,
                       bool backward) {
  const int64_t steps = fromInputs.dim(0);
  if (steps < 2 || fromInputs.dim(2) == 0) return {};
  for (const Value& part : state) {
    if (part.shape() != Shape{fromInputs.dim(1), weight.dim(1)}) return {};
  }
  const auto inOrder = [&](const Value& rows) { return backward ? flip(rows, 0) : rows; };
  Values inputs = joinValues({inOrder(fromInputs), weight}, state);
  if (state.size() == 1) inputs.push_back(broadcastTo(bias ? bias : scalar(0), {fromInputs.dim(2)}));
  for (const Value& input : inputs) {
    if (input.dtype() != Dtype::Float32) return {};
  }
  const Value all = applyOne(prim::kRecurrence, inputs);
  Values results{select(all, 0, steps - 1)};
  if (state.size() > 1) results.push_back(select(all, 0, steps));
  results.push_back(inOrder(slice(all, 0, 0, steps)));
  return results;
}

}  // namespace reflexarc
