#include "api/nn/copying.h"
#include "api/nn/initializers.h"
#include "api/nn/makers.h"
#include "core/limits.h"
#include "nn/agents.h"
#include "nn/containers.h"
#include "nn/parallel.h"

namespace reflexarc::nn {
namespace {

using Asked = const Request&;

Nest<NetworkPtr> membersOf(Asked asked, const char* key) {
  if (asked[key].isNull()) fail(ErrorCode::Structure, "needs \"{}\"", key);
  return splitNest(asked[key], [](const Dynamic&) { return false; }).transform([&](const Dynamic& step) {
    return asked.step(step);
  });
}

NetworkPtr wrapped(Asked asked) {
  const NetworkPtr layer = asked.step(asked["layer"]);
  if (!asked["stateSpec"].isNull() && !specsFrom(asked["stateSpec"]).leaves.empty()) {
    fail(ErrorCode::Structure, "{} keeps no state, so it takes no stateSpec", layer->name());
  }
  return makeWrapped(layer, asked.input());
}

NetworkPtr batchSquash(Asked asked) {
  const int64_t count = asked["batchDims"].integerOr(2);
  if (count < 0) fail(ErrorCode::Structure, "batchDims: expected 0 or more, got {}", count);
  if (count > static_cast<int64_t>(kMaxRank)) fail(ErrorCode::Limit, "batchDims is past the limit on rank");
  return makeBatchSquash(networkFrom(asked["network"]), static_cast<size_t>(count));
}

NetworkPtr ensemble(Asked asked, bool isNaive) {
  constexpr int64_t kMaxMembers = 65536;
  const int64_t count = asked.size("n");
  if (count > kMaxMembers) fail(ErrorCode::Limit, "n is past the limit of {}", kMaxMembers);
  const NetworkPtr original = networkFrom(asked["network"]);
  original->inputSpec();
  Vector<NetworkPtr> members(count);
  for (NetworkPtr& member : members) member = copyOf(*original);
  return makeEnsemble(members, isNaive);
}

/// A layer that starts as the network's own arguments say.
NetworkPtr layerOf(Asked asked, const char* kind, Dynamic args) {
  for (const char* key : {"initializer", "biasInitializer"}) {
    if (!asked[key].isNull()) args.set(key, asked[key]);
  }
  return makeNetwork(asked.context, kind, args);
}

/// A chain of layers of one kind, each followed by the activation. Each takes, under `inKey`, the size that
/// the one before it has under `outKey`.
NetworkPtr chainOf(Asked asked, const char* kind, const Dynamic::List& layers, const char* inKey,
                   const char* outKey, Dynamic size) {
  Dynamic::List steps;
  for (Dynamic layer : layers) {
    layer.set(inKey, size);
    size = layer[outKey];
    steps.emplace_back(layerOf(asked, kind, layer));
    steps.push_back(asked["activation"].isNull() ? "relu" : asked["activation"]);
  }
  return makeNetwork(asked.context, "Sequential", Dynamic::map({{"steps", steps}}));
}

NetworkPtr hiddenLayers(Asked asked, int64_t width) {
  Dynamic::List layers;
  for (const int64_t size : asked["hiddenSizes"].isNull() ? Dims() : asked["hiddenSizes"].asDims()) {
    layers.push_back(Dynamic::map({{"outFeatures", size}}));
  }
  return chainOf(asked, "Linear", layers, "inFeatures", "outFeatures", width);
}

NetworkPtr convolutions(Asked asked, int64_t channels) {
  const Dynamic layers = asked["conv"];
  for (const Dynamic& layer : layers.asList()) layer.allowOnly("outChannels kernelSize stride padding");
  return chainOf(asked, "Conv2d", layers.asList(), "inChannels", "outChannels", channels);
}

NetworkPtr recurrentLayers(Asked asked, int64_t width) {
  const Dynamic rnn = asked["rnn"];
  const Dynamic options = rnn.is(Dynamic::Kind::String) ? Dynamic::map({{"type", rnn}}) : rnn;
  options.allowOnly("type hiddenSize numLayers");
  return layerOf(asked, choiceOption(options, "type", "lstm gru") == 0 ? "LSTM" : "GRU",
                 Dynamic::map({{"inputSize", width},
                               {"hiddenSize", sizeOption(options, "hiddenSize", 100)},
                               {"numLayers", options["numLayers"]}}));
}

NetworkPtr encoder(Asked asked) {
  const auto stage = [&asked](NetworkPtr (*make)(Asked, int64_t)) -> EncoderOptions::Stage {
    return [&asked, make](int64_t size) { return make(asked, size); };
  };
  EncoderOptions options;
  options.input = specOption(asked.args, "inputSpec");
  if (!asked["preprocessor"].isNull()) options.preprocessor = asked.step(asked["preprocessor"]);
  if (!asked["conv"].isNull() && !asked["conv"].asList().empty()) options.convolutions = stage(convolutions);
  options.hidden = stage(hiddenLayers);
  options.makeHeadWeight = variableMakerFrom(asked["headInitializer"]);
  if (!asked["rnn"].isNull()) options.recurrent = stage(recurrentLayers);
  return makeEncoder(asked.context, options);
}

/// The encoder of a network with a head.
NetworkPtr encoderOf(Asked asked, const Dynamic& inputSpec) {
  Dynamic args = Dynamic::map({{"inputSpec", inputSpec}});
  for (const char* key : {"preprocessor", "conv", "hiddenSizes", "activation", "rnn", "initializer",
                          "biasInitializer", "headInitializer"})
    args.set(key, asked[key]);
  return makeNetwork(asked.context, "Encoder", args);
}

NetworkPtr encoderOf(Asked asked) { return encoderOf(asked, asked["inputSpec"]); }

NetworkPtr actor(Asked asked, ActionForm form) {
  const NetworkPtr features = encoderOf(asked);
  return makeActor(features, specOption(asked.args, "actionSpec"), form,
                   asked.flag("stateDependentScale", false));
}

NetworkPtr actorDistribution(Asked asked) {
  return actor(asked, choiceOption(asked.args, "distribution", "normal squashedNormal beta",
                                   {ActionForm::Normal, ActionForm::SquashedNormal, ActionForm::Beta}));
}

NetworkPtr critic(Asked asked) {
  if (asked["actionSpec"].isNull() || asked["inputSpec"].isNull()) return makeCritic(encoderOf(asked));
  return makeCritic(encoderOf(asked, Dynamic::list({asked["inputSpec"], asked["actionSpec"]})));
}

#define REFLEXARC_ENCODER_KEYS \
  "inputSpec preprocessor conv hiddenSizes activation rnn initializer biasInitializer headInitializer"

constexpr Listing kListings[] = {
    {"Sequential", "steps inputSpec",
     [](Asked a) { return makeSequential(a.context, membersOf(a, "steps"), a.input()); }},
    {"Branch", "branches inputSpec",
     [](Asked a) { return makeBranch(a.context, membersOf(a, "branches"), a.input()); }},
    {"Wrapped", "layer inputSpec stateSpec", wrapped},
    {"Batched", "network", [](Asked a) { return makeBatched(networkFrom(a["network"])); }},
    {"BatchSquash", "network batchDims", batchSquash},
    {"Parallel", "network n", [](Asked a) { return ensemble(a, false); }},
    {"NaiveParallel", "network n", [](Asked a) { return ensemble(a, true); }},
    {"Encoder", REFLEXARC_ENCODER_KEYS, encoder},
    {"Actor", "actionSpec " REFLEXARC_ENCODER_KEYS,
     [](Asked a) { return actor(a, ActionForm::Deterministic); }},
    {"ActorDistribution", "actionSpec distribution stateDependentScale " REFLEXARC_ENCODER_KEYS,
     actorDistribution},
    {"Critic", "actionSpec " REFLEXARC_ENCODER_KEYS, critic},
    {"Value", REFLEXARC_ENCODER_KEYS, [](Asked a) { return makeValueNetwork(encoderOf(a)); }},
    {"Q", "actionSpec " REFLEXARC_ENCODER_KEYS,
     [](Asked a) { return makeQNetwork(encoderOf(a), specOption(a.args, "actionSpec").leaf()); }},
};

#undef REFLEXARC_ENCODER_KEYS

}  // namespace

std::span<const Listing> networkListings() { return kListings; }

}  // namespace reflexarc::nn
