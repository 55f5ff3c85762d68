#include "nn/catalog.h"

namespace reflexarc::nn {
namespace {

struct Listing {
  const char* kind;
  Maker* make;
};

constexpr Listing kCatalog[] = {
    {"Activation", makeActivation},
    {"Linear", makeLinear},
    {"Conv1d", makeConv},
    {"Conv2d", makeConv},
    {"MaxPool1d", makePool},
    {"MaxPool2d", makePool},
    {"AvgPool1d", makePool},
    {"AvgPool2d", makePool},
    {"Flatten", makeFlatten},
    {"LayerNorm", makeLayerNorm},
    {"BatchNorm", makeBatchNorm},
    {"Embedding", makeEmbedding},
    {"MultiheadAttention", makeAttention},
    {"GRU", makeRecurrent},
    {"LSTM", makeRecurrent},
    {"Sequential", makeSequential},
    {"Branch", makeBranch},
    {"Wrapped", makeWrapped},
    {"Batched", makeBatched},
    {"BatchSquash", makeBatchSquash},
    {"Parallel", makeEnsemble},
    {"NaiveParallel", makeEnsemble},
    {"Encoder", makeEncoder},
    {"Actor", makeActor},
    {"ActorDistribution", makeActor},
    {"Critic", makeCritic},
    {"Value", makeCritic},
    {"Q", makeCritic},
};

}  // namespace

NetworkPtr makeNetwork(Context& context, std::string_view kind, const Dynamic& args) {
  for (const Listing& listing : kCatalog) {
    if (kind != listing.kind) continue;
    try {
      return listing.make(context, listing.kind, args);
    } catch (const Error& error) {
      throw error.within(kind);
    }
  }
  fail(ErrorCode::Unsupported, "there is no built-in network \"{}\"", kind);
}

NetworkPtr own(Network* network) { return NetworkPtr(network); }

int64_t sizeArgument(const Dynamic& args, const char* key, int64_t fallback) {
  const int64_t size = args[key].integerOr(fallback);
  if (size < 1) {
    fail(ErrorCode::Structure, "{}: expected an integer of at least 1, got {}", key,
         args[key].isNull() ? "nothing" : format("{}", size));
  }
  if (size > INT32_MAX) fail(ErrorCode::Limit, "{}: {} is too large", key, size);
  return size;
}

size_t choiceArgument(const Dynamic& args, const char* key, std::string_view choices) {
  if (args[key].isNull()) return 0;
  const std::string chosen = args[key].asString();
  std::vector<std::string> names(1);
  for (const char letter : choices) {
    if (letter == ' ') {
      names.emplace_back();
    } else {
      names.back() += letter;
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == chosen) return i;
  }
  fail(ErrorCode::Structure, "{}: expected one of {}, got \"{}\"", key, join(names), chosen);
}

Nest<Spec> specArgument(const Dynamic& args, const char* key) {
  if (args[key].isNull()) fail(ErrorCode::Structure, "{}: expected a nest of specs, got nothing", key);
  return specsFrom(args[key]);
}

}  // namespace reflexarc::nn
