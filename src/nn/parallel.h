#pragma once

#include "nn/network.h"

namespace reflexarc::nn {

/// `network` behind one more leading axis, or `network` itself if it has a batch axis.
NetworkPtr batched(const NetworkPtr& network);

/// `n` fresh copies as one batched computation. Its fields `0`, `1`, ... are the members.
NetworkPtr makeParallel(const NetworkPtr& network, int64_t n);

}  // namespace reflexarc::nn
