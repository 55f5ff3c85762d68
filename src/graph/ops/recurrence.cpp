#include "graph/recurrence.h"

#include "graph/ops.h"
#include "graph/row_scan.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Types inferRecurrence(const Node& node) {
  const int64_t rows = node.inputs[0].dim(0) + (prim::isLstmRecurrence(node) ? 1 : 0);
  return {{Dtype::Float32, insertDim(node.inputs[2].shape(), 0, rows)}};
}

Values decomposeRecurrence(const Node& node) {
  const Values& in = node.inputs;
  const bool isLstm = prim::isLstmRecurrence(node);
  const auto lstmGates = [&](const Value& h, const Value& given) {
    return prim::joinedInputsOf(node) > 0 ? linear(concat({h, given}, 1), in[1], in[4])
                                          : linear(h, in[1]) + given;
  };
  const auto step = [&](const Values& state, const Values& now) {
    const Values next = isLstm ? lstmCell(lstmGates(state[0], now[0]), state[1])
                               : Values{gruCell(now[0], linear(state[0], in[1], in[3]), state[0])};
    return joinValues(next, {next[0]});
  };
  const auto scan = in[0].dim(0) > kMaxUnrolledRows ? scanRowsInLoop : scanRowsUnrolled;
  const Values results = scan(subValues(in, 2, isLstm ? 4 : 3), {in[0]}, false, step);
  return {isLstm ? concat({results[2], unsqueeze(results[1], 0)}, 0) : results[1]};
}

}  // namespace

const Primitive prim::kRecurrence{
    .name = "recurrence", .infer = inferRecurrence, .decompose = decomposeRecurrence};

bool prim::isLstmRecurrence(const Node& node) { return node.inputs[3].rank() == 2; }

int64_t prim::joinedInputsOf(const Node& node) { return node.inputs.size() > 4 ? node.inputs[0].dim(2) : 0; }

Values ops::recurrence(const Value& given, const Value& weight, const Value& bias, const Values& state,
                       bool joinsInputs, bool backward) {
  const int64_t steps = given.dim(0);
  const int64_t size = weight.dim(1) - (joinsInputs ? given.dim(2) : 0);
  if (steps < 2 || size == 0) return {};
  for (const Value& part : state) {
    if (part.shape() != Shape{given.dim(1), size}) return {};
  }
  const auto inOrder = [&](const Value& rows) { return backward ? flip(rows, 0) : rows; };
  Values inputs = joinValues({inOrder(given), weight}, state);
  if (state.size() == 1 || joinsInputs)
    inputs.push_back(broadcastTo(bias ? bias : scalar(0), {weight.dim(0)}));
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
