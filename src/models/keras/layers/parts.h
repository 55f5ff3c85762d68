#pragma once

#include "models/keras/call.h"

// Steps that several kinds of layer share.
namespace reflexarc::keras {

/// Keras's `epsilon()`.
inline constexpr double kFuzz = 1e-7;

/// `x` itself if `bias` is left out.
Ref plusBias(ModelBuilder& b, Ref x, Ref bias);

/// A tensor that has only the sorted `axes`, made to broadcast against one of that rank.
Ref alongAxes(ModelBuilder& b, Ref parameter, const Dims& axes, int64_t rank);

/// With axes of size 1 at its end, up to that rank.
Ref widenMask(ModelBuilder& b, const Value& mask, int64_t rank);

Ref reduce(ModelBuilder& b, const char* type, Ref x, const Dims& axes, bool keepsAxes);
/// Of bool: whether any is true.
Ref anyAlong(ModelBuilder& b, Ref x, const Dims& axes, bool keepsAxes);

/// Divided by its length along `axes`, or by the root of `leastSquare` if that is more.
Ref unitLength(ModelBuilder& b, const Value& x, const Dims& axes, double leastSquare);

Ref moveAxis(ModelBuilder& b, const Value& x, int64_t from, int64_t to);
Ref swapAxes(ModelBuilder& b, const Value& x, int64_t first, int64_t second);
Ref flip(ModelBuilder& b, Ref x, int64_t axis);

/// The sizes of the axes from `begin` up to `end`, as a vector.
Ref sizesOf(ModelBuilder& b, Ref x, int64_t begin, int64_t end = kMaxRank);
/// To the shape that those vectors make together.
Ref reshapeTo(ModelBuilder& b, Ref x, const Refs& parts);

/// Repeats each item of an axis.
Ref repeatItems(ModelBuilder& b, const Value& x, int64_t axis, int64_t count);

/// A tensor from a config: a number, nested lists, or what Keras writes for an array.
Tensor tensorOf(const Json& literal, Dtype dtype);
/// The data of what Keras writes for an array; anything else as it is.
Json arrayData(const Json& literal);

/// The rank of what an equation gives. Throws `unsupported` for one without an arrow.
int64_t einsumRank(const std::string& equation, const Dims& ranks);

}  // namespace reflexarc::keras
