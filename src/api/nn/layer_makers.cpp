#include "api/nn/initializers.h"
#include "api/nn/makers.h"
#include "nn/layers.h"

namespace reflexarc::nn {
namespace {

using Asked = const Request&;

bool isKeras(Asked asked) { return choiceOption(asked.args, "layout", "torch keras", {false, true}); }

LayerOptions layerOf(Asked asked) {
  LayerOptions layer{isKeras(asked),
                     choiceOption(asked.args, "dtype", "float32 float64", {Dtype::Float32, Dtype::Float64}),
                     asked.input()};
  layer.makeWeight = variableMakerFrom(asked["initializer"]);
  layer.makeBias = variableMakerFrom(asked["biasInitializer"]);
  const Dynamic activation = asked["activation"];
  if (activation.is(Dynamic::Kind::String)) {
    layer.activation = makeNetwork(asked.context, "Activation",
                                   Dynamic::map({{"function", activation}, {"layout", asked["layout"]}}));
  } else if (!activation.isNull()) {
    layer.activation = networkFrom(activation);
  }
  return layer;
}

NetworkPtr activation(Asked asked) {
  Vector<std::string> names;
  for (const Activation& known : activations()) {
    if (!known.isForFiles) names.emplace_back(known.name);
  }
  Activation function = *findActivation(names[choiceOption(asked.args, "function", join(names, " "))]);
  constexpr double kKerasSlope = 0.2;
  if (isKeras(asked) && function.is("leakyRelu")) function.alpha = kKerasSlope;
  return makeActivation(asked.context, layerOf(asked), function);
}

WindowOptions windowOf(Asked asked, size_t rank, bool isPool) {
  using Padding = WindowOptions::Padding;
  const auto sizes = [&](const char* key) { return asked[key].isNull() ? Dims() : asked[key].asDims(); };
  WindowOptions options;
  Window window{asked["kernelSize"].asDims(), sizes("stride"), sizes("dilation")};
  if (isPool && asked["stride"].isNull()) window.stride = window.size;
  if (asked["padding"].is(Dynamic::Kind::String)) {
    options.padding =
        choiceOption(asked.args, "padding", rank == 1 && !isPool ? "valid same causal" : "valid same",
                     {Padding::AsGiven, Padding::Same, Padding::Causal});
  } else {
    window.padBefore = window.padAfter = sizes("padding");
  }
  options.window = window.completed(rank);
  options.channelsFirst = asked.flag("channelsFirst", !isKeras(asked));
  return options;
}

NetworkPtr convolution(Asked asked, size_t rank) {
  return makeConv(asked.context, asked.kind, layerOf(asked),
                  {windowOf(asked, rank, false), asked.size("inChannels"), asked.size("outChannels"),
                   asked.size("groups", 1), asked.flag("bias", true)});
}

NetworkPtr pool(Asked asked, size_t rank, bool isMax) {
  return makePool(asked.context, asked.kind, layerOf(asked),
                  {windowOf(asked, rank, true), isMax, asked.flag("countIncludePad", !isKeras(asked))});
}

NormOptions normOf(Asked asked, const char* affineKey) {
  return {asked["eps"].numberOr(isKeras(asked) ? 1e-3 : 1e-5), asked.flag(affineKey, true),
          asked.flag("bias", true)};
}

NetworkPtr attention(Asked asked) {
  AttentionLayerOptions options{asked.size("numHeads"), asked.size("embedDim")};
  if (!isKeras(asked) && !(asked["keyDim"].isNull() && asked["valueDim"].isNull())) {
    fail(ErrorCode::Structure, "keyDim and valueDim need layout \"keras\"");
  }
  if (asked["keyDim"].isNull() && options.embed % options.heads != 0) {
    fail(ErrorCode::Shape, "{} heads do not divide an embedDim of {}", options.heads, options.embed);
  }
  options.keyFeatures = asked.size("kdim", options.embed);
  options.valueFeatures = asked.size("vdim", options.embed);
  options.keySize = asked.size("keyDim", options.embed / options.heads);
  options.valueSize = asked.size("valueDim", options.keySize);
  options.hasBias = asked.flag("bias", true);
  options.isCausal = asked.flag("causal", false);
  return makeAttention(asked.context, layerOf(asked), options);
}

NetworkPtr recurrent(Asked asked, CellKind kind) {
  RecurrentOptions options{kind,
                           asked.size("inputSize"),
                           asked.size("hiddenSize"),
                           asked.size("numLayers", 1),
                           asked.flag("bias", true),
                           asked.flag("resetAfter", true)};
  options.isBidirectional = asked.flag("bidirectional", false);
  options.takesSequences = asked.flag("sequence", options.isBidirectional);
  options.returnsSequences = asked.flag("returnSequences", true);
  options.isStateful = asked.flag("stateful", !options.takesSequences);
  if (!options.takesSequences &&
      (options.isBidirectional || !options.returnsSequences || !options.isStateful)) {
    fail(ErrorCode::Structure, "bidirectional, returnSequences and stateful need sequence: true");
  }
  return makeRecurrent(asked.context, layerOf(asked), options);
}

NetworkPtr dropout(Asked asked) {
  const Dynamic training = asked["training"];
  const bool isFixed = !training.is(Dynamic::Kind::Object);
  const double rate = isFixed && !training.boolOr(true) ? 0 : asked["p"].numberOr(0.5);
  return makeDropout(asked.context, layerOf(asked), rate, isFixed ? nullptr : training.as<Variable>());
}

#define REFLEXARC_WEIGHT_KEYS " bias initializer biasInitializer"

constexpr const char* kConvKeys =
    "inChannels outChannels kernelSize stride padding dilation groups activation "
    "channelsFirst" REFLEXARC_WEIGHT_KEYS;
constexpr const char* kMaxPoolKeys = "kernelSize stride padding dilation channelsFirst";
constexpr const char* kAvgPoolKeys = "kernelSize stride padding countIncludePad channelsFirst";

constexpr Listing kListings[] = {
    {"Activation", "function", activation},
    {"Flatten", "", [](Asked a) { return makeFlatten(a.context, layerOf(a)); }},
    {"Dropout", "p training", dropout},
    {"Linear", "inFeatures outFeatures activation" REFLEXARC_WEIGHT_KEYS,
     [](Asked a) {
       return makeLinear(a.context, layerOf(a), a.size("inFeatures"), a.size("outFeatures"),
                         a.flag("bias", true));
     }},
    {"Conv1d", kConvKeys, [](Asked a) { return convolution(a, 1); }},
    {"Conv2d", kConvKeys, [](Asked a) { return convolution(a, 2); }},
    {"MaxPool1d", kMaxPoolKeys, [](Asked a) { return pool(a, 1, true); }},
    {"MaxPool2d", kMaxPoolKeys, [](Asked a) { return pool(a, 2, true); }},
    {"AvgPool1d", kAvgPoolKeys, [](Asked a) { return pool(a, 1, false); }},
    {"AvgPool2d", kAvgPoolKeys, [](Asked a) { return pool(a, 2, false); }},
    {"LayerNorm", "normalizedShape eps elementwiseAffine bias",
     [](Asked a) {
       return makeLayerNorm(a.context, layerOf(a), a["normalizedShape"].asDims(),
                            normOf(a, "elementwiseAffine"));
     }},
    {"BatchNorm", "numFeatures eps affine channelsFirst",
     [](Asked a) {
       return makeBatchNorm(a.context, layerOf(a), a.size("numFeatures"),
                            a.flag("channelsFirst", !isKeras(a)), normOf(a, "affine"));
     }},
    {"Embedding", "numEmbeddings embeddingDim initializer",
     [](Asked a) {
       return makeEmbedding(a.context, layerOf(a), a.size("numEmbeddings"), a.size("embeddingDim"));
     }},
    {"MultiheadAttention", "embedDim numHeads kdim vdim keyDim valueDim causal" REFLEXARC_WEIGHT_KEYS,
     attention},
    {"GRU",
     "inputSize hiddenSize numLayers sequence bidirectional returnSequences stateful "
     "resetAfter" REFLEXARC_WEIGHT_KEYS,
     [](Asked a) { return recurrent(a, CellKind::Gru); }},
    {"LSTM",
     "inputSize hiddenSize numLayers sequence bidirectional returnSequences stateful" REFLEXARC_WEIGHT_KEYS,
     [](Asked a) { return recurrent(a, CellKind::Lstm); }},
};

#undef REFLEXARC_WEIGHT_KEYS

}  // namespace

std::span<const Listing> layerListings() { return kListings; }

}  // namespace reflexarc::nn
