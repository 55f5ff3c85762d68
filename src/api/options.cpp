#include "api/options.h"

namespace reflexarc {

int64_t sizeOption(const Dynamic& options, const char* key, int64_t fallback) {
  const int64_t size = options[key].integerOr(fallback);
  if (size < 1) {
    fail(ErrorCode::Structure, "{}: expected an integer of at least 1, got {}", key,
         options[key].isNull() ? "nothing" : format("{}", size));
  }
  if (size > INT32_MAX) fail(ErrorCode::Limit, "{}: {} is too large", key, size);
  return size;
}

Nest<Spec> specOption(const Dynamic& options, const char* key) {
  if (options[key].isNull()) fail(ErrorCode::Structure, "{}: expected a nest of specs, got nothing", key);
  return specsFrom(options[key]);
}

size_t choiceOption(const Dynamic& options, const char* key, std::string_view choices) {
  if (options[key].isNull()) return 0;
  const std::string chosen = options[key].asString();
  Vector<std::string> names(1);
  for (const char letter : choices) {
    if (letter == ' ') {
      names.emplace_back();
    } else {
      names.back() += letter;
    }
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == chosen) return i;
  }
  fail(ErrorCode::Structure, "{}: expected one of {}; got \"{}\"", key, join(names), chosen);
}

}  // namespace reflexarc
