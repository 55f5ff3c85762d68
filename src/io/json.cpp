#include "io/json.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapedLetters = "\"\\/\b\f\n\r\t";

bool startsWithDigit(std::string_view text) { return !text.empty() && digitValue(text[0]) < 10; }
bool isHighSurrogate(uint32_t unit) { return unit >> 10 == 0x36; }
uint32_t joinSurrogates(uint32_t high, uint32_t low) { return 0x10000 + (high % 1024 << 10) + low % 1024; }

class JsonParser {
 public:
  explicit JsonParser(std::string_view text) : size_(text.size()), rest_(text) {}

  Dynamic document() {
    Dynamic result = value(0);
    skipSpace(rest_);
    if (!rest_.empty()) failExpecting("the end");
    return result;
  }

 private:
  [[noreturn]] void failExpecting(const char* expected) const {
    if (rest_.empty()) fail(ErrorCode::Truncated, "the JSON is cut short: expected {}", expected);
    fail(ErrorCode::Format, "invalid JSON: expected {} at byte {}", expected, size_ - rest_.size());
  }

  bool take(const char* token) {
    skipSpace(rest_);
    return takePrefix(rest_, token);
  }

  void expect(const char* token) {
    if (!take(token)) failExpecting(token);
  }

  char letter() {
    if (rest_.empty()) failExpecting("the rest of a string");
    const char front = rest_[0];
    rest_.remove_prefix(1);
    return front;
  }

  uint32_t codeUnit() {
    uint32_t unit = 0;
    for (int digit = 0; digit < 4; ++digit) {
      const uint32_t value = digitValue(letter());
      if (value == 16) failExpecting("four hexadecimal digits");
      unit = unit * 16 + value;
    }
    return unit;
  }

  /// After the opening quote.
  std::string string() {
    std::string text;
    for (char next = letter(); next != '"'; next = letter()) {
      if (next != '\\') {
        text += next;
      } else if (takePrefix(rest_, "u")) {
        const uint32_t unit = codeUnit();
        putUtf8(text,
                isHighSurrogate(unit) && takePrefix(rest_, "\\u") ? joinSurrogates(unit, codeUnit()) : unit);
      } else {
        const size_t escape = kEscapeLetters.find(letter());
        if (escape == std::string_view::npos) failExpecting("an escape");
        text += kEscapedLetters[escape];
      }
    }
    return text;
  }

  /// Exact up to 15 digits, and within rounding beyond; strtod would be a large part of the download.
  double magnitude() {
    if (take("Infinity")) return INFINITY;
    if (!startsWithDigit(rest_)) failExpecting("a value");
    double digits = 0;
    double exponent = 0;
    while (startsWithDigit(rest_)) digits = digits * 10 + digitValue(letter());
    if (takePrefix(rest_, ".")) {
      for (; startsWithDigit(rest_); --exponent) digits = digits * 10 + digitValue(letter());
    }
    if (takePrefix(rest_, "e") || takePrefix(rest_, "E")) {
      takePrefix(rest_, "+");
      const double sign = takePrefix(rest_, "-") ? -1 : 1;
      exponent += sign * static_cast<double>(takeDigits(rest_));
    }
    return exponent < 0 ? digits / std::pow(10.0, -exponent) : digits * std::pow(10.0, exponent);
  }

  Dynamic value(size_t depth) {
    if (depth > kMaxNesting) fail(ErrorCode::Limit, "the JSON is nested deeper than {}", kMaxNesting);
    if (take("{")) {
      Dynamic::Map entries;
      while (!take("}")) {
        if (!entries.empty()) expect(",");
        expect("\"");
        std::string key = string();
        expect(":");
        entries.emplace_back(std::move(key), value(depth + 1));
      }
      return Dynamic::map(std::move(entries));
    }
    if (take("[")) {
      Dynamic::List items;
      while (!take("]")) {
        if (!items.empty()) expect(",");
        items.push_back(value(depth + 1));
      }
      return items;
    }
    if (take("\"")) return string();
    if (take("true")) return true;
    if (take("false")) return false;
    if (take("null")) return {};
    if (take("NaN")) return NAN;
    return take("-") ? -magnitude() : magnitude();
  }

  size_t size_;
  std::string_view rest_;
};

}  // namespace

Dynamic parseJson(std::string_view text) { return JsonParser(text).document(); }

std::string quoteJson(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (static_cast<uint8_t>(letter) < ' ') {
      quoted += letter < 16 ? "\\u000" : "\\u001";
      quoted += "0123456789abcdef"[letter % 16];
      continue;
    }
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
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
  for (int index = 0; !words.empty(); ++index, words = textAfter(words, " ")) {
    if (textBefore(words, " ") == word) return index;
  }
  return -1;
}

std::string_view lastPart(std::string_view text, char separator) {
  return text.substr(text.rfind(separator) + 1);
}

}  // namespace reflexarc
