#pragma once

#include <optional>

#include "graph/activations.h"

// The one builder of recurrent layers, for the built-in layers and the importers.
namespace reflexarc {

enum class CellKind : uint8_t { Rnn, Gru, Lstm };

constexpr int64_t gateCount(CellKind kind) {
  return kind == CellKind::Lstm ? 4 : kind == CellKind::Gru ? 3 : 1;
}
/// The state is {h}, or {h, c} for an LSTM.
constexpr size_t stateCount(CellKind kind) { return kind == CellKind::Lstm ? 2 : 1; }

/// One direction of one layer.
struct RecurrentCell {
  explicit RecurrentCell(CellKind cellKind);

  CellKind kind;
  // As in PyTorch: [gates * size, ...], in the order i f g o or r z n. The biases may be empty.
  Value inputWeight;
  Value stateWeight;
  Value inputBias;
  Value stateBias;
  /// An LSTM's, in the order i o f; or none.
  Values peepholes;

  /// Of the gates, of the candidate (a plain RNN's only one), and of the cell that an LSTM shows.
  Activation gate;
  Activation candidate;
  Activation shown;
  /// Bounds what goes into `gate` and `candidate`.
  std::optional<double> clip;
  /// Whether a GRU's reset gate acts on the state's product, as in PyTorch, and not on the state.
  bool resetsAfter = true;
  /// Whether an LSTM's forget gate is one minus its input gate.
  bool couplesGates = false;
  /// Set by the builder alone: the state's weight and bias also hold the input's, which goes in after h.
  bool joinsInputs = false;
};

/// The rows of a weight or bias with their gates in another order: the result's gate i is `order[i]`.
Value reorderedGates(const Value& rows, const Dims& order);

/// The next state, from `x` of [..., inputs] and a state of [..., size].
Values recurrentStep(const RecurrentCell& cell, const Value& x, const Values& state);

struct RecurrentWalk {
  /// From the last step to the first. The outputs keep the order of the inputs.
  bool backward = false;
  bool wantsOutputs = true;
  /// Bool [time, batch, 1], or empty. Where it is false, a step keeps the state and gives zeros.
  Value lasting{};
  /// Whether such a step gives the output before it, and zeros only at the start.
  bool repeatsOutput = false;
};

/// Walks `x` of [time, batch, inputs] from `initial`, or from zeros if that is empty. Gives the last state
/// and then, if they are wanted, the outputs of [time, batch, size].
Values recurrentSequence(const RecurrentCell& cell, const Value& x, const Values& initial,
                         const RecurrentWalk& walk);

}  // namespace reflexarc
