#pragma once

#include <string>
#include <string_view>

#include "core/json_value.h"
#include "io/scanning.h"

namespace reflexarc {

/// Throws `truncated` if the text ends early, `format` for anything else that is wrong, and `limit` past
/// kMaxNesting. Takes Python's NaN and Infinity too.
Json parseJson(std::string_view text);
std::string quoteJson(std::string_view text);

}  // namespace reflexarc
