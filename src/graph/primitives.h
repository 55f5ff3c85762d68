#pragma once

#include "graph/ops.h"
#include "graph/primitive.h"

// The primitives, each after the struct of its settings. Build them through ops.h.
namespace reflexarc::prim {

// Leaves. kConstant has a tensor, and kVariable a variable, as it was before the call. kSizes is a constant
// that follows the batch size (see any_rows.h).
extern const Primitive kConstant, kPlaceholder, kVariable, kSizes;

// Markers, which pass on their first input and are gone before fusion. kStraightThrough sends the gradient
// to its second input. kExample stands for one row of its input inside `vectorize`.
extern const Primitive kIdentity, kStopGradient, kStraightThrough, kExample;

/// Makes kMaximum or kMinimum a bound, whose gradient at a tie goes wholly to the first input.
struct Bound {
  void spell(Spelling& spelling) const { spelling.add(true); }
};
/// One for each row of kernels/operations.h. Two inputs have one dtype, and broadcast.
extern const Primitive kElementwise[kernels::kOperationCount];
#define REFLEXARC_PRIMITIVE(Name, name, form, slope) \
  inline constexpr const Primitive& k##Name = kElementwise[kernels::indexOf(kernels::Operation::Name)];
REFLEXARC_OPERATIONS(REFLEXARC_PRIMITIVE)
#undef REFLEXARC_PRIMITIVE

/// (condition, a, b), all broadcasting.
extern const Primitive kWhere;

struct CastTo {
  Dtype dtype;
  void spell(Spelling& spelling) const { spelling.add(dtype); }
};
extern const Primitive kCast;

struct Target {
  Shape shape;
  void spell(Spelling& spelling) const { spelling.add(shape); }
};
extern const Primitive kReshape, kBroadcast;

struct Permutation {
  Dims order;
  void spell(Spelling& spelling) const { spelling.add(order); }
};
extern const Primitive kTranspose;

/// Evenly spaced places in the larger of two tensors, one entry an axis. Steps may be negative.
struct Box {
  Dims starts;
  /// Of the output.
  Shape sizes;
  Dims steps;
  void spell(Spelling& spelling) const { spelling.add(starts, sizes, steps); }
};
/// kPad, the inverse of kSlice, takes (x, scalar fill).
extern const Primitive kSlice, kPad;

struct Along {
  int64_t axis;
  void spell(Spelling& spelling) const { spelling.add(axis); }
};
extern const Primitive kConcat, kCumSum;

/// Indices are int64 [batch..., picks..., k], and address the k axes of x from `axis`. The first `batchRank`
/// axes of both pair up. What they pick is x[:axis] + picks + x[axis + k:].
struct Addressing {
  size_t axis;
  size_t batchRank;
  ops::Negatives negatives;
  ops::Combine combine = ops::Combine::Replace;
  void spell(Spelling& spelling) const { spelling.add(axis, batchRank, negatives, combine); }
};
/// (x, indices) and (x, indices, updates).
extern const Primitive kGather, kScatter;

struct Reduced {
  /// Ascending. They stay in the result with size 1.
  Dims axes;
  void spell(Spelling& spelling) const { spelling.add(axes); }
};
extern const Primitive kSum, kMax, kMin, kProd;

struct Ranking {
  int64_t axis;
  bool largestFirst;
  void spell(Spelling& spelling) const { spelling.add(axis, largestFirst); }
};
/// The axis of kArgMax stays with size 1. kArgSort is stable.
extern const Primitive kArgMax, kArgSort;

/// Both operands have rank 2 or more; the axes before the last two broadcast.
extern const Primitive kMatmul;

struct Sliding {
  Window window;
  int64_t groups = 1;
  /// The spatial sizes of the result of kFold.
  Shape image{};
  void spell(Spelling& spelling) const {
    spelling.add(window.size, window.stride, window.dilation, window.padBefore, window.padAfter, groups,
                 image);
  }
};
/// kUnfold: [N, C, in...] to [N, C, taps, out...], with no padding. kFold adds patches back up.
extern const Primitive kUnfold, kFold;
/// These have a decomposition. kConv: (x [N, C, in...], weight [M, C / groups, taps...]). kConvTranspose:
/// weight [C, M / groups, taps...], where padding crops and may be negative.
extern const Primitive kConv, kConvTranspose, kMaxPool, kSumPool;

struct Drawing {
  Shape shape;
  Dtype dtype;
  bool isNormal;
  void spell(Spelling& spelling) const { spelling.add(shape, dtype, isNormal); }
};
/// (int64 keys) to keys.shape + shape.
extern const Primitive kRandom;

/// (predicate, captures...), with bodies {then, else}, whose parameters stand for the captures.
extern const Primitive kCond;

struct Looping {
  size_t carriedCount;
  /// How many trips' scanned values are kept.
  int64_t scanRows;
  void spell(Spelling& spelling) const { spelling.add(carriedCount, scanRows); }
};
/// (maxTrips, proceed, carried..., captures...), with bodies {step}. Its parameters are (trip, proceed,
/// carried..., captures...) and its outputs (proceed, carried..., scanned...). The node gives (trips,
/// carried..., scanned stacked...).
extern const Primitive kLoop;

struct Scanning {
  size_t carriedCount;
  size_t sequenceCount;
  void spell(Spelling& spelling) const { spelling.add(carriedCount, sequenceCount); }
};
/// (carried..., sequences..., captures...), with bodies {step}, whose parameters are (carried..., rows...,
/// captures...). It becomes a kLoop once no transform is left to see it.
extern const Primitive kScan;
/// Recorded only: a kScan, and a kLoop that gives just what it carries. Their bodies' parameters are
/// kParameter leaves, with none for the captures.
extern const Primitive kRecordedScan, kRecordedWhile, kParameter;

// Fused operators, which have a decomposition.
/// Along the last axis.
extern const Primitive kSoftmax, kLogSoftmax;

struct Normalizing {
  double epsilon;
  void spell(Spelling& spelling) const { spelling.add(epsilon); }
};
/// (x - mean) / sqrt(variance + epsilon) along the last axis.
extern const Primitive kNormalize;

// kLstmCell: (gates [..., 4H] in the order i f g o, c [..., H]) to (h, c).
// kGruCell: (fromInput [..., 3H], fromState [..., 3H], h) in the order r z n, to h, as PyTorch computes it.
extern const Primitive kLstmCell, kGruCell;

// Recorded only. kExpansion has an expansion and kRead a variable. kWrite has both, and its expansion maps
// (current, inputs...) to the new value. kGradient: (y, targets...). kSessionKey: a fresh random key.
extern const Primitive kExpansion, kRead, kWrite, kGradient, kSessionKey;

}  // namespace reflexarc::prim
