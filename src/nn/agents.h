#pragma once

#include "nn/initializers.h"
#include "nn/network.h"

// The ready networks: an encoder, and heads on top of one.
namespace reflexarc::nn {

struct EncoderOptions {
  /// Builds a stage for this many channels or features, which only the encoder can work out.
  using Stage = std::function<NetworkPtr(int64_t size)>;

  Nest<Spec> input;
  // All but `hidden` may be empty.
  NetworkPtr preprocessor;
  Stage convolutions;
  Stage hidden;
  Stage recurrent;
  /// For the weights of the heads that are put on top.
  VariableMaker makeHeadWeight;
};

/// Preprocessor, convolutions on each image, one vector of all leaves, hidden layers, recurrent layers.
NetworkPtr makeEncoder(Context& context, const EncoderOptions& options);

/// What an actor gives for a continuous action.
enum class ActionForm : uint8_t { Deterministic, Normal, SquashedNormal, Beta };

// Each `encoder` comes from `makeEncoder`.
NetworkPtr makeActor(const NetworkPtr& encoder, const Nest<Spec>& actions, ActionForm form,
                     bool scaleDependsOnState);
NetworkPtr makeCritic(const NetworkPtr& encoder);
NetworkPtr makeValueNetwork(const NetworkPtr& encoder);
NetworkPtr makeQNetwork(const NetworkPtr& encoder, const Spec& action);

}  // namespace reflexarc::nn
