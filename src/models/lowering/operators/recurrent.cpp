#include "models/lowering/lowering.h"
#include "models/lowering/operators/scan.h"

namespace reflexarc::models {
namespace {

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kInitialH, kInitialC, kPeepholes };
enum Direction : uint8_t { kForward, kReverse, kBidirectional };
/// Each is its count of gates.
enum Kind : uint8_t { kRnn = 1, kGru = 3, kLstm = 4 };

struct Activation {
  /// Those from LeakyRelu on take an alpha, and those from Affine on a beta too.
  enum Name : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kSoftsign,
    kSoftplus,
    kLeakyRelu,
    kThresholdedRelu,
    kElu,
    kAffine,
    kScaledTanh,
    kHardSigmoid,
  };

  int64_t name = kTanh;
  double alpha = 1;
  double beta = 0;

  Value operator()(const Value& x) const {
    switch (name) {
      case kSigmoid:
        return ops::sigmoid(x);
      case kRelu:
        return ops::relu(x);
      case kSoftsign:
        return ops::softsign(x);
      case kSoftplus:
        return ops::softplus(x);
      case kLeakyRelu:
        return ops::leakyRelu(x, alpha);
      case kThresholdedRelu:
        return ops::where(ops::le(x, alpha), 0.0, x);
      case kElu:
        return ops::elu(x, alpha);
      case kAffine:
        return x * alpha + beta;
      case kScaledTanh:
        return ops::tanh(x * beta) * alpha;
      case kHardSigmoid:
        return ops::hardSigmoid(x, alpha, beta);
      default:
        return ops::tanh(x);
    }
  }
};

double takeNext(const Attribute* list, size_t& next, double fallback) {
  return list != nullptr && next < list->reals.size() ? list->reals[next++] : fallback;
}

/// One direction of a layer. Its gates are put in the order of the fused cells: i f g o, and r z n.
class Cell {
 public:
  Cell(const Call& call, Kind kind, int64_t direction) : call_(call), kind_(kind), size_(call[kR].dim(2)) {
    readActivations(direction);
    inputWeight_ = ordered(ops::select(call[kW], 0, direction));
    stateWeight_ = ordered(ops::select(call[kR], 0, direction));
    if (call.has(kB)) {
      const Values halves = ops::chunk(ops::select(call[kB], 0, direction), 2, 0);
      const bool gatesStateBias = kind == kGru && call.flag("linear_before_reset");
      inputBias_ = ordered(gatesStateBias ? halves[0] : halves[0] + halves[1]);
      if (gatesStateBias) stateBias_ = ordered(halves[1]);
    }
    if (call.has(kPeepholes)) peepholes_ = ops::chunk(ops::select(call[kPeepholes], 0, direction), 3, 0);
  }

  /// All time steps in one product.
  Value project(const Value& x) const { return ops::linear(x, inputWeight_, inputBias_); }

  /// The next {h} or {h, c}.
  Values step(const Value& projected, const Values& state) const {
    if (kind_ == kGru) return {gru(projected, state[0])};
    const Value gates = ops::linear(state[0], stateWeight_) + projected;
    return kind_ == kLstm ? lstm(gates, state[1]) : Values{activate(0, gates)};
  }

 private:
  void readActivations(int64_t direction) {
    const size_t count = kind_ == kRnn ? 1 : kind_ - 1;
    const size_t first = direction * count;
    const Dims names = call_.integers("activations");
    if (kind_ != kRnn) activations_[0].name = Activation::kSigmoid;
    if (names.empty()) return;
    if (names.size() < first + count) fail(ErrorCode::Format, "it has only {} activations", names.size());
    size_t nextAlpha = 0;
    size_t nextBeta = 0;
    for (size_t at = 0; at < first + count; ++at) {
      Activation activation{names[at]};
      const bool isHard = activation.name == Activation::kHardSigmoid;
      if (activation.name >= Activation::kLeakyRelu) {
        const double fallback = isHard ? 0.2 : activation.name == Activation::kLeakyRelu ? 0.01 : 1;
        activation.alpha = takeNext(call_.attribute("activation_alpha"), nextAlpha, fallback);
      }
      if (activation.name >= Activation::kAffine) {
        const double fallback = isHard ? 0.5 : activation.name == Activation::kAffine ? 0 : 1;
        activation.beta = takeNext(call_.attribute("activation_beta"), nextBeta, fallback);
      }
      activations_[at % count] = activation;
    }
  }

