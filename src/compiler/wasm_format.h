#pragma once

#include "io/bytes.h"

// The numbers and sections of WebAssembly's binary format.
namespace reflexarc::compiler {

enum class Section : uint8_t {
  Custom = 0,
  Type = 1,
  Import = 2,
  Function = 3,
  Table = 4,
  Memory = 5,
  Global = 6,
  Export = 7,
  Element = 9,
  Code = 10,
  Data = 11,
};

inline constexpr std::string_view kModuleHeader{"\0asm\1\0\0\0", 8};

/// These throw `format` past the end.
uint32_t takeUnsigned(Bytes& bytes);
Bytes takeSized(Bytes& bytes);
/// A constant expression that gives an offset.
uint32_t takeOffset(Bytes& bytes);

void putUnsigned(std::string& out, uint32_t value);
void putSigned(std::string& out, int32_t value);
void putSized(std::string& out, std::string_view content);
void putSection(std::string& out, Section section, std::string_view content);

/// The content of a section that is a list.
class Entries {
 public:
  /// Gives the text to append the entry to.
  std::string& add() {
    ++count_;
    return text_;
  }
  /// An entry of the element or the data section, up to its contents.
  std::string& addSegment(uint32_t offset);
  void putAs(std::string& out, Section section) const;

 private:
  uint32_t count_ = 0;
  std::string text_;
};

}  // namespace reflexarc::compiler
