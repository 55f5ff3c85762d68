#include "compiler/wasm_format.h"

namespace reflexarc::compiler {
namespace {

constexpr char kIntegerConstant = 0x41;
constexpr char kEnd = 0x0b;

}  // namespace

uint32_t takeUnsigned(Bytes& bytes) {
  uint32_t value = 0;
  for (int shift = 0;; shift += 7) {
    const uint8_t byte = takeBytes(bytes, 1)[0];
    if (shift < 32) value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
}

Bytes takeSized(Bytes& bytes) { return takeBytes(bytes, takeUnsigned(bytes)); }

uint32_t takeOffset(Bytes& bytes) {
  takeBytes(bytes, sizeof kIntegerConstant);
  const uint32_t offset = takeUnsigned(bytes);
  takeBytes(bytes, sizeof kEnd);
  return offset;
}

void putUnsigned(std::string& out, uint32_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

void putSigned(std::string& out, int32_t value) {
  for (; value >= 0x40 || value < -0x40; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value & 0x7f);
}

void putSized(std::string& out, std::string_view content) {
  putUnsigned(out, content.size());
  out += content;
}

void putSection(std::string& out, Section section, std::string_view content) {
  out += static_cast<char>(section);
  putSized(out, content);
}

std::string& Entries::addSegment(uint32_t offset) {
  constexpr char kActive = 0;
  add() += {kActive, kIntegerConstant};
  putSigned(text_, static_cast<int32_t>(offset));
  return text_ += kEnd;
}

void Entries::putAs(std::string& out, Section section) const {
  std::string count;
  putUnsigned(count, count_);
  out += static_cast<char>(section);
  putUnsigned(out, count.size() + text_.size());
  out.append(count).append(text_);
}

}  // namespace reflexarc::compiler
