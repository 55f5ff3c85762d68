#include "graph/recurrent.h"

#include "graph/row_scan.h"
#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kInitialH, kInitialC, kPeepholes };
enum Direction : uint8_t { kForward, kReverse, kBidirectional };

/// As the attribute `activations` lists them.
constexpr const char* kActivationNames[] = {
    "Sigmoid",         "Tanh", "Relu",   "Softsign",   "Softplus",   "LeakyRelu",
    "ThresholdedRelu", "Elu",  "Affine", "ScaledTanh", "HardSigmoid"};

double takeNext(const Attribute* list, size_t& next, double fallback) {
  return list != nullptr && next < list->reals.size() ? list->reals[next++] : fallback;
}

void readActivations(const Call& call, int64_t direction, RecurrentCell& cell) {
  const Dims names = call.integers("activations");
  if (names.empty()) return;
  const bool isPlainRnn = cell.kind == CellKind::Rnn;
  Activation* places[] = {isPlainRnn ? &cell.candidate : &cell.gate, &cell.candidate, &cell.shown};
  const size_t count = isPlainRnn ? 1 : gateCount(cell.kind) - 1;
  const size_t end = (direction + 1) * count;
  if (names.size() < end) fail(ErrorCode::Format, "it has only {} activations", names.size());
  size_t nextAlpha = 0;
  size_t nextBeta = 0;
  for (size_t at = 0; at < end; ++at) {
    Activation& activation = *places[at % count] = *findActivation(kActivationNames[names[at]]);
    // The one default that is not PyTorch's.
    if (activation.is("hardSigmoid")) activation.alpha = 0.2;
    if (activation.parameterCount > 0)
      activation.alpha = takeNext(call.attribute("activation_alpha"), nextAlpha, activation.alpha);
    if (activation.parameterCount > 1)
      activation.beta = takeNext(call.attribute("activation_beta"), nextBeta, activation.beta);
  }
}

/// From the file's order of gates to the builder's.
Value ordered(const Call& call, CellKind kind, const Value& rows) {
  const Attribute* stated = call.attribute("gate_order");
  const std::string_view standard = kind == CellKind::Gru ? "zrh" : "iofc";
  const std::string_view given = stated != nullptr ? stated->strings[0] : standard;
  const std::string_view wanted = kind == CellKind::Gru ? "rzh" : "ifco";
  if (kind == CellKind::Rnn || given == wanted) return rows;
  Dims order;
  for (const char gate : wanted) {
    if (given.find(gate) >= wanted.size()) fail(ErrorCode::Format, "the gates cannot be \"{}\"", given);
    order.push_back(static_cast<int64_t>(given.find(gate)));
  }
  return reorderedGates(rows, order);
}

RecurrentCell cellOf(const Call& call, CellKind kind, int64_t direction) {
  RecurrentCell cell(kind);
  cell.inputWeight = ordered(call, kind, ops::select(call[kW], 0, direction));
  cell.stateWeight = ordered(call, kind, ops::select(call[kR], 0, direction));
  if (call.has(kB)) {
    const Values halves = ops::chunk(ops::select(call[kB], 0, direction), 2, 0);
    cell.inputBias = ordered(call, kind, halves[0]);
    cell.stateBias = ordered(call, kind, halves[1]);
  }
  if (call.has(kPeepholes)) cell.peepholes = ops::chunk(ops::select(call[kPeepholes], 0, direction), 3, 0);
  readActivations(call, direction, cell);
  if (call.attribute("clip") != nullptr) cell.clip = call.real("clip", 0);
  cell.resetsAfter = call.flag("linear_before_reset");
  cell.couplesGates = call.flag("input_forget");
  return cell;
}

void expectShape(const Call& call, Input input, const Shape& shape) {
  if (!call.has(input) || call[input].shape() == shape) return;
  fail(ErrorCode::Shape, "input {} is {}, expected {}", static_cast<int>(input), call[input].shape(), shape);
}

/// Importers may give a mask of [time, batch] in place of the lengths.
bool isMasked(const Call& call) { return call.has(kLengths) && call[kLengths].dtype() == Dtype::Bool; }

/// [time, batch, 1]: whether each sequence lasts to that step. Empty if all of them last to the end.
Value lastingSteps(const Call& call, int64_t steps) {
  if (!call.has(kLengths)) return {};
  if (isMasked(call)) return ops::unsqueeze(call[kLengths], 2);
  const std::optional<Tensor> known = tryConstant(call[kLengths]);
  if (known && known->integers() == Dims(known->size(), steps)) return {};
  // Looking each length up fails the call for one out of range.
  const Value lengths = ops::take(ops::arange(steps + 1), call[kLengths], 0, ops::Negatives::Refuse);
  return ops::lt(alongAxis(ops::arange(steps), 0, 3), alongAxis(lengths, 1, 3));
}

