#pragma once

#include <string>
#include <string_view>

#include "core/dynamic.h"

// The text that occurs in and around checkpoint files.
namespace reflexarc {

/// Throws `truncated` if the text ends early, `format` for anything else that is wrong, and `limit` past
/// kMaxNesting. Takes Python's NaN and Infinity too.
Dynamic parseJson(std::string_view text);
std::string quoteJson(std::string_view text);

/// UTF-8 from a file as an editor may have saved it: with a byte order mark, or as UTF-16.
std::string decodeTextFile(std::string_view bytes);
void putUtf8(std::string& out, uint32_t codePoint);
/// Either alphabet, padded or not. Throws `format`.
std::string decodeBase64(std::string_view text);

/// The value of a digit up to base 16, or 16 for another character.
uint32_t digitValue(char digit);
/// Takes decimal digits off the front. Saturates far above any size.
int64_t takeDigits(std::string_view& text);
void skipSpace(std::string_view& text);
/// Takes `prefix` off the front if it is there.
bool takePrefix(std::string_view& text, std::string_view prefix);
/// What follows the first `marker`; empty if there is none.
std::string_view textAfter(std::string_view text, std::string_view marker);
/// What comes before the first `marker`; all if there is none.
std::string_view textBefore(std::string_view text, std::string_view marker);
/// The position of `word` among the space-separated `words`, or -1.
int indexOfWord(std::string_view words, std::string_view word);
/// What follows the last `separator`; all if there is none.
std::string_view lastPart(std::string_view text, char separator = '/');

}  // namespace reflexarc
