#include "core/text.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace reflexarc {
namespace {

std::string digitsOf(uint64_t value) {
  std::string digits;
  do {
    digits.insert(0, 1, static_cast<char>('0' + value % 10));
    value /= 10;
  } while (value > 0);
  return digits;
}

/// `value` times ten to a power that may itself be past the range of a double.
double shifted(double value, int places) {
  constexpr int kStride = 300;
  if (places > kStride) return shifted(value * std::pow(10.0, kStride), places - kStride);
  return places < 0 ? value / std::pow(10.0, -places) : value * std::pow(10.0, places);
}

/// As printf's `%.10g` writes a number that is not negative. printf would add 4 KB to the download.
std::string magnitudeText(double value) {
  constexpr int kDigits = 10;
  if (value == 0) return "0";
  if (std::isinf(value)) return "inf";
  int exponent = static_cast<int>(std::floor(std::log(value) * std::numbers::log10e)) - 2;
  std::string digits;
  do {
    digits = digitsOf(static_cast<uint64_t>(std::rint(shifted(value, kDigits - 1 - ++exponent))));
  } while (digits.size() > kDigits);

  const bool isScientific = exponent < -4 || exponent >= kDigits;
  if (!isScientific && exponent < 0) digits.insert(0, -exponent, '0');
  digits.insert(isScientific ? 1 : std::max(exponent, 0) + 1, 1, '.');
  while (digits.back() == '0') digits.pop_back();
  if (digits.back() == '.') digits.pop_back();
  if (!isScientific) return digits;
  return format("{}e{}{}{}", digits, exponent < 0 ? "-" : "+", std::abs(exponent) < 10 ? "0" : "",
                std::abs(exponent));
}

}  // namespace

void Piece::appendTo(std::string& out) const {
  switch (kind_) {
    case Kind::CString:
      out += static_cast<const char*>(pointer_);
      break;
    case Kind::String:
      out += *static_cast<const std::string*>(pointer_);
      break;
    case Kind::View:
      out += *static_cast<const std::string_view*>(pointer_);
      break;
    case Kind::Shape: {
      Vector<std::string> sizes;
      for (const int64_t size : *static_cast<const Vector<int64_t>*>(pointer_)) {
        sizes.push_back(size == -1 ? "?" : format("{}", size));
      }
      out += format("[{}]", join(sizes));
      break;
    }
    case Kind::Real:
      if (real_ < 0) out += '-';
      out += std::isnan(real_) ? "nan" : magnitudeText(std::abs(real_));
      break;
    case Kind::Integer:
      if (integer_ < 0) out += '-';
      out += digitsOf(integer_ < 0 ? 0 - static_cast<uint64_t>(integer_) : integer_);
      break;
  }
}

std::string formatPieces(const char* pattern, std::initializer_list<Piece> pieces) {
  std::string out;
  const Piece* next = pieces.begin();
  for (const char* at = pattern; *at != '\0'; ++at) {
    if (at[0] == '{' && at[1] == '}' && next != pieces.end()) {
      (next++)->appendTo(out);
      ++at;
    } else {
      out += *at;
    }
  }
  return out;
}

std::string join(const Vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::string joinPath(std::string_view parent, std::string_view child) {
  return parent.empty() ? std::string(child) : format("{}.{}", parent, child);
}

size_t editDistance(std::string_view a, std::string_view b) {
  Vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, diagonal + 1, row[j] + 1});
    }
  }
  return row.back();
}

}  // namespace reflexarc