  Value ordered(const Value& rows) const {
    const Attribute* stated = call_.attribute("gate_order");
    const std::string_view standard = kind_ == kGru ? "zrh" : "iofc";
    const std::string_view given = stated != nullptr ? stated->strings[0] : standard;
    const std::string_view wanted = kind_ == kGru ? "rzh" : "ifco";
    if (kind_ == kRnn || given == wanted) return rows;
    const Values gates = ops::chunk(rows, kind_, 0);
    Values sorted;
    for (const char gate : wanted) {
      if (given.find(gate) >= gates.size()) fail(ErrorCode::Format, "the gates cannot be \"{}\"", given);
      sorted.push_back(gates[given.find(gate)]);
    }
    return ops::concat(sorted, 0);
  }

  bool isPlain() const {
    return activations_[0].name == Activation::kSigmoid && activations_[1].name == Activation::kTanh &&
           activations_[2].name == Activation::kTanh && call_.attribute("clip") == nullptr;
  }

  Value activate(size_t which, const Value& x) const {
    const double clip = call_.real("clip", 0);
    return activations_[which](call_.attribute("clip") != nullptr ? ops::clamp(x, -clip, clip) : x);
  }

  Values lstm(const Value& gates, const Value& c) const {
    const bool coupled = call_.flag("input_forget");
    if (isPlain() && peepholes_.empty() && !coupled) return ops::lstmCell(gates, c);
    const Values parts = ops::chunk(gates, kLstm, 1);
    const auto gate = [&](size_t part, size_t peephole, const Value& cell) {
      return activate(0, peepholes_.empty() ? parts[part] : parts[part] + peepholes_[peephole] * cell);
    };
    const Value input = gate(0, 0, c);
    const Value next = (coupled ? 1.0 - input : gate(1, 2, c)) * c + input * activate(1, parts[2]);
    return {gate(3, 1, next) * activations_[2](next), next};
  }

  Value gru(const Value& projected, const Value& h) const {
    const bool resetsProduct = call_.flag("linear_before_reset");
    const int64_t gated = 2 * size_;
    const Value fromState = resetsProduct ? ops::linear(h, stateWeight_, stateBias_)
                                          : ops::linear(h, ops::slice(stateWeight_, 0, 0, gated));
    if (resetsProduct && isPlain()) return ops::gruCell(projected, fromState, h);
    const Values gates = ops::chunk(
        activate(0, ops::slice(fromState, 1, 0, gated) + ops::slice(projected, 1, 0, gated)), 2, 1);
    const Value remembered = resetsProduct
                                 ? gates[0] * ops::slice(fromState, 1, gated, INT32_MAX)
                                 : ops::linear(gates[0] * h, ops::slice(stateWeight_, 0, gated, INT32_MAX));
    const Value candidate = activate(1, remembered + ops::slice(projected, 1, gated, INT32_MAX));
    return candidate + gates[1] * (h - candidate);
  }

  const Call& call_;
  Kind kind_;
  int64_t size_;
  Activation activations_[3];
  Value inputWeight_;
  Value stateWeight_;
  Value inputBias_;
  Value stateBias_;
  /// In the order i o f.
  Values peepholes_;
};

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

