#pragma once

#include "nn/network.h"

// Without `input`, a container takes what its first member that says so does.
namespace reflexarc::nn {

/// `steps` is a flat list.
NetworkPtr makeSequential(Context& context, const Nest<NetworkPtr>& steps,
                          const std::optional<Nest<Spec>>& input = {});
/// Gives one input to each of `branches`, whose structure its output has.
NetworkPtr makeBranch(Context& context, const Nest<NetworkPtr>& branches,
                      const std::optional<Nest<Spec>>& input = {});
/// A layer as a network of its own, with the layer's variables under the same paths.
NetworkPtr makeWrapped(const NetworkPtr& layer, const std::optional<Nest<Spec>>& input = {});

}  // namespace reflexarc::nn
