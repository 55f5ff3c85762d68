#pragma once

#include <optional>

#include "graph/node.h"

// The one builder of attention, for the built-in layer and the importers.
namespace reflexarc {

struct AttentionOptions {
  /// By default, one over the root of a head's size.
  std::optional<double> scale{};
  /// Unless it is 0, scores are squashed into this bound before they are masked.
  double softcap = 0;
  /// Added to the scores, with -infinity for a hidden key; or empty. A query that sees no key gives zeros.
  Value bias{};
  /// Whether query i sees only the keys up to i.
  bool isCausal = false;
};

/// Takes [..., heads, tokens, size]. Keys and values may have fewer heads, which groups of queries share.
Value attention(const Value& query, const Value& key, const Value& value, const AttentionOptions& options);

/// The `bias` that hides the keys for which `isVisible` is false.
Value hidingBias(const Value& isVisible, Dtype dtype);
/// The `bias` under which query i sees the keys up to i + offset. `offset` is empty, or broadcasts.
Value causalBias(int64_t queries, int64_t keys, const Value& offset, Dtype dtype);

/// [..., tokens, heads * size] to [..., heads, tokens, size], and back.
Value splitHeads(const Value& x, int64_t heads);
Value joinHeads(const Value& x);

}  // namespace reflexarc
