#pragma once

#include "io/pickle.h"
#include "nn/network.h"

namespace reflexarc::sb3 {

struct LoadOptions {
  /// Images come as [B, C, H, W] instead of [B, H, W, C].
  bool channelsFirst = false;
  /// A pickled VecNormalize, or null.
  const Pickled* normalizer = nullptr;
  std::string normalizerName;
};

/// The policy of an agent, from the `data` and the `policy.pth` of its zip.
nn::NetworkPtr loadAgent(Context& context, std::string_view json, StoredCheckpoint weights,
                         const LoadOptions& options);

}  // namespace reflexarc::sb3
