#pragma once

#include <cstdint>

namespace reflexarc {

/// SplitMix64's finaliser: a bijection in which every input bit reaches every output bit.
constexpr uint64_t mixBits(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31);
}

/// A new key, or hash, from an old one and a number.
constexpr uint64_t mixInto(uint64_t key, uint64_t salt) {
  return mixBits(mixBits(key) + (salt + 1) * 0x9e3779b97f4a7c15ULL);
}

/// A seeded stream that gives the same numbers on every platform, which <random> does not promise.
class Random {
 public:
  explicit Random(uint64_t seed) : key_(seed) {}

  uint64_t bits() { return mixInto(key_, drawn_++); }
  /// In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  double normal();

 private:
  uint64_t key_;
  uint64_t drawn_ = 0;
};

}  // namespace reflexarc
