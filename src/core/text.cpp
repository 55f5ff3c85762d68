#include "core/text.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <numeric>

namespace reflexarc {

void Piece::appendTo(std::string& out) const {
  std::array<char, 32> digits{};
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
      std::vector<std::string> sizes;
      for (const int64_t size : *static_cast<const std::vector<int64_t>*>(pointer_)) {
        sizes.push_back(size == -1 ? "?" : format("{}", size));
      }
      out += format("[{}]", join(sizes));
      break;
    }
    case Kind::Real:
      out.append(digits.data(), std::snprintf(digits.data(), digits.size(), "%.10g", real_));
      break;
    case Kind::Integer:
      out.append(digits.data(),
                 std::snprintf(digits.data(), digits.size(), "%lld", static_cast<long long>(integer_)));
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

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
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
  std::vector<size_t> row(b.size() + 1);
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
