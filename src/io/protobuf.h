#pragma once

#include <string>
#include <string_view>

#include "core/tensor.h"

namespace reflexarc {

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };

/// The first byte of a field whose number is below 16.
constexpr uint8_t tagOf(int number, WireType type) {
  return static_cast<uint8_t>(number << 3 | static_cast<int>(type));
}

/// Walks the fields of one protobuf message that is wholly in memory. Anything malformed throws `format`.
///
///     for (ProtoReader field(bytes); field.next();) {
///       if (field.number() == 1) name = field.text();
///     }
class ProtoReader {
 public:
  explicit ProtoReader(Bytes message) : rest_(message) {}

  /// Moves to the next field; false at the end.
  bool next();
  uint32_t number() const { return number_; }
  WireType wireType() const { return wireType_; }

  // Each throws for another wire type.
  /// A varint or fixed-width integer.
  int64_t integer() const;
  /// A float or double.
  double real() const;
  Bytes bytes() const;
  std::string_view view() const;
  std::string text() const { return std::string(view()); }
  ProtoReader message() const { return ProtoReader(bytes()); }

  /// Appends the items of a repeated varint field, packed or not.
  void appendIntegers(Dims& out) const;
  /// The little-endian bytes of a repeated field whose items have `width` 4 or 8, packed or not.
  Bytes fixedItems(size_t width) const;

 private:
  [[noreturn]] void failWireType() const;

  Bytes rest_;
  Bytes payload_;
  uint64_t varint_ = 0;
  uint32_t number_ = 0;
  WireType wireType_ = WireType::Varint;
};

/// Takes a varint off the front of `bytes`. False, with nothing taken, if it is not all there yet.
bool tryTakeVarint(Bytes& bytes, uint64_t& value);
/// Throws `format` if it is not all there.
uint64_t takeVarint(Bytes& bytes);

void putVarint(std::string& out, uint64_t value);
/// Leaves out a zero, as protobuf does.
void putIntegerField(std::string& out, uint32_t number, uint64_t value);
void putSizedField(std::string& out, uint32_t number, std::string_view payload);

}  // namespace reflexarc
