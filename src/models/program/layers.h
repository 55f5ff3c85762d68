#pragma once

#include "models/program/builder.h"

// What several formats have in common, written once in the neutral model's operators.
namespace reflexarc::models {

struct ActivationSpec {
  enum class Kind : uint8_t {
    Identity,
    Relu,
    Relu6,
    /// alpha is the slope below zero.
    LeakyRelu,
    /// alpha is the threshold.
    ThresholdedRelu,
    Elu,
    Celu,
    Selu,
    Gelu,
    GeluTanh,
    Silu,
    Mish,
    Sigmoid,
    LogSigmoid,
    /// clip(alpha x + 0.5, 0, 1).
    HardSigmoid,
    HardSwish,
    Tanh,
    /// clip(x, -1, 1).
    HardTanh,
    Softplus,
    Softsign,
    Exp,
    /// These two are over the last axis.
    Softmax,
    LogSoftmax,
  };

  Kind kind = Kind::Identity;
  /// Formats differ in their defaults, so a kind that has an alpha must be given it; Elu and Celu take 1.
  double alpha = 1;
};

enum class Spelling : uint8_t { SnakeCase, Any };

/// By a name such as `leaky_relu` or, in any spelling, `LeakyReLU`. Its alpha is PyTorch's default.
std::optional<ActivationSpec> activationNamed(std::string_view name, Spelling spelling);
/// Whether `recur` takes it.
bool isForCells(const ActivationSpec& activation);

Ref activate(ModelBuilder& builder, const ActivationSpec& activation, Ref x);

/// One direction of one recurrent layer over a whole sequence.
struct RecurrentSpec {
  enum class Cell : uint8_t { Simple, Gru, Lstm };

  Cell cell = Cell::Lstm;
  /// The order of the gates in the weights. LSTM: of `i`, `f`, `c`, `o`, as `ifco` in PyTorch and Keras.
  /// GRU: of `r`, `z`, `h`, as `rzh` in PyTorch and `zrh` in Keras. Empty for a simple cell.
  std::string_view gateOrder;
  /// [gates * size, inputs] and [gates * size, size].
  Ref inputWeight;
  Ref stateWeight;
  /// Each is [gates * size], or left out.
  Ref inputBias;
  Ref stateBias;
  /// LSTM only: [3 * size] in the order i, o, f, or left out.
  Ref peepholes;
  ActivationSpec activation{ActivationSpec::Kind::Tanh};
  ActivationSpec gateActivation{ActivationSpec::Kind::Sigmoid};
  /// GRU only: whether the reset gate multiplies the state's product, as in PyTorch, or the state.
  bool resetsAfter = true;
  /// Runs from the last step to the first. The output sequence keeps the input's order.
  bool isReversed = false;
  /// Whether sequences and the mask are [batch, time, ...], and not [time, batch, ...].
  bool isBatchFirst = false;
  /// Bool, false for a step that leaves the state as it is; or left out.
  Ref mask;
  /// Whether such a step repeats the output before it (zeros at the start), and does not give zeros.
  bool repeatsMaskedOutput = false;
};

struct RecurrentResult {
  Ref sequence;
  /// [batch, size]; `c` is for an LSTM.
  Ref h;
  Ref c;
};

/// `h` and `c` are [batch, size], or left out for zeros.
RecurrentResult recur(ModelBuilder& builder, const RecurrentSpec& layer, Ref sequence, Ref h = {},
                      Ref c = {});

// Short forms of operators whose constant arguments are inputs.

Ref reshape(ModelBuilder& builder, Ref x, const Dims& shape);
Ref unsqueeze(ModelBuilder& builder, Ref x, const Dims& axes);
Ref squeeze(ModelBuilder& builder, Ref x, const Dims& axes);
Ref permute(ModelBuilder& builder, Ref x, const Dims& order);
// For lists in braces, which then cost the caller no vector.
Ref reshape(ModelBuilder& builder, Ref x, std::initializer_list<int64_t> shape);
Ref unsqueeze(ModelBuilder& builder, Ref x, std::initializer_list<int64_t> axes);
Ref cast(ModelBuilder& builder, Ref x, Dtype dtype);
Ref slice(ModelBuilder& builder, Ref x, int64_t axis, int64_t begin, int64_t end = INT64_MAX,
          int64_t step = 1);
/// Item `index` of an axis, which goes.
Ref select(ModelBuilder& builder, Ref x, int64_t axis, int64_t index);
/// The size of an axis, as an int64 scalar.
Ref sizeOf(ModelBuilder& builder, Ref x, int64_t axis);
Ref clip(ModelBuilder& builder, Ref x, double low, double high);

}  // namespace reflexarc::models
