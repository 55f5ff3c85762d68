#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

#include "core/tensor.h"

namespace reflexarc {

static_assert(std::endian::native == std::endian::little);

inline std::string_view asText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline Bytes asBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

/// From any alignment.
template <class T>
T loadAs(const uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Of at most 8 bytes.
uint64_t littleEndian(Bytes bytes);
void putLittleEndian(std::string& out, uint64_t value, size_t width);

/// Takes `count` bytes off the front; throws `format` if there are fewer.
Bytes takeBytes(Bytes& bytes, uint64_t count);
uint64_t takeLittleEndian(Bytes& bytes, size_t width);
/// Takes `count` bytes off the front, or all if there are fewer.
Bytes takeUpTo(Bytes& bytes, uint64_t count);

/// Moves bytes from `chunk` to `buffer` until that has `size` of them, and says whether it has.
bool gather(std::string& buffer, Bytes& chunk, uint64_t size);

/// One uint8 tensor of all the parts.
Tensor joinBytes(const Vector<Bytes>& parts);

}  // namespace reflexarc
