#pragma once

#include "api/nn/catalog.h"

namespace reflexarc::nn {

/// The arguments from which the network was, or could be, built; Null for a loaded model.
Dynamic savedArgsOf(const Network& network);

/// A network built from the saved arguments, with `overrides` on top and copies of the networks in them.
/// During the outermost copy each network is built once, so one that was passed twice stays tied.
NetworkPtr copyOf(Network& network, const Dynamic& overrides = {});

}  // namespace reflexarc::nn
