#include "io/hdf5/image.h"

#include "core/error.h"
#include "io/bytes.h"

namespace reflexarc::hdf5 {
namespace {

constexpr std::string_view kSignature = "\x89HDF\r\n\x1a\n";
/// No file with a root group is shorter.
constexpr size_t kSmallestFile = 100;
constexpr uint64_t kStepsPerByte = 16;
constexpr uint64_t kFreeSteps = 1 << 20;

}  // namespace

void failDamaged(std::string_view what) { fail(ErrorCode::Format, "the HDF5 file is damaged: {}", what); }

Image::Image(Bytes bytes) : bytes_(bytes), budget_(kFreeSteps + kStepsPerByte * bytes.size()) {
  const std::string_view start = asText(bytes).substr(0, kSignature.size());
  if (!kSignature.starts_with(start)) {
    fail(ErrorCode::Format,
         start.starts_with("\x89HDF")
             ? "the HDF5 file is damaged: it was copied as text, which changed its line ends"
             : "not an HDF5 file");
  }
  if (bytes.size() < kSmallestFile)
    fail(ErrorCode::Truncated, "the file is cut short: it ends in its header");
  Cursor superblock = at(kSignature.size());
  const uint8_t version = superblock.byte();
  if (version > 3) fail(ErrorCode::Unsupported, "HDF5 superblock version {} is not supported", version);
  const bool isOld = version < 2;
  addressBytes = superblock.skip(isOld ? 4 : 0).byte();
  lengthBytes = superblock.byte();
  if (addressBytes < 2 || addressBytes > 8 || lengthBytes < 2 || lengthBytes > 8)
    failDamaged("its field sizes are wrong");
  superblock.skip(isOld ? 9 + 4 * version : 1).skip(2 * addressBytes);
  const Address end = superblock.address();
  if (end > bytes.size()) {
    fail(ErrorCode::Truncated, "the file is cut short: it has {} of its {} bytes", bytes.size(), end);
  }
  root = superblock.skip(isOld ? addressBytes + lengthBytes : 0).address();
}

Cursor Image::at(Address address) {
  spend(1);
  if (address > bytes_.size()) failDamaged("an address lies outside it");
  return over(bytes_.subspan(static_cast<size_t>(address)));
}

Cursor Image::at(Address address, std::string_view signature) {
  Cursor cursor = at(address);
  if (!asText(cursor.rest()).starts_with(signature))
    failDamaged(format("expected {} at byte {}", signature, address));
  return cursor.skip(signature.size());
}

Cursor Image::over(Bytes bytes) { return {*this, bytes}; }

void Image::spend(uint64_t steps) {
  if (steps > budget_) fail(ErrorCode::Limit, "the HDF5 file describes far more than its size can hold");
  budget_ -= steps;
}

uint64_t Cursor::number(size_t width) { return littleEndian(bytes(width)); }

uint64_t Cursor::numberOrUndefined(size_t width) {
  const uint64_t value = number(width);
  return value == kUndefined >> (64 - 8 * width) ? kUndefined : value;
}

Bytes Cursor::bytes(uint64_t count) { return takeBytes(rest_, count); }

Cursor& Cursor::skip(uint64_t count) {
  bytes(count);
  return *this;
}

std::string_view Cursor::text() const {
  const std::string_view all = asText(rest_);
  const std::string_view text = all.substr(0, all.find('\0'));
  image_->spend(text.size());
  return text;
}

}  // namespace reflexarc::hdf5
