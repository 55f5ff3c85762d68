#include "io/crc.h"

#include <cstring>

namespace reflexarc {
namespace {

constexpr size_t kSlices = 16;

/// Slicing by 16: WebAssembly has no carry-less multiply. Filled at first use, which costs no download.
class CrcTables {
 public:
  [[gnu::noinline]] uint32_t update(uint32_t polynomial, std::span<const uint8_t> bytes, uint32_t crc) {
    if (slices_[0][1] == 0) fill(polynomial);
    const uint8_t* next = bytes.data();
    size_t left = bytes.size();
    crc = ~crc;
    for (; left >= kSlices; left -= kSlices, next += kSlices) {
      uint32_t first = 0;
      std::memcpy(&first, next, 4);
      first ^= crc;
      crc = 0;
      for (size_t i = 4; i < kSlices; ++i) crc ^= slices_[kSlices - 1 - i][next[i]];
      for (size_t i = 0; i < 4; ++i) crc ^= slices_[kSlices - 1 - i][first >> (8 * i) & 0xff];
    }
    for (; left > 0; --left) crc = crc >> 8 ^ slices_[0][(crc ^ *next++) & 0xff];
    return ~crc;
  }

 private:
  [[gnu::cold]] void fill(uint32_t polynomial) {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& slice : slices_) {
        for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * polynomial;
        slice[byte] = crc;
      }
    }
  }

  uint32_t slices_[kSlices][256] = {};
};

}  // namespace

uint32_t crc32(std::span<const uint8_t> bytes, uint32_t crc) {
  static CrcTables tables;
  return tables.update(0xedb88320, bytes, crc);
}

uint32_t crc32c(std::span<const uint8_t> bytes, uint32_t crc) {
  static CrcTables tables;
  return tables.update(0x82f63b78, bytes, crc);
}

}  // namespace reflexarc
