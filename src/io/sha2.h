#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace reflexarc {

/// SHA-256, SHA-384 or SHA-512 over a stream, which Web Crypto cannot hash.
class Sha2 {
 public:
  /// `bits` is 256, 384 or 512.
  explicit Sha2(size_t bits);

  void update(std::span<const uint8_t> bytes);
  /// The raw digest. Ends the hash.
  std::string finish();

 private:
  size_t wordBytes() const { return bits_ == 256 ? 4 : 8; }
  void compress(const uint8_t* block);

  size_t bits_;
  uint64_t length_ = 0;
  uint64_t state_[8] = {};
  uint8_t block_[128] = {};
};

}  // namespace reflexarc
