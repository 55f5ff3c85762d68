#include "io/protobuf.h"

#include "core/error.h"
#include "io/bytes.h"

namespace reflexarc {

bool tryTakeVarint(Bytes& bytes, uint64_t& value) {
  constexpr size_t kLongest = 10;
  value = 0;
  for (size_t at = 0; at < bytes.size(); at++) {
    value |= static_cast<uint64_t>(bytes[at] & 0x7f) << (7 * at);
    if (bytes[at] < 0x80) {
      bytes = bytes.subspan(at + 1);
      return true;
    }
    if (at + 1 == kLongest) fail(ErrorCode::Format, "a varint is longer than 10 bytes");
  }
  return false;
}

uint64_t takeVarint(Bytes& bytes) {
  uint64_t value = 0;
  if (!tryTakeVarint(bytes, value)) fail(ErrorCode::Format, "a varint runs past the end of its record");
  return value;
}

bool ProtoReader::next() {
  if (rest_.empty()) return false;
  const uint64_t tag = takeVarint(rest_);
  if (tag < 8 || tag > UINT32_MAX) fail(ErrorCode::Format, "a protobuf field has no valid number");
  number_ = static_cast<uint32_t>(tag >> 3);
  wireType_ = static_cast<WireType>(tag & 7);
  switch (wireType_) {
    case WireType::Varint:
      varint_ = takeVarint(rest_);
      return true;
    case WireType::Fixed64:
      payload_ = takeBytes(rest_, 8);
      return true;
    case WireType::Fixed32:
      payload_ = takeBytes(rest_, 4);
      return true;
    case WireType::Sized:
      payload_ = takeBytes(rest_, takeVarint(rest_));
      return true;
  }
  failWireType();
}

void ProtoReader::failWireType() const {
  fail(ErrorCode::Format, "protobuf field {} has the wrong wire type, {}", number_,
       static_cast<int>(wireType_));
}

int64_t ProtoReader::integer() const {
  if (wireType_ == WireType::Sized) failWireType();
  return static_cast<int64_t>(wireType_ == WireType::Varint ? varint_ : littleEndian(payload_));
}

double ProtoReader::real() const {
  if (wireType_ == WireType::Fixed32) return loadAs<float>(payload_.data());
  if (wireType_ != WireType::Fixed64) failWireType();
  return loadAs<double>(payload_.data());
}

Bytes ProtoReader::bytes() const {
  if (wireType_ != WireType::Sized) failWireType();
  return payload_;
}

std::string_view ProtoReader::view() const { return asText(bytes()); }

void ProtoReader::appendIntegers(Dims& out) const {
  if (wireType_ != WireType::Sized) return out.push_back(integer());
  for (Bytes packed = payload_; !packed.empty();) out.push_back(static_cast<int64_t>(takeVarint(packed)));
}

Bytes ProtoReader::fixedItems(size_t width) const {
  const bool isSingle = wireType_ == (width == 4 ? WireType::Fixed32 : WireType::Fixed64);
  if (!isSingle && bytes().size() % width != 0) failWireType();
  return payload_;
}

void putVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void putIntegerField(std::string& out, uint32_t number, uint64_t value) {
  if (value == 0) return;
  putVarint(out, number << 3);
  putVarint(out, value);
}

void putSizedField(std::string& out, uint32_t number, std::string_view payload) {
  putVarint(out, number << 3 | static_cast<uint32_t>(WireType::Sized));
  putVarint(out, payload.size());
  out += payload;
}

}  // namespace reflexarc
