#include "io/msgpack.h"

#include <bit>

#include "core/error.h"
#include "io/bytes.h"

namespace reflexarc {
namespace {

using Kind = MsgpackHead::Kind;

/// What a first byte says: the kind, and either the width of the number that follows or that number itself.
struct Form {
  Kind kind;
  size_t width = 0;
  int64_t number = 0;
  bool isSigned = false;
};

Form formOf(uint8_t first) {
  const auto doubling = [&](int start, size_t width) { return width << (first - start); };
  if (first < 0x80 || first >= 0xe0) return {Kind::Integer, 0, static_cast<int8_t>(first)};
  if (first < 0x90) return {Kind::Map, 0, first & 15};
  if (first < 0xa0) return {Kind::Array, 0, first & 15};
  if (first < 0xc0) return {Kind::String, 0, first & 31};
  if (first == 0xc0) return {Kind::Nil};
  if (first == 0xc1) fail(ErrorCode::Format, "invalid MessagePack: no value starts with byte 0xc1");
  if (first < 0xc4) return {Kind::Bool, 0, first & 1};
  if (first < 0xc7) return {Kind::Binary, doubling(0xc4, 1)};
  if (first < 0xca) return {Kind::Extension, doubling(0xc7, 1)};
  if (first < 0xcc) return {Kind::Real, doubling(0xca, 4)};
  if (first < 0xd0) return {Kind::Integer, doubling(0xcc, 1)};
  if (first < 0xd4) return {Kind::Integer, doubling(0xd0, 1), 0, true};
  if (first < 0xd9) return {Kind::Extension, 0, static_cast<int64_t>(doubling(0xd4, 1))};
  if (first < 0xdc) return {Kind::String, doubling(0xd9, 1)};
  return first < 0xde ? Form{Kind::Array, doubling(0xdc, 2)} : Form{Kind::Map, doubling(0xde, 2)};
}

}  // namespace

std::optional<MsgpackHead> MsgpackDecoder::takeHead(Bytes& chunk) {
  if (!gather(held_, chunk, 1)) return std::nullopt;
  const Form form = formOf(held_[0]);
  if (!gather(held_, chunk, 1 + form.width + (form.kind == Kind::Extension ? 1 : 0))) return std::nullopt;
  uint64_t number = form.isSigned && static_cast<int8_t>(held_[1]) < 0 ? UINT64_MAX : form.number;
  for (const uint8_t byte : asBytes(held_).subspan(1, form.width)) number = number << 8 | byte;

  MsgpackHead head{form.kind, static_cast<int64_t>(number)};
  if (form.kind >= Kind::String) head.length = number;
  if (form.kind == Kind::Extension) head.integer = static_cast<uint8_t>(held_.back());
  if (form.kind == Kind::Real) {
    head.real =
        form.width == 4 ? std::bit_cast<float>(static_cast<uint32_t>(number)) : std::bit_cast<double>(number);
  }
  held_.clear();
  return head;
}

}  // namespace reflexarc
