#pragma once

#include "core/nest.h"
#include "graph/node.h"

// A distribution is a map of its parameters, tagged with its name, so whatever handles nests handles it.
// As in PyTorch, each element is an event of its own: nothing is summed over an action's axes.
// These functions record; they do not belong inside `composite`.
namespace reflexarc::nn {

using Distribution = Nest<Value>;

Distribution normal(const Value& loc, const Value& scale);
/// tanh of a normal, moved from [-1, 1] to [min, max] if those are given.
Distribution squashedNormal(const Value& loc, const Value& scale, const Value& min = {},
                            const Value& max = {});
/// Over the last axis of `logits`, in which -infinity masks a class. Classes count from `min`, or from 0.
Distribution categorical(const Value& logits, Dtype dtype = Dtype::Int64, const Value& min = {});
/// Moved from [0, 1] to [min, max] if those are given.
Distribution beta(const Value& concentration1, const Value& concentration0, const Value& min = {},
                  const Value& max = {});

Value mode(const Distribution& distribution);
/// Gradients flow through the sample of a continuous distribution.
Value sample(const Distribution& distribution);
Value logProb(const Distribution& distribution, const Value& x);
/// Throws `unsupported` for a squashed normal, which has no closed form.
Value entropy(const Distribution& distribution);

/// `nest` with `mode` or `sample` in the place of each distribution.
Nest<Value> actionsOf(const Nest<Value>& nest, bool sampling);

}  // namespace reflexarc::nn
