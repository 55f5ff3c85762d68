#pragma once

#include "nn/network.h"

namespace reflexarc::nn {

/// The multiply-adds of the products and convolutions in one step, with 1 for each unknown size. A `cond`
/// counts its dearer branch. Nothing if the network does not take such inputs, or a loop's length is open.
std::optional<int64_t> multiplyAddsOf(Network& network);

}  // namespace reflexarc::nn
