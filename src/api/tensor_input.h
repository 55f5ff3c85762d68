#pragma once

#include <optional>

#include "api/dynamic.h"
#include "core/spec.h"

// The forms in which callers give a tensor: `{ shape, data, dtype? }`, a typed array (a Tensor of rank 1,
// which counts as flat), a flat or nested array, a number, a bigint or a boolean. A Tensor of another rank
// has its own shape. A result may share the storage of a Tensor in the value.
namespace reflexarc {

/// Reads `value` as a tensor of the declared type, whose sizes may be unknown. Throws `shape` or `dtype`.
Tensor tensorFrom(const Dynamic& value, const TensorType& declared, bool allowDowncast = false);

/// The same for an input of a callable, whose spec may have no rank or another stored dtype.
Tensor inputTensorFrom(const Dynamic& value, const Spec& spec, bool allowDowncast);

/// Reads `value` with the shape that it has. Without `dtype`, numbers are float32 and typed data keeps its
/// own.
Tensor tensorFrom(const Dynamic& value, std::optional<Dtype> dtype = std::nullopt);

/// The rule that makes an object a leaf, be it a spec or a tensor: its `shape` is an array of sizes, and not
/// of nests or symbolic values. web/nest.ts has the same for nests that belong to no session.
bool hasShapeEntry(const Dynamic& value);

/// Whether `value` is one tensor and not a nest of them, where nothing is declared.
bool looksLikeTensor(const Dynamic& value);

}  // namespace reflexarc
