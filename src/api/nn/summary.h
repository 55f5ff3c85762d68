#pragma once

#include "api/dynamic.h"
#include "nn/network.h"

namespace reflexarc::nn {

/// Text for people: inputs, outputs, state, layers or operators, weights, and the multiply-adds of a call.
/// `walk` is the host's, as `objectGraphFrom` takes it.
std::string summaryOf(Network& network, const Dynamic& walk);

}  // namespace reflexarc::nn
