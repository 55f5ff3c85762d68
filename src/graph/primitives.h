#pragma once

#include "graph/primitive.h"

// The primitives, with what each keeps in its Attributes. Build them through ops.h.
namespace reflexarc::prim {

// Leaves. kConstant: tensor. kVariable: variable, as it was before the call.
extern const Primitive kConstant, kPlaceholder, kVariable;

// Markers, which pass on their first input and are gone before fusion. kStraightThrough sends the gradient
// to its second input. kExample stands for one row of its input inside `vectorize`.
extern const Primitive kIdentity, kStopGradient, kStraightThrough, kExample;

// Elementwise, one input. kElu: numbers {alpha}. kCast: numbers {dtype}. kRound takes halves to even.
extern const Primitive kNeg, kAbs, kSign, kFloor, kCeil, kRound, kSqrt, kExp, kExpm1, kLog, kLog1p, kSin,
    kCos, kAtan, kErf, kTanh, kSigmoid, kRelu, kElu, kSoftplus, kCast;

// Elementwise, two inputs of one dtype that broadcast. On integers kDiv truncates, and on bools kMaximum is
// "or" and kMinimum "and"; with numbers {1}, a tie sends their whole gradient to the first input.
// kWhere: (condition, a, b), all broadcasting.
extern const Primitive kAdd, kSub, kMul, kDiv, kPow, kMaximum, kMinimum, kFmod, kEqual, kLess, kLessEqual,
    kWhere;

// kReshape and kBroadcast: lists {shape}. kTranspose: lists {permutation}. kConcat: numbers {axis}.
// kSlice: lists {starts, sizes, steps}, one entry an axis; steps may be negative.
// kPad, the inverse of kSlice: (x, scalar fill), lists {starts, output shape, steps}.
extern const Primitive kReshape, kBroadcast, kTranspose, kSlice, kPad, kConcat;

// kGather: (x, int64 indices), numbers {axis, batchRank, wrapsNegative}. Indices are [batch..., picks..., k]
// and address the k axes of x from `axis`; the first batchRank axes of both pair up. The result is
// x[:axis] + picks + x[axis + k:]. kScatter: (x, indices, updates), the same numbers and then a Combine.
extern const Primitive kGather, kScatter;

// kSum, kMax, kMin, kProd: lists {ascending axes}, which stay in the result with size 1.
// kArgMax: numbers {axis, smallest}; the axis stays with size 1. kCumSum: numbers {axis}.
// kArgSort: along the last axis, stable, numbers {descending}.
extern const Primitive kSum, kMax, kMin, kProd, kArgMax, kCumSum, kArgSort;

// Both operands have rank 2 or more; the axes before the last two broadcast.
extern const Primitive kMatmul;

// lists hold a Window (see window.h). kUnfold: [N, C, in...] to [N, C, taps, out...], with no padding.
// kFold adds patches back up, and has the spatial sizes as one more list.
extern const Primitive kUnfold, kFold;

// (int64 keys) to keys.shape + shape. kRandom: lists {shape}, numbers {dtype, isNormal}.
// kMixKey: (key, int64 salt), elementwise.
extern const Primitive kRandom, kMixKey;

// kCond: (predicate, captures...), bodies {then, else}, whose parameters stand for the captures.
// kLoop: (maxTrips, proceed, carried..., captures...), numbers {carriedCount}, bodies {step}. Its parameters
// are (trip, proceed, carried..., captures...) and its outputs (proceed, carried..., scanned...). The node
// gives (trips, carried..., scanned stacked to numbers[1] rows...).
extern const Primitive kCond, kLoop;

// Fused operators, which have a decomposition.
// kSoftmax, kLogSoftmax: along the last axis. kNormalize: (x - mean) / sqrt(variance + epsilon) along the
// last axis, numbers {epsilon}.
extern const Primitive kSoftmax, kLogSoftmax, kNormalize;
// kConv: (x [N, C, in...], weight [M, C / groups, taps...]); kConvTranspose: weight [C, M / groups, taps...],
// where padding crops and may be negative. Both: a Window, numbers {groups}. The pools: a Window.
extern const Primitive kConv, kConvTranspose, kMaxPool, kSumPool;
// kLstmCell: (gates [..., 4H] in the order i f g o, c [..., H]) to (h, c).
// kGruCell: (fromInput [..., 3H], fromState [..., 3H], h) in the order r z n, to h, as PyTorch computes it.
extern const Primitive kLstmCell, kGruCell;

// Recorded only. kExpansion: expansion. kRead: variable. kWrite: variable, expansion, which maps
// (current, inputs...) to the new value. kGradient: (y, targets...). kSessionKey: a fresh random key.
extern const Primitive kExpansion, kRead, kWrite, kGradient, kSessionKey;

}  // namespace reflexarc::prim
