#pragma once

#include "graph/primitives.h"
#include "kernels/reduce.h"
#include "transforms/fusion/view.h"

// The operators that fusion builds. Each has a decomposition, which debug mode checks its kernel against.
namespace reflexarc::fusion {

using kernels::Operation;

/// One operation of a chain. An operand is an input's index or kCarried.
struct Link {
  Operation operation;
  int a;
  int b;
};
/// The result of the link before.
inline constexpr int kCarried = -1;

/// The settings of an operator that reads through views.
struct Fused {
  /// One for each input, and then those of the output.
  std::vector<Layout> layouts{};
  Shape shape{};
  /// Of kChain.
  std::vector<Link> links{};
  /// Of kProduct; Copy is none. `parameter` is its second operand.
  Operation activation = Operation::Copy;
  double parameter = 0;
  /// Of kProduct: where its packed weights end with their least and greatest, or -1 if they do not.
  int64_t weightRange = -1;
  /// Of kTaps.
  kernels::Reduction reduction = kernels::Reduction::Sum;

  void spell(Spelling& spelling) const;
};

/// A copy of its one view.
extern const Primitive kStrided;

/// Copies the views of its inputs, in turn, to as many further views of its output.
extern const Primitive kAssemble;

/// Elementwise links. Along the innermost axis, every view has a stride of 0 or 1.
extern const Primitive kChain;

/// From left [axes..., taps..., run] and packed weights [axes..., size] to [axes..., columns]. Up to two more
/// views are added in turn; with two, the first varies only where the weights do. The last axis of every view
/// is adjacent.
extern const Primitive kProduct;

/// From [axes..., taps..., channels] to [axes..., channels]: the sum or largest of the taps, or with a
/// second, dense view [taps..., channels] their weighted sum.
extern const Primitive kTaps;

/// kNormalize of the first input, times the second, plus the third, which are rows. Its settings are
/// kNormalize's.
extern const Primitive kLayerNorm;

/// Views without a source go last. They and `shape` replace what `settings` has.
Value applyFused(const Primitive& primitive, const Views& views, const Shape& shape, Fused settings = {});
Views viewsOf(const Node& node);

/// The link that computes an elementwise primitive on float32, if there is one.
std::optional<Operation> laneOperationOf(const Node& node);

/// Whether a view of a product's output changes only along columns and with the weights, as a bias does.
bool isBias(const View& addend, const View& weights);

}  // namespace reflexarc::fusion
