#pragma once

#include "graph/primitives.h"
#include "kernels/elementwise.h"
#include "transforms/fusion/view.h"

// The operators that fusion builds. Each has a decomposition, which debug mode checks its kernel against.
namespace reflexarc::fusion {

using kernels::Operation;

/// A copy of its one view.
extern const Primitive kStrided;

/// Copies the views of its inputs, in turn, to as many further views of its output.
extern const Primitive kAssemble;

/// Elementwise links. numbers: {operation, a, b} for each, where an operand is an input's index or kCarried.
/// Along the innermost axis, every view has a stride of 0 or 1.
extern const Primitive kChain;
/// The result of the link before.
inline constexpr int kCarried = -1;

/// From left [axes..., taps..., run] and packed weights [axes..., size] to [axes..., columns]. Up to two more
/// views are added in turn; with two, the first varies only where the weights do. The last axis of every view
/// is adjacent. numbers: {activation, its parameter}, where Operation::Copy means none.
extern const Primitive kProduct;

/// From [axes..., taps..., channels] to [axes..., channels]: the sum or largest of the taps, or with a
/// second, dense view [taps..., channels] their weighted sum. numbers: {kernels::Reduction}.
extern const Primitive kTaps;

/// kNormalize of the first input, times the second, plus the third, which are rows. numbers: {epsilon}.
extern const Primitive kLayerNorm;

/// What a pattern stands for until it joins a chain: one link, with numbers {operation}.
extern const Primitive kLink;

/// Views without a source go last.
Value applyFused(const Primitive& primitive, const Views& views, const Shape& shape,
                 std::vector<double> numbers = {});
Views viewsOf(const Node& node);

/// The link that computes an elementwise primitive on float32, if there is one.
std::optional<Operation> operationOf(const Node& node);

inline Operation operationAt(const Node& node, size_t index) {
  return static_cast<Operation>(node.integer(index));
}
constexpr double asNumber(Operation operation) { return static_cast<int>(operation); }

/// Where the packed weights of a product end with their least and greatest, or -1 if they do not.
int64_t weightRangeOf(const Node& product);

/// Whether a view of a product's output changes only along columns and with the weights, as a bias does.
bool isBias(const View& addend, const View& weights);

}  // namespace reflexarc::fusion