Value recurrent(Call& call, CellKind kind) {
  const bool batchFirst = call.flag("layout");
  const auto swapped = [&](const Value& value) { return batchFirst ? ops::transpose(value, 0, 1) : value; };
  const Value x = swapped(call.ranked(kX, 3, 3));
  const int64_t steps = x.dim(0);
  const int64_t batch = x.dim(1);
  const int64_t size = call.ranked(kR, 3, 3).dim(2);
  const int64_t directions = call.integer("direction") == kBidirectional ? 2 : 1;
  if (call.integer("hidden_size", size) != size) fail(ErrorCode::Format, "hidden_size is not R's {}", size);
  const Shape stateShape = batchFirst ? Shape{batch, directions, size} : Shape{directions, batch, size};
  expectShape(call, kW, {directions, gateCount(kind) * size, x.dim(2)});
  expectShape(call, kR, {directions, gateCount(kind) * size, size});
  expectShape(call, kB, {directions, 2 * gateCount(kind) * size});
  expectShape(call, kLengths, isMasked(call) ? Shape{steps, batch} : Shape{batch});
  expectShape(call, kInitialH, stateShape);
  expectShape(call, kInitialC, stateShape);
  expectShape(call, kPeepholes, {directions, 3 * size});

  const Value lasting = lastingSteps(call, steps);
  // Y, Y_h and Y_c, for each direction.
  Values results[3];
  for (int64_t direction = 0; direction < directions; ++direction) {
    Values initial;
    for (size_t input = kInitialH; input < kInitialH + stateCount(kind); ++input) {
      initial.push_back(call.has(input) ? ops::select(swapped(call[input]), 0, direction)
                                        : ops::full({batch, size}, 0, x.dtype()));
    }
    call.lowering().spend(steps > kMaxUnrolledRows ? 1 : steps);
    const RecurrentWalk walk{direction == 1 || call.integer("direction") == kReverse, call.wants(0), lasting,
                             call.flag("repeat_masked")};
    const Values last = recurrentSequence(cellOf(call, kind, direction), x, initial, walk);
    if (call.wants(0)) results[0].push_back(last.back());
    for (size_t at = 0; at < stateCount(kind); ++at) {
      // As in onnxruntime, an empty sequence ends in zeros.
      results[at + 1].push_back(lasting && !isMasked(call) ? ops::where(ops::max(lasting, {0}), last[at], 0.0)
                                                           : last[at]);
    }
  }
  for (size_t at = 1; at <= stateCount(kind); ++at)
    call.addOutput(ops::stack(results[at], batchFirst ? 1 : 0));
  if (!call.wants(0)) return {};
  const Value y = ops::stack(results[0], 1);
  return batchFirst ? ops::permute(y, {2, 0, 1, 3}) : y;
}

#define REFLEXARC_RECURRENT                                                                           \
  "activation_alpha:F activation_beta:F activations:*Sigmoid|Tanh|Relu|Softsign|Softplus|LeakyRelu|"  \
  "ThresholdedRelu|Elu|Affine|ScaledTanh|HardSigmoid clip:f direction:forward|reverse|bidirectional " \
  "hidden_size:p layout:i"

constexpr Operator kOperators[] = {
    {"GRU", [](Call& call) { return recurrent(call, CellKind::Gru); }, 3, 6,
     REFLEXARC_RECURRENT " linear_before_reset:i", 2},
    {"LSTM", [](Call& call) { return recurrent(call, CellKind::Lstm); }, 3, 8,
     REFLEXARC_RECURRENT " input_forget:i", 3},
    {"RNN", [](Call& call) { return recurrent(call, CellKind::Rnn); }, 3, 6, REFLEXARC_RECURRENT, 2},
};

// `gate_order` and `repeat_masked` are those of RecurrentSpec.
constexpr Operator kOwnOperators[] = {
    {"GRU", kOperators[0].lower, 3, 6,
     REFLEXARC_RECURRENT " linear_before_reset:i gate_order:s repeat_masked:i", 2},
    {"LSTM", kOperators[1].lower, 3, 8, REFLEXARC_RECURRENT " input_forget:i gate_order:s repeat_masked:i",
     3},
    {"RNN", kOperators[2].lower, 3, 6, REFLEXARC_RECURRENT " gate_order:s repeat_masked:i", 2},
};

#undef REFLEXARC_RECURRENT

}  // namespace

Operators recurrentOperators() { return kOperators; }
Operators ownRecurrentOperators() { return kOwnOperators; }

}  // namespace reflexarc::models
