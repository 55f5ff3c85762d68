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
  Vector<Layout> layouts{};
  Shape shape{};
  /// Of kChain.
  Vector<Link> links{};
  /// Of the products; Copy is none. `parameter` is its second operand.
  Operation activation = Operation::Copy;
  double parameter = 0;
  /// Of kProduct: where its packed weights end with their least and greatest, or -1 if they do not.
  int64_t weightRange = -1;
  /// Of kTaps.
  kernels::Reduction reduction = kernels::Reduction::Sum;
  /// Of kByteProduct: whether it gives its int32 sums, unscaled.
  bool givesSums = false;
  /// Of kWinograd: the side of its tiles, and the padding above and to the left.
  int64_t tile = 0;
  Dims padBefore{};
  /// Of kAttention: how many there are.
  int64_t keys = 0;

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

// These take the addends and the activation of a kProduct, after their own views.
/// From [axes..., taps..., channels] and weights [axes..., taps * channels] to [axes..., channels].
extern const Primitive kDepthwise;
/// kProduct on levels, with the views that kernels::ByteProductInput lists.
extern const Primitive kByteProduct;
/// A 3x3 convolution of dense images [N, height, width, C]. Its other views are the transformed and packed
/// weights, over the output's axes, and the plain ones [3, 3, C, M].
extern const Primitive kWinograd;

/// The views that kernels::AttentionInput lists, and then the mask if any, all over the output's leading
/// axes.
extern const Primitive kAttention;
/// What stands for it between the passes, on the same inputs before they are packed.
extern const Primitive kAttentionPattern;

/// kRecurrence, with its weight transposed and packed.
extern const Primitive kPackedRecurrence;

/// From [axes..., taps..., channels] to [axes..., channels]: the sum or largest of the taps.
extern const Primitive kTaps;

/// kNormalize of the first input, times the second, plus the third, which are rows. Its settings are
/// kNormalize's.
extern const Primitive kLayerNorm;

/// Views without a source go last. They and `shape` replace what `settings` has.
Value applyFused(const Primitive& primitive, const Views& views, const Shape& shape, Fused settings = {});
Views viewsOf(const Node& node);

/// The link that computes an elementwise primitive on float32, if there is one.
std::optional<Operation> laneOperationOf(const Node& node);

/// How many views a product has before its addends; 0 for any other operator.
size_t firstAddendOf(const Node& node);

/// Whether a view of a product's output changes only along columns and with the weights, as a bias does.
bool isBias(const View& addend, const View& weights);

}  // namespace reflexarc::fusion
