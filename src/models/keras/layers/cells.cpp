#include "models/keras/layers/cells.h"

#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

using models::RecurrentSpec;
using Cell = RecurrentSpec::Cell;

Refs gatesOf(ModelBuilder& b, Ref sums, size_t count) {
  return b.opWithOutputs(count, "Split", {sums}, {{"axis", 1}, {"num_outputs", count}});
}

Ref linear(ModelBuilder& b, Ref x, Ref weight, Ref bias = {}) {
  return plusBias(b, b.op("MatMul", {x, permute(b, weight, {1, 0})}), bias);
}

Ref gruStep(ModelBuilder& b, const RecurrentSpec& spec, Ref projected, Ref h) {
  const Refs fromInput = gatesOf(b, projected, 3);
  const Refs fromState = gatesOf(b, linear(b, h, spec.stateWeight, spec.stateBias), 3);
  const auto gate = [&](size_t at) {
    return activate(b, spec.gateActivation, b.op("Add", {fromInput[at], fromState[at]}));
  };
  const Ref remembered = spec.resetsAfter
                             ? b.op("Mul", {gate(1), fromState[2]})
                             : gatesOf(b, linear(b, b.op("Mul", {gate(1), h}), spec.stateWeight), 3)[2];
  const Ref candidate = activate(b, spec.activation, b.op("Add", {fromInput[2], remembered}));
  return b.op("Add", {candidate, b.op("Mul", {gate(0), b.op("Sub", {h, candidate})})});
}

/// The next h, and c if it has one.
Refs cellStep(ModelBuilder& b, const RecurrentSpec& spec, Ref projected, const Refs& state) {
  if (spec.cell == Cell::Gru) return {gruStep(b, spec, projected, state[0])};
  const Ref sums = b.op("Add", {linear(b, state[0], spec.stateWeight), projected});
  return spec.cell == Cell::Lstm ? lstmStep(b, spec, sums, state[1])
                                 : Refs{activate(b, spec.activation, sums)};
}

}  // namespace

Refs lstmStep(ModelBuilder& b, const RecurrentSpec& spec, Ref sums, Ref c) {
  const Refs gates = gatesOf(b, sums, 4);
  const auto gated = [&](size_t gate, Ref x) {
    return b.op("Mul", {activate(b, spec.gateActivation, gates[gate]), x});
  };
  const Ref next = b.op("Add", {gated(1, c), gated(0, activate(b, spec.activation, gates[2]))});
  return {gated(3, activate(b, spec.activation, next)), next};
}

Refs scanSteps(ModelBuilder& b, const RecurrentSpec& spec, Refs carried, const Refs& sequences,
               const ModelBuilder::Body& step) {
  const int64_t time = spec.isBatchFirst ? 1 : 0;
  const int64_t direction = spec.isReversed ? 1 : 0;
  const size_t outputCount = carried.size() + 1;
  carried.insert(carried.end(), sequences.begin(), sequences.end());
  return b.opWithOutputs(outputCount, "Scan", carried,
                         {{"body", b.subgraph(carried.size(), step)},
                          {"num_scan_inputs", sequences.size()},
                          {"scan_input_axes", Dims(sequences.size(), time)},
                          {"scan_input_directions", Dims(sequences.size(), direction)},
                          {"scan_output_axes", Dims{time}},
                          {"scan_output_directions", Dims{direction}}});
}

models::RecurrentResult recurWithAnyActivation(ModelBuilder& b, const RecurrentSpec& spec, Ref sequence,
                                               Ref h, Ref c) {
  if (isForCells(spec.activation) && isForCells(spec.gateActivation)) return recur(b, spec, sequence, h, c);
  const int64_t batchAxis = spec.isBatchFirst ? 0 : 1;
  const Ref shape =
      b.op("Concat", {sizesOf(b, sequence, batchAxis, batchAxis + 1), sizesOf(b, spec.stateWeight, 1)},
           {{"axis", 0}});
  const Ref zeros = b.op("Expand", {b.scalarLike(0, sequence), shape});
  Refs sequences = {linear(b, sequence, spec.inputWeight, spec.inputBias)};
  if (spec.mask) sequences.push_back(unsqueeze(b, spec.mask, {2}));

  enum Parameter : uint8_t { kH, kC, kLastOutput, kProjected, kCounts };
  const Refs last =
      scanSteps(b, spec, {h ? h : zeros, c ? c : zeros, zeros}, sequences, [&](const Refs& now) -> Refs {
        const Refs next = cellStep(b, spec, now[kProjected], now);
        const auto unlessMasked = [&](Ref value, Ref otherwise) {
          return spec.mask ? b.op("Where", {now[kCounts], value, otherwise}) : value;
        };
        const Ref output = unlessMasked(next[0], spec.repeatsMaskedOutput ? now[kLastOutput] : zeros);
        return {unlessMasked(next[0], now[kH]), unlessMasked(next.back(), now[kC]), output, output};
      });
  return {last.back(), last[kH], last[kC]};
}

}  // namespace reflexarc::keras
