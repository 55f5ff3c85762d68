#pragma once

#include "api/dynamic.h"
#include "core/spec.h"

// Between nests and the Dynamic forms in which a caller gives and gets them.
namespace reflexarc {

/// A map's entry under this key is its tag.
inline constexpr const char* kTagKey = "$distribution";

using LeafTest = bool (*)(const Dynamic&);

/// Splits a value into structure and leaves. Only lists and maps that `isLeaf` turns down are opened.
Nest<Dynamic> splitNest(const Dynamic& value, LeafTest isLeaf);
/// The parts of `value` that stand where `structure` has leaves, Null for a missing one. Throws `structure`
/// for a surplus key or another kind or length, naming its path under `root`.
Dynamic::List matchNest(const Structure& structure, const Dynamic& value, const std::string& root);
/// `value`, or `{ key: value }` if it is a bare tensor and `key` is not empty.
Dynamic underKey(const std::string& key, const Dynamic& value);
/// The inverse of `splitNest`.
Dynamic packNest(const Structure& structure, const Dynamic::List& leaves, bool withTags = true);

/// From `{ shape, dtype?, min?, max? }`.
Spec specFrom(const Dynamic& value);
Nest<Spec> specsFrom(const Dynamic& value);
Dynamic toDynamic(const Spec& spec);
Dynamic toDynamic(const Nest<Spec>& specs);

}  // namespace reflexarc
