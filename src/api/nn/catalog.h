#pragma once

#include "api/dynamic.h"
#include "nn/network.h"

namespace reflexarc::nn {

struct Recipe {
  Dynamic args;
};

/// The built-in layer or network of this class name, from its arguments as docs/networks.md lists them.
NetworkPtr makeNetwork(Context& context, std::string_view kind, const Dynamic& args);

/// Throws `structure` for anything but a network.
NetworkPtr networkFrom(const Dynamic& value);

/// The callable of a network. Options: `state`, `pick`, `action`, and those of any callable.
CallableDefinition callableDefinitionOf(Network& network, const Dynamic& options);

}  // namespace reflexarc::nn
