#include "io/scanning.h"

#include <algorithm>

#include "core/error.h"

namespace reflexarc {

bool startsWithDigit(std::string_view text) { return !text.empty() && digitValue(text[0]) < 10; }
bool isHighSurrogate(uint32_t unit) { return unit >> 10 == 0x36; }
uint32_t joinSurrogates(uint32_t high, uint32_t low) { return 0x10000 + (high % 1024 << 10) + low % 1024; }
char lowerCase(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
}

std::string lowerCase(std::string_view text) {
  std::string lower;
  for (const char letter : text) lower += lowerCase(letter);
  return lower;
}

void putUtf8(std::string& out, uint32_t codePoint) {
  const int more = (codePoint >= 0x80) + (codePoint >= 0x800) + (codePoint >= 0x10000);
  out += static_cast<char>((more == 0 ? 0 : 0xff80 >> more) | codePoint >> 6 * more);
  for (int part = more - 1; part >= 0; --part)
    out += static_cast<char>(0x80 | (codePoint >> 6 * part & 0x3f));
}

std::string decodeTextFile(std::string_view bytes) {
  const bool isBigEndian = takePrefix(bytes, "\xfe\xff");
  if (!isBigEndian && !takePrefix(bytes, "\xff\xfe")) {
    takePrefix(bytes, "\xef\xbb\xbf");
    return std::string(bytes);
  }
  std::string text;
  uint32_t previous = 0;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const uint32_t unit =
        static_cast<uint8_t>(bytes[at + isBigEndian]) + 256U * static_cast<uint8_t>(bytes[at + !isBigEndian]);
    if (!isHighSurrogate(unit))
      putUtf8(text, isHighSurrogate(previous) ? joinSurrogates(previous, unit) : unit);
    previous = unit;
  }
  return text;
}

std::string decodeBase64(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char letter : textBefore(text, "=")) {
    int value = 63;
    if (letter >= 'A' && letter <= 'Z') {
      value = letter - 'A';
    } else if (letter >= 'a' && letter <= 'z') {
      value = letter - 'a' + 26;
    } else if (letter >= '0' && letter <= '9') {
      value = letter - '0' + 52;
    } else if (letter == '+' || letter == '-') {
      value = 62;
    } else if (letter != '/' && letter != '_') {
      fail(ErrorCode::Format, "invalid base64");
    }
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

uint32_t digitValue(char digit) {
  if (digit >= '0' && digit <= '9') return digit - '0';
  const int lower = digit | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

int64_t takeDigits(std::string_view& text) {
  int64_t value = 0;
  for (; startsWithDigit(text); text.remove_prefix(1)) {
    value = std::min(value * 10 + digitValue(text[0]), int64_t{1} << 58);
  }
  return value;
}

void skipSpace(std::string_view& text) {
  while (!text.empty() && (text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r'))) text.remove_prefix(1);
}

bool takePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view textBefore(std::string_view text, std::string_view marker) {
  return text.substr(0, text.find(marker));
}

std::string_view textAfter(std::string_view text, std::string_view marker) {
  return text.substr(std::min(textBefore(text, marker).size() + marker.size(), text.size()));
}

int indexOfWord(std::string_view words, std::string_view word) {
  // Importers try every row of their tables, and most do not have the word at all.
  if (words.find(word) == std::string_view::npos) return -1;
  for (int index = 0; !words.empty(); ++index, words = textAfter(words, " ")) {
    if (textBefore(words, " ") == word) return index;
  }
  return -1;
}

std::string_view lastPart(std::string_view text, char separator) {
  return text.substr(text.rfind(separator) + 1);
}

}  // namespace reflexarc
