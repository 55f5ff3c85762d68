#pragma once

#include "graph/activations.h"
#include "graph/recurrent.h"
#include "graph/window.h"
#include "nn/initializers.h"
#include "nn/network.h"

// The built-in layers. docs/networks.md says what their options mean. Each `kind` must outlive its layer.
namespace reflexarc::nn {

struct LayerOptions {
  /// Whether variables have Keras's names and layouts, and not PyTorch's.
  bool isKeras = false;
  Dtype dtype = Dtype::Float32;
  std::optional<Nest<Spec>> input{};
  /// Runs on the result of a linear layer or a convolution.
  NetworkPtr activation{};
  /// Each may be empty, for the layer's own choice.
  VariableMaker makeWeight{};
  VariableMaker makeBias{};
};

NetworkPtr makeActivation(Context& context, const LayerOptions& layer, const Activation& function);
NetworkPtr makeFlatten(Context& context, const LayerOptions& layer);
/// Drops while the scalar `isTraining` is true. That is only read, so it is no part of the layer's
/// checkpoint.
NetworkPtr makeDropout(Context& context, const LayerOptions& layer, double rate,
                       const VariablePtr& isTraining);
NetworkPtr makeLinear(Context& context, const LayerOptions& layer, int64_t in, int64_t out,
                      bool hasBias = true);
NetworkPtr makeEmbedding(Context& context, const LayerOptions& layer, int64_t count, int64_t size);

struct WindowOptions {
  /// `Same` keeps the size, over the stride. `Causal` puts all of that padding in front.
  enum class Padding : uint8_t { AsGiven, Same, Causal };

  /// Completed, so its lists give the count of spatial axes.
  Window window;
  Padding padding = Padding::AsGiven;
  bool channelsFirst = true;
};

struct ConvOptions : WindowOptions {
  int64_t in = 0;
  int64_t out = 0;
  int64_t groups = 1;
  bool hasBias = true;
};

struct PoolOptions : WindowOptions {
  bool isMax = true;
  bool countsPadding = true;
};

NetworkPtr makeConv(Context& context, const char* kind, const LayerOptions& layer,
                    const ConvOptions& options);
NetworkPtr makePool(Context& context, const char* kind, const LayerOptions& layer,
                    const PoolOptions& options);

struct NormOptions {
  double epsilon = 1e-5;
  bool hasWeight = true;
  /// Only with a weight.
  bool hasBias = true;
};

NetworkPtr makeLayerNorm(Context& context, const LayerOptions& layer, const Shape& shape,
                         const NormOptions& options);
NetworkPtr makeBatchNorm(Context& context, const LayerOptions& layer, int64_t features, bool channelsFirst,
                         const NormOptions& options);

struct AttentionLayerOptions {
  int64_t heads = 1;
  /// The features of the query and the result, of the key, and of the value.
  int64_t embed = 0;
  int64_t keyFeatures = 0;
  int64_t valueFeatures = 0;
  /// Each head's sizes.
  int64_t keySize = 0;
  int64_t valueSize = 0;
  bool hasBias = true;
  bool isCausal = false;
};

NetworkPtr makeAttention(Context& context, const LayerOptions& layer, const AttentionLayerOptions& options);

struct RecurrentOptions {
  CellKind kind = CellKind::Lstm;
  int64_t in = 0;
  int64_t hidden = 0;
  int64_t layers = 1;
  bool hasBias = true;
  bool resetsAfter = true;
  /// Whether it takes [batch, time, in], and not one step.
  bool takesSequences = false;
  // These three are for sequences.
  bool isBidirectional = false;
  bool returnsSequences = true;
  bool isStateful = true;
};

NetworkPtr makeRecurrent(Context& context, const LayerOptions& layer, const RecurrentOptions& options);

}  // namespace reflexarc::nn
