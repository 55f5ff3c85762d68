#include "graph/recurrent.h"

#include "graph/ops.h"
#include "graph/recurrence.h"
#include "graph/row_scan.h"
#include "graph/stages.h"
#include "kernels/recurrence.h"

namespace reflexarc {
namespace {

bool keepsStateBias(const RecurrentCell& cell) { return cell.kind == CellKind::Gru && cell.resetsAfter; }

/// Whether the fused cells compute it.
bool isPlain(const RecurrentCell& cell) {
  return cell.gate.is("sigmoid") && cell.candidate.is("tanh") && cell.shown.is("tanh") && !cell.clip &&
         cell.peepholes.empty() && !cell.couplesGates;
}

Value clipped(const RecurrentCell& cell, const Value& x) {
  return cell.clip ? ops::clamp(x, -*cell.clip, *cell.clip) : x;
}

Value bothBiases(const RecurrentCell& cell) {
  if (!cell.inputBias || !cell.stateBias) return cell.inputBias ? cell.inputBias : cell.stateBias;
  return cell.inputBias + cell.stateBias;
}

/// The part of the gates that does not depend on the state.
Value projected(const RecurrentCell& cell, const Value& x) {
  return ops::linear(x, cell.inputWeight, keepsStateBias(cell) ? cell.inputBias : bothBiases(cell));
}

/// A few inputs, such as an audio sample, cost less as part of the state's product than as a product of their
/// own.
bool shouldJoinInputs(const RecurrentCell& cell, const Value& x) {
  const int64_t count = cell.inputWeight.dim(1);
  if (cell.kind != CellKind::Lstm || count < 1 || count > kernels::kMostJoinedInputs) return false;
  return x.dim(2) == count && x.dtype() == Dtype::Float32 && cell.inputWeight.dtype() == Dtype::Float32 &&
         cell.stateWeight.dtype() == Dtype::Float32;
}

Values lstm(const RecurrentCell& cell, const Value& gates, const Value& c) {
  if (isPlain(cell)) return ops::lstmCell(gates, c);
  const Values parts = ops::chunk(gates, gateCount(CellKind::Lstm), -1);
  const auto gate = [&](size_t part, size_t peephole, const Value& seen) {
    return cell.gate(
        clipped(cell, cell.peepholes.empty() ? parts[part] : parts[part] + cell.peepholes[peephole] * seen));
  };
  const Value input = gate(0, 0, c);
  const Value next =
      (cell.couplesGates ? 1.0 - input : gate(1, 2, c)) * c + input * cell.candidate(clipped(cell, parts[2]));
  return {gate(3, 1, next) * cell.shown(next), next};
}

Value gru(const RecurrentCell& cell, const Value& fromInput, const Value& h) {
  const int64_t gated = 2 * cell.stateWeight.dim(1);
  const auto gatesOf = [gated](const Value& x, int64_t axis) { return ops::slice(x, axis, 0, gated); };
  const auto candidateOf = [gated](const Value& x, int64_t axis) {
    return ops::slice(x, axis, gated, INT32_MAX);
  };
  const Value fromState = cell.resetsAfter ? ops::linear(h, cell.stateWeight, cell.stateBias)
                                           : ops::linear(h, gatesOf(cell.stateWeight, 0));
  if (cell.resetsAfter && isPlain(cell)) return ops::gruCell(fromInput, fromState, h);
  const Values gates =
      ops::chunk(cell.gate(clipped(cell, gatesOf(fromState, -1) + gatesOf(fromInput, -1))), 2, -1);
  const Value remembered = cell.resetsAfter ? gates[0] * candidateOf(fromState, -1)
                                            : ops::linear(gates[0] * h, candidateOf(cell.stateWeight, 0));
  const Value candidate = cell.candidate(clipped(cell, remembered + candidateOf(fromInput, -1)));
  return candidate + gates[1] * (h - candidate);
}

/// `given` is the projection of the input, or the input itself if the cell joins it.
Values advance(const RecurrentCell& cell, const Value& given, const Values& state) {
  if (cell.kind == CellKind::Gru) return {gru(cell, given, state[0])};
  const Value gates = cell.joinsInputs
                          ? ops::linear(ops::concat({state[0], given}, -1), cell.stateWeight, cell.stateBias)
                          : ops::linear(state[0], cell.stateWeight) + given;
  return cell.kind == CellKind::Lstm ? lstm(cell, gates, state[1])
                                     : Values{cell.candidate(clipped(cell, gates))};
}

/// Lowering only. `given` is what `advance` takes, for all time steps.
Values walkSteps(const RecurrentCell& cell, const Value& given, Values state, const RecurrentWalk& walk) {
  const Shape stateShape{given.dim(1), cell.stateWeight.dim(1) - (cell.joinsInputs ? given.dim(2) : 0)};
  if (state.empty()) state.assign(stateCount(cell.kind), ops::full(stateShape, 0, given.dtype()));
  const size_t count = state.size();
  if (isPlain(cell) && (cell.kind == CellKind::Lstm || keepsStateBias(cell)) && !walk.lasting) {
    const Values all =
        ops::recurrence(given, cell.stateWeight, cell.stateBias, state, cell.joinsInputs, walk.backward);
    if (!all.empty()) return subValues(all, 0, count + (walk.wantsOutputs ? 1 : 0));
  }
  // The last output is carried too.
  const bool repeats = walk.lasting && walk.wantsOutputs && walk.repeatsOutput;
  if (repeats) state.push_back(ops::full(stateShape, 0, given.dtype()));
  const auto step = [&](const Values& before, const Values& now) {
    Values next = advance(cell, now[0], before);
    if (repeats) next.insert(next.end(), 2, ops::where(now[1], next[0], before.back()));
    if (walk.wantsOutputs && !repeats)
      next.push_back(walk.lasting ? ops::where(now[1], next[0], 0.0) : next[0]);
    for (size_t at = 0; walk.lasting && at < count; ++at) next[at] = ops::where(now[1], next[at], before[at]);
    return next;
  };
  const auto scan = given.dim(0) > kMaxUnrolledRows ? scanRowsInLoop : scanRowsUnrolled;
  Values all = scan(state, walk.lasting ? Values{given, walk.lasting} : Values{given}, walk.backward, step);
  if (repeats) all.erase(all.begin() + static_cast<ptrdiff_t>(count));
  return all;
}

/// The values that a walk reads beside its sequence and its state.
Vector<Value*> operandsOf(RecurrentCell& cell, RecurrentWalk& walk) {
  Vector<Value*> operands{&cell.stateWeight, &cell.stateBias, &walk.lasting};
  for (Value& peephole : cell.peepholes) operands.push_back(&peephole);
  return operands;
}

}  // namespace

RecurrentCell::RecurrentCell(CellKind cellKind)
    : kind(cellKind),
      gate(*findActivation("sigmoid")),
      candidate(*findActivation("tanh")),
      shown(candidate) {}

Value reorderedGates(const Value& rows, const Dims& order) {
  if (!rows) return rows;
  const Values gates = ops::chunk(rows, static_cast<int64_t>(order.size()), 0);
  Values ordered;
  for (const int64_t gate : order) ordered.push_back(gates[gate]);
  return ops::concat(ordered, 0);
}

Values recurrentStep(const RecurrentCell& cell, const Value& x, const Values& state) {
  return advance(cell, projected(cell, x), state);
}

Values recurrentSequence(const RecurrentCell& cell, const Value& x, const Values& initial,
                         const RecurrentWalk& walk) {
  const Value fromInputs = projected(cell, x);
  const int64_t size = cell.stateWeight.dim(1);
  Types types(stateCount(cell.kind), {fromInputs.dtype(), {x.dim(1), size}});
  if (walk.wantsOutputs) types.push_back({fromInputs.dtype(), {x.dim(0), x.dim(1), size}});

  // The builder may capture no value, so they travel as its inputs and are put back there.
  RecurrentCell bareCell = cell;
  RecurrentWalk bareWalk = walk;
  bareCell.inputWeight = bareCell.inputBias = {};
  Values inputs = joinValues({fromInputs}, initial);
  if (shouldJoinInputs(cell, x)) {
    bareCell.joinsInputs = true;
    inputs[0] = x;
    bareCell.stateWeight = ops::concat({cell.stateWeight, cell.inputWeight}, 1);
    bareCell.stateBias = bothBiases(cell);
  }
  Dims present;
  const Vector<Value*> operands = operandsOf(bareCell, bareWalk);
  for (size_t at = 0; at < operands.size(); ++at) {
    if (!*operands[at]) continue;
    present.push_back(static_cast<int64_t>(at));
    inputs.push_back(std::exchange(*operands[at], {}));
  }
  const auto build = [bareCell, bareWalk, present](const Values& in) {
    RecurrentCell fullCell = bareCell;
    RecurrentWalk fullWalk = bareWalk;
    const Vector<Value*> places = operandsOf(fullCell, fullWalk);
    const size_t first = in.size() - present.size();
    for (size_t at = 0; at < present.size(); ++at) *places[present[at]] = in[first + at];
    return walkSteps(fullCell, in[0], subValues(in, 1, first), fullWalk);
  };
  return deferred({"recurrent", build}, std::move(inputs), std::move(types));
}

}  // namespace reflexarc
