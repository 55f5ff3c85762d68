#pragma once

#include <cstddef>
#include <cstdint>

namespace reflexarc {

inline constexpr size_t kMaxRank = 8;
inline constexpr size_t kMaxNesting = 64;
inline constexpr int64_t kMaxLoopTrips = 1'000'000;
inline constexpr int64_t kDefaultMaxFileBytes = int64_t{1} << 30;
/// Keeps every byte offset inside a signed 32-bit integer, natively as in wasm.
inline constexpr int64_t kMaxTensorBytes = (int64_t{1} << 31) - 4096;

}  // namespace reflexarc
