#pragma once

#include "checkpoint/formats/collector.h"

namespace reflexarc::keras {

/// What `flax.serialization.to_bytes` writes: MessagePack maps with NumPy arrays as their leaves.
std::unique_ptr<Reader> makeFlaxReader(Collector& collector);

}  // namespace reflexarc::keras
