#pragma once

#include "nn/network.h"

namespace reflexarc::nn {

/// `network` behind one more leading axis, or `network` itself if it has a batch axis.
NetworkPtr batched(const NetworkPtr& network);

/// `network` behind one more leading axis.
NetworkPtr makeBatched(const NetworkPtr& network);

/// `network` on this many leading batch axes.
NetworkPtr makeBatchSquash(const NetworkPtr& network, size_t batchAxes);

/// Copies of one network, which become its fields `0`, `1`, ... They run as one batched computation or, if
/// `isNaive`, one after the other.
NetworkPtr makeEnsemble(const Vector<NetworkPtr>& members, bool isNaive = false);

}  // namespace reflexarc::nn
