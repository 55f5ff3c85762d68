#include "io/bytes.h"

#include <algorithm>

#include "core/error.h"

namespace reflexarc {

uint64_t littleEndian(Bytes bytes) {
  uint64_t value = 0;
  for (size_t at = bytes.size(); at-- > 0;) value = value << 8 | bytes[at];
  return value;
}

void putLittleEndian(std::string& out, uint64_t value, size_t width) {
  for (size_t at = 0; at < width; at++, value >>= 8) out += static_cast<char>(value);
}

Bytes takeBytes(Bytes& bytes, uint64_t count) {
  if (count > bytes.size()) {
    fail(ErrorCode::Format, "a field of {} bytes runs past the end of its record", count);
  }
  return takeUpTo(bytes, count);
}

uint64_t takeLittleEndian(Bytes& bytes, size_t width) { return littleEndian(takeBytes(bytes, width)); }

Bytes takeUpTo(Bytes& bytes, uint64_t count) {
  const Bytes front = bytes.first(static_cast<size_t>(std::min<uint64_t>(count, bytes.size())));
  bytes = bytes.subspan(front.size());
  return front;
}

bool gather(std::string& buffer, Bytes& chunk, uint64_t size) {
  if (buffer.size() < size) buffer += asText(takeUpTo(chunk, size - buffer.size()));
  return buffer.size() >= size;
}

Tensor joinBytes(const Vector<Bytes>& parts) {
  int64_t size = 0;
  for (const Bytes part : parts) size += std::ssize(part);
  Tensor joined(Dtype::Uint8, {size});
  uint8_t* next = joined.data();
  for (const Bytes part : parts) next = std::copy(part.begin(), part.end(), next);
  return joined;
}

}  // namespace reflexarc
