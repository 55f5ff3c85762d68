#include "api/integrity.h"

#include <algorithm>

#include "core/error.h"
#include "io/scanning.h"

namespace reflexarc {

IntegrityCheck::IntegrityCheck(std::string_view expected) {
  std::string_view rest = expected;
  for (skipSpace(rest); !rest.empty(); skipSpace(rest)) {
    const std::string_view token = rest.substr(0, rest.find_first_of(" \t\r\n"));
    rest.remove_prefix(token.size());
    const int strength = indexOfWord("sha256 sha384 sha512", lowerCase(textBefore(token, "-")));
    const size_t bits = 256 + 128 * strength;
    if (strength < 0 || bits < bits_) continue;
    if (bits > bits_) digests_.clear();
    bits_ = bits;
    try {
      digests_.push_back(decodeBase64(textBefore(textAfter(token, "-"), "?")));
    } catch (const Error&) {
      // As in a browser, a malformed hash is one that nothing matches.
      digests_.emplace_back();
    }
  }
  if (bits_ == 0) {
    fail(ErrorCode::Structure,
         R"(integrity: expected "sha256-", "sha384-" or "sha512-" and base64, got "{}")", expected);
  }
  hash_ = Sha2(bits_);
}

void IntegrityCheck::finish() {
  if (std::find(digests_.begin(), digests_.end(), hash_.finish()) != digests_.end()) return;
  fail(ErrorCode::Checksum, "its SHA-{} hash is not the one that integrity gives", bits_);
}

}  // namespace reflexarc
