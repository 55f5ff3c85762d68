#include "io/json.h"

#include <cmath>

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapedLetters = "\"\\/\b\f\n\r\t";

class JsonParser {
 public:
  explicit JsonParser(std::string_view text) : size_(text.size()), rest_(text) {}

  Json document() {
    Json result = value(0);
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

  Json value(size_t depth) {
    if (depth > kMaxNesting) fail(ErrorCode::Limit, "the JSON is nested deeper than {}", kMaxNesting);
    if (take("{")) {
      Json::Map entries;
      while (!take("}")) {
        if (!entries.empty()) expect(",");
        expect("\"");
        std::string key = string();
        expect(":");
        entries.emplace_back(std::move(key), value(depth + 1));
      }
      return Json::map(std::move(entries));
    }
    if (take("[")) {
      Json::List items;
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

Json parseJson(std::string_view text) { return JsonParser(text).document(); }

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

}  // namespace reflexarc
