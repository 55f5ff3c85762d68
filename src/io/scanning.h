#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Decoding and taking apart the text that occurs in and around files.
namespace reflexarc {

/// UTF-8 from a file as an editor may have saved it: with a byte order mark, or as UTF-16.
std::string decodeTextFile(std::string_view bytes);
void putUtf8(std::string& out, uint32_t codePoint);
bool isHighSurrogate(uint32_t unit);
uint32_t joinSurrogates(uint32_t high, uint32_t low);
/// Either alphabet, padded or not. Throws `format`.
std::string decodeBase64(std::string_view text);

/// The value of a digit up to base 16, or 16 for another character.
uint32_t digitValue(char digit);
bool startsWithDigit(std::string_view text);
/// Of ASCII letters only.
char lowerCase(char letter);
std::string lowerCase(std::string_view text);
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
