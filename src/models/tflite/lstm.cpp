// TFLite's fused LSTM. It has more options than the neutral model's, and Keras's converter always sets one of
// them, the clip of the cell.
#include "core/error.h"
#include "models/tflite/layers.h"

namespace reflexarc::tflite {
namespace {

using namespace tensorflow;  // NOLINT(google-build-using-namespace)

enum Gate : uint8_t { kInputGate, kForgetGate, kCandidate, kOutputGate, kGateCount };

/// Where the inputs begin that there is one of for each gate. The candidate has no peephole.
enum Input : uint8_t {
  kInputWeights = 1,
  kStateWeights = 5,
  kPeepholes = 9,
  kBiases = 12,
  kProjection = 16,
  kProjectionBias,
  kOutputState,
  kCellState,
  kNormWeights,
};

class Cell {
 public:
  explicit Cell(const BuiltinCall& call)
      : call_(call),
        firstGate_(call.has(kInputWeights) ? kInputGate : kForgetGate),
        isNormalised_(call.has(kNormWeights + size_t{kForgetGate})),
        stateWeights_(joined(kStateWeights).permute({1, 0})) {}

  /// All steps in one product.
  Term project(const Term& x) const {
    const Term sums = op("MatMul", {x, joined(kInputWeights).permute({1, 0})});
    return isNormalised_ ? sums : sums + joined(kBiases);
  }

  /// The next output and cell.
  Terms advance(const Term& projected, const Term& h, const Term& c) const {
    const Terms sums = opWithOutputs(kGateCount - firstGate_, "Split",
                                     {op("MatMul", {h, stateWeights_}) + projected}, {{"axis", -1}});
    const auto sigmoid = [&](Gate gate, const Term& cell) {
      return op("Sigmoid", {preactivation(gate, sums, cell)});
    };
    const Term forget = sigmoid(kForgetGate, c);
    const Term input = firstGate_ == kInputGate ? sigmoid(kInputGate, c) : 1.0 - forget;
    const Term cell = clipped("cell_clip", forget * c + input * activate(preactivation(kCandidate, sums, c)));
    Term output = sigmoid(kOutputGate, cell) * activate(cell);
    if (call_.has(kProjection)) {
      output = op("MatMul", {output, call_[kProjection].permute({1, 0})});
      output =
          clipped("projection_clip", call_.has(kProjectionBias) ? output + call_[kProjectionBias] : output);
    }
    return {rounded(kOutputState, output), rounded(kCellState, cell)};
  }

 private:
  Term joined(size_t first) const {
    Operands parts;
    for (size_t gate = firstGate_; gate < kGateCount; ++gate) parts.emplace_back(call_[first + gate]);
    return concat(parts);
  }

  Term preactivation(size_t gate, const Terms& sums, const Term& cell) const {
    Term x = sums[gate - firstGate_];
    const size_t peephole = kPeepholes + std::min<size_t>(gate, kCandidate);
    if (gate != kCandidate && call_.has(peephole)) x = x + call_[peephole] * cell;
    if (!isNormalised_) return x;
    return op("LayerNormalization", {x, call_[kNormWeights + gate], call_[kBiases + gate]},
              {{"epsilon", 1e-8}});
  }

  Term activate(const Term& x) const { return call_.activate(call_.node.integer("cell_activation"), x); }

  Term clipped(const char* option, const Term& x) const {
    const double bound = call_.node.real(option, 0);
    return bound > 0 ? clip(x, -bound, bound) : x;
  }

  Term rounded(size_t state, const Term& x) const {
    const TensorInfo& info = call_.info(state);
    return info.quantization ? call_.stored.dequantize(info, call_.stored.quantize(info, x)) : x;
  }

  const BuiltinCall& call_;
  size_t firstGate_;
  bool isNormalised_;
  Term stateWeights_;
};

void keep(const BuiltinCall& call, size_t state, const Term& value) {
  const TensorInfo& info = call.info(state);
  if (info.isVariable)
    call.translation.write(call.stored.state(info),
                           info.quantization ? call.stored.quantize(info, value) : value);
}

}  // namespace

Items lstm(BuiltinCall& call) {
  if (call.node.flag("is_basic") || call.node.flag("is_diagonal"))
    fail(ErrorCode::Unsupported, "with a basic or diagonal kernel");
  const Cell cell(call);
  const Term projected = cell.project(call[0]);
  Terms last;
  if (call.node["time_major"].integers.empty()) {
    last = cell.advance(projected, call[kOutputState], call[kCellState]);
    last.push_back(last[0]);
  } else {
    const models::ModelGraphPtr body = call.translation.subgraph(3, [&](const Terms& now) {
      const Terms next = cell.advance(now[2], now[0], now[1]);
      return Terms{next[0], next[1], next[0]};
    });
    const Dims timeAxis = {call.node.flag("time_major") ? 0 : 1};
    last = opWithOutputs(3, "Scan", {call[kOutputState], call[kCellState], projected},
                         {{"body", body},
                          {"num_scan_inputs", 1},
                          {"scan_input_axes", timeAxis},
                          {"scan_output_axes", timeAxis}});
  }
  keep(call, kOutputState, last[0]);
  keep(call, kCellState, last[1]);
  return {last[2]};
}

}  // namespace reflexarc::tflite
