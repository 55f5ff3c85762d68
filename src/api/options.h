#pragma once

#include "api/nests.h"

// Readers of single options. Each throws `structure`, naming the key.
namespace reflexarc {

/// An integer of at least 1.
int64_t sizeOption(const Dynamic& options, const char* key, int64_t fallback = 0);
Nest<Spec> specOption(const Dynamic& options, const char* key);

/// The index of the option among the space-separated `choices`, of which the first is the default.
size_t choiceOption(const Dynamic& options, const char* key, std::string_view choices);

/// The one of `values` that stands where the option stands among `choices`.
template <class T, size_t kCount>
T choiceOption(const Dynamic& options, const char* key, std::string_view choices, const T (&values)[kCount]) {
  return values[choiceOption(options, key, choices)];
}

}  // namespace reflexarc