Value recurrent(Call& call, Kind kind) {
  const bool batchFirst = call.flag("layout");
  const auto swapped = [&](const Value& value) { return batchFirst ? ops::transpose(value, 0, 1) : value; };
  const Value x = swapped(call.ranked(kX, 3, 3));
  const int64_t steps = x.dim(0);
  const int64_t batch = x.dim(1);
  const int64_t size = call.ranked(kR, 3, 3).dim(2);
  const int64_t directions = call.integer("direction") == kBidirectional ? 2 : 1;
  if (call.integer("hidden_size", size) != size) fail(ErrorCode::Format, "hidden_size is not R's {}", size);
  const Shape stateShape = batchFirst ? Shape{batch, directions, size} : Shape{directions, batch, size};
  expectShape(call, kW, {directions, kind * size, x.dim(2)});
  expectShape(call, kR, {directions, kind * size, size});
  expectShape(call, kB, {directions, 2 * kind * size});
  expectShape(call, kLengths, isMasked(call) ? Shape{steps, batch} : Shape{batch});
  expectShape(call, kInitialH, stateShape);
  expectShape(call, kInitialC, stateShape);
  expectShape(call, kPeepholes, {directions, 3 * size});

  const Value lasting = lastingSteps(call, steps);
  const size_t stateCount = kind == kLstm ? 2 : 1;
  // Y, Y_h and Y_c, for each direction.
  Values results[3];
  for (int64_t direction = 0; direction < directions; ++direction) {
    const Cell cell(call, kind, direction);
    const Value projected = cell.project(x);
    Values initial;
    for (size_t input = kInitialH; input < kInitialH + stateCount; ++input) {
      initial.push_back(call.has(input) ? ops::select(swapped(call[input]), 0, direction)
                                        : ops::full({batch, size}, 0, x.dtype()));
    }
    const bool repeats = lasting && call.wants(0) && call.flag("repeat_masked");
    if (repeats) initial.push_back(ops::full({batch, size}, 0, x.dtype()));
    const auto step = [&](const Values& state, const Values& now) {
      Values next = cell.step(now[0], state);
      if (repeats) {
        next.insert(next.end(), 2, ops::where(now[1], next[0], state.back()));
      } else if (call.wants(0)) {
        next.push_back(lasting ? ops::where(now[1], next[0], 0.0) : next[0]);
      }
      for (size_t at = 0; lasting && at < stateCount; ++at)
        next[at] = ops::where(now[1], next[at], state[at]);
      return next;
    };
    const bool backward = direction == 1 || call.integer("direction") == kReverse;
    const Values last = scan(call.lowering(), initial,
                             lasting ? Values{projected, lasting} : Values{projected}, backward, step);
    if (call.wants(0)) results[0].push_back(last.back());
    for (size_t at = 0; at < stateCount; ++at) {
      // As in onnxruntime, an empty sequence ends in zeros.
      results[at + 1].push_back(lasting && !isMasked(call) ? ops::where(ops::max(lasting, {0}), last[at], 0.0) : last[at]);
    }
  }
  for (size_t at = 1; at <= stateCount; ++at) call.addOutput(ops::stack(results[at], batchFirst ? 1 : 0));
  if (!call.wants(0)) return {};
  const Value y = ops::stack(results[0], 1);
  return batchFirst ? ops::permute(y, {2, 0, 1, 3}) : y;
}

#define REFLEXARC_RECURRENT                                                                           \
  "activation_alpha:F activation_beta:F activations:*Sigmoid|Tanh|Relu|Softsign|Softplus|LeakyRelu|"  \
  "ThresholdedRelu|Elu|Affine|ScaledTanh|HardSigmoid clip:f direction:forward|reverse|bidirectional " \
  "hidden_size:p layout:i"

constexpr Operator kOperators[] = {
    {"GRU", [](Call& call) { return recurrent(call, kGru); }, 3, 6,
     REFLEXARC_RECURRENT " linear_before_reset:i", 2},
    {"LSTM", [](Call& call) { return recurrent(call, kLstm); }, 3, 8, REFLEXARC_RECURRENT " input_forget:i",
     3},
    {"RNN", [](Call& call) { return recurrent(call, kRnn); }, 3, 6, REFLEXARC_RECURRENT, 2},
};

// `gate_order` and `repeat_masked` are those of RecurrentSpec.
constexpr Operator kOwnOperators[] = {
    {"GRU", kOperators[0].lower, 3, 6, REFLEXARC_RECURRENT " linear_before_reset:i gate_order:s repeat_masked:i", 2},
    {"LSTM", kOperators[1].lower, 3, 8, REFLEXARC_RECURRENT " input_forget:i gate_order:s repeat_masked:i", 3},
    {"RNN", kOperators[2].lower, 3, 6, REFLEXARC_RECURRENT " gate_order:s repeat_masked:i", 2},
};

#undef REFLEXARC_RECURRENT

}  // namespace

Operators recurrentOperators() { return kOperators; }
Operators ownRecurrentOperators() { return kOwnOperators; }

}  // namespace reflexarc::models
