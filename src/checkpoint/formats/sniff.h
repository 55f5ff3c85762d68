#pragma once

#include <string>

#include "core/tensor.h"

// What the first bytes of a file tell.
namespace reflexarc {

/// How much of a file's start the functions below want, if it has that much.
inline constexpr size_t kSniffBytes = 512;

bool startsLikeZip(Bytes head);
bool startsLikeGzip(Bytes head);
bool startsLikePickle(Bytes head);
bool startsLikeSafetensors(Bytes head);

/// The head as text, in lower case and from its first word.
std::string leadingText(Bytes head);

/// Throws `format` for what a server or a clone gives in place of a file: a page or a Git LFS pointer.
void refuseStandIn(Bytes head);

}  // namespace reflexarc
