#include "io/hdf5/filters.h"

#include <memory>

#include "core/error.h"
#include "io/bytes.h"
#include "io/inflate.h"

namespace reflexarc::hdf5 {
namespace {

enum Id : uint16_t { kDeflate = 1, kShuffle = 2, kFletcher = 3, kFirstNamed = 256, kLzf = 32000 };
constexpr size_t kMaxFilters = 32;

uint32_t adler32(Bytes bytes) {
  constexpr uint32_t kModulus = 65521;
  constexpr size_t kRunWithoutOverflow = 5552;
  uint32_t low = 1;
  uint32_t high = 0;
  for (; !bytes.empty(); low %= kModulus, high %= kModulus) {
    for (const uint8_t byte : takeUpTo(bytes, kRunWithoutOverflow)) high += low += byte;
  }
  return high << 16 | low;
}

std::string inflated(Bytes zlib, size_t most) {
  takeBytes(zlib, 2);
  const auto inflater = std::make_unique<Inflater>();
  std::string output;
  for (Bytes piece = inflater->inflate(zlib); !piece.empty(); piece = inflater->inflate(zlib)) {
    output += asText(piece);
    if (output.size() > most) failDamaged("a chunk is too long");
  }
  if (__builtin_bswap32(static_cast<uint32_t>(takeLittleEndian(zlib, kChecksumBytes))) !=
      adler32(asBytes(output))) {
    fail(ErrorCode::Checksum, "a chunk fails its Adler-32 check");
  }
  return output;
}

/// Runs of literals and of earlier output.
std::string expandedLzf(Bytes input, size_t most) {
  std::string output;
  while (!input.empty()) {
    const uint64_t control = takeLittleEndian(input, 1);
    uint64_t length = control >> 5;
    if (length == 0) {
      output += asText(takeBytes(input, control + 1));
      continue;
    }
    if (length == 7) length += takeLittleEndian(input, 1);
    const auto distance = static_cast<size_t>(((control & 31) << 8) + takeLittleEndian(input, 1) + 1);
    if (distance > output.size() || output.size() > most) failDamaged("a chunk is not LZF");
    for (length += 2; length > 0; --length) output += output[output.size() - distance];
  }
  return output;
}

/// The file has the first bytes of all elements, then the second ones, and so on.
std::string unshuffled(const std::string& planes, size_t elementBytes) {
  std::string output = planes;
  const size_t count = planes.size() / elementBytes;
  for (size_t element = 0; element < count; ++element) {
    for (size_t byte = 0; byte < elementBytes; ++byte)
      output[element * elementBytes + byte] = planes[byte * count + element];
  }
  return output;
}

std::string withoutFletcher32(Bytes checked) {
  constexpr uint32_t kModulus = 65535;
  const Bytes data = takeBytes(checked, checked.size() - kChecksumBytes);
  uint32_t low = 0;
  uint32_t high = 0;
  for (size_t at = 0; at < data.size(); at += 2) {
    low = (low + (data[at] << 8 | (at + 1 < data.size() ? data[at + 1] : 0))) % kModulus;
    high = (high + low) % kModulus;
  }
  const uint64_t stored = littleEndian(checked);
  if ((stored & 0xffff) % kModulus != low || (stored >> 16) % kModulus != high) {
    fail(ErrorCode::Checksum, "a chunk fails its Fletcher-32 check");
  }
  return std::string(asText(data));
}

}  // namespace

Filters::Filters(std::optional<Cursor> message) {
  if (!message) return;
  const bool isOld = message->byte() == 1;
  const size_t count = message->byte();
  if (count > kMaxFilters) failDamaged("a dataset has too many filters");
  message->skip(isOld ? 6 : 0);
  while (ids_.size() < count) {
    ids_.push_back(message->number(2));
    const uint64_t nameBytes = isOld || ids_.back() >= kFirstNamed ? message->number(2) : 0;
    const uint64_t settingBytes = 4 * message->skip(2).number(2);
    message->skip(nameBytes + (isOld ? paddedToEight(settingBytes) : settingBytes));
  }
}

std::string Filters::unsupported() const {
  for (const uint64_t id : ids_) {
    if (id != kDeflate && id != kShuffle && id != kFletcher && id != kLzf)
      return format("HDF5 filter {}", id);
  }
  return {};
}

std::string Filters::undo(Bytes stored, uint64_t skipped, size_t size, size_t elementBytes) const {
  std::string data(asText(stored));
  const size_t most = size + kChecksumBytes;
  for (size_t at = ids_.size(); at-- > 0;) {
    if ((skipped >> at & 1) != 0) continue;
    if (ids_[at] == kDeflate) data = inflated(asBytes(data), most);
    if (ids_[at] == kLzf) data = expandedLzf(asBytes(data), most);
    if (ids_[at] == kShuffle) data = unshuffled(data, elementBytes);
    if (ids_[at] == kFletcher) data = withoutFletcher32(asBytes(data));
  }
  if (data.size() != size) failDamaged("a chunk has the wrong size");
  return data;
}

}  // namespace reflexarc::hdf5
