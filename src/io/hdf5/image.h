#pragma once

#include <string_view>

#include "core/tensor.h"

// The bytes of an HDF5 file, read as its format specification (version 4) lays them out.
namespace reflexarc::hdf5 {

using Address = uint64_t;
/// An address that points nowhere, or a size without a limit.
inline constexpr uint64_t kUndefined = UINT64_MAX;
inline constexpr size_t kChecksumBytes = 4;

class Cursor;

/// A whole file. Its structures point at each other, so a bad file can hold cycles and repeats: all that is
/// visited counts against a budget in proportion to the file's size.
class Image {
 public:
  /// Reads the superblock. `bytes` must outlive this.
  explicit Image(Bytes bytes);

  /// From there to the end of the file.
  Cursor at(Address address);
  /// Just behind the four letters that must stand there.
  Cursor at(Address address, std::string_view signature);
  Cursor over(Bytes bytes);
  void spend(uint64_t steps);

  Address root = 0;
  size_t addressBytes = 8;
  size_t lengthBytes = 8;

 private:
  Bytes bytes_;
  uint64_t budget_;
};

/// Takes fields off the front of some bytes; throws `format` past their end.
class Cursor {
 public:
  Cursor(Image& image, Bytes bytes) : image_(&image), rest_(bytes) {}

  uint64_t number(size_t width);
  uint8_t byte() { return static_cast<uint8_t>(number(1)); }
  Address address() { return numberOrUndefined(image_->addressBytes); }
  uint64_t length() { return numberOrUndefined(image_->lengthBytes); }
  Bytes bytes(uint64_t count);
  Cursor part(uint64_t count) { return {*image_, bytes(count)}; }
  Cursor& skip(uint64_t count);
  /// Up to the first zero, or the end.
  std::string_view text() const;

  Bytes rest() const { return rest_; }
  Image& image() const { return *image_; }

 private:
  uint64_t numberOrUndefined(size_t width);

  Image* image_;
  Bytes rest_;
};

[[noreturn]] void failDamaged(std::string_view what);

inline uint64_t paddedToEight(uint64_t size) { return (size + 7) / 8 * 8; }

}  // namespace reflexarc::hdf5
