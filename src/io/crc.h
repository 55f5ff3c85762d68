#pragma once

#include <cstdint>
#include <span>

// Each continues `crc`, which is zero at the start.
namespace reflexarc {

/// The CRC-32 of zip and gzip.
uint32_t crc32(std::span<const uint8_t> bytes, uint32_t crc = 0);
/// Castagnoli's CRC, which TensorFlow uses.
uint32_t crc32c(std::span<const uint8_t> bytes, uint32_t crc = 0);

}  // namespace reflexarc
