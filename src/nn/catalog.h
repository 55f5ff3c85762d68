#pragma once

#include "api/nests.h"
#include "nn/network.h"

namespace reflexarc::nn {

/// The built-in layer or network of this class name, from its arguments as docs/networks.md lists them.
NetworkPtr makeNetwork(Context& context, std::string_view kind, const Dynamic& args);

/// Constructors' arguments. Each function throws `structure`, naming the key.
int64_t sizeArgument(const Dynamic& args, const char* key, int64_t fallback = 0);
/// The index of `args[key]` among the space-separated `choices`, of which the first is the default.
size_t choiceArgument(const Dynamic& args, const char* key, std::string_view choices);
Nest<Spec> specArgument(const Dynamic& args, const char* key);

/// Shares a new network. Unlike std::make_shared, it adds no code for each class.
NetworkPtr own(Network* network);

// One for each family; `kind` picks within it.
using Maker = NetworkPtr(Context& context, const char* kind, const Dynamic& args);
Maker makeActivation, makeLinear, makeConv, makePool, makeFlatten, makeLayerNorm, makeBatchNorm,
    makeEmbedding, makeAttention, makeRecurrent, makeSequential, makeBranch, makeWrapped, makeBatched,
    makeBatchSquash, makeEnsemble, makeEncoder, makeActor, makeCritic;

}  // namespace reflexarc::nn
