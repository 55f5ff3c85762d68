#pragma once

#include "graph/walk.h"
#include "graph/window.h"
#include "transforms/fusion/fused_primitives.h"

// The parts of `fuse`. Each function that gives an optional or a Value may give nothing, to leave a node
// alone.
namespace reflexarc::fusion {

/// Knows, while a graph is rebuilt, which new values have several users. Others may be fused into their user.
class Sharing {
 public:
  /// Rebuilds `roots` through `rule`, which sees only nodes with one output and no empty tensors.
  static Values rebuildWith(const Values& roots, Value (*rule)(const Node&, const Values&, const Sharing&));

  /// Whether `value` can take on work that also reads `other`: a static node must stay static.
  bool canAbsorb(const Value& value, const Value& other) const {
    return !shared_.has(value) && (!value->isStatic || other->isStatic);
  }

 private:
  ValueMap shared_;
};

/// Finds layers that an exporter spelled out, and folds scales into the weights of convolutions.
Value recognisePattern(const Node& node, const Values& inputs, const Sharing& sharing);

// Data movement.
std::optional<View> lowerMovement(const Node& node, const Values& inputs, const Sharing& sharing);
/// `parts` copied in turn to `places` in a new tensor.
Value assemble(Views parts, const Views& places, const Shape& shape);
/// Dense, with `fill` around it. Negative amounts crop.
View padded(View x, const Dims& before, const Dims& after, const Value& fill);

// Elementwise operators.
std::optional<View> lowerElementwise(const Node& node, const Values& inputs, const Sharing& sharing);

// Products.
/// What a product of levels takes beside them; all empty for one of floats.
struct Quantisation {
  Value leftZero{};
  /// These broadcast over the product. Without scales it gives int32 sums.
  Value weightZeros{};
  Value scales{};
};
/// Whether it is a matmul or a convolution whose rank leaves room for its views.
bool isLowerableProduct(const Node& node);
/// Copies if it must.
View withAdjacentColumns(const View& view);
View lowerMatmul(const Value& left, const Value& right);
View multiplied(View left, const View& right, const Quantisation& quantisation);
struct Packed {
  View view;
  /// See Fused::weightRange.
  int64_t range = -1;
};
/// From [batch..., depth..., columns] to [batch..., size].
Packed packWeights(const View& weights, size_t batchRank);
/// `left` is [axes..., taps..., run], and `packed` broadcasts over the axes.
Value product(const View& left, const Packed& packed, const Shape& shape, const Quantisation& quantisation);
/// The product that also applies `operation` to its result and `operand`, a view of its output.
Value withEpilogue(const Node& product, Operation operation, const View& operand);

// Convolution and pooling.
/// The order that moves axis 1 to the end.
Dims channelsLast(size_t rank);
std::optional<View> lowerWindowed(const Node& node, const Values& inputs);
/// The views have the axes of the node's own inputs.
View lowerConvolution(const Node& node, const View& x, const View& weights, const Quantisation& quantisation);
/// Winograd's method, where it pays. `x` is [N, height, width, C], and `weights` [3, 3, C, M].
std::optional<View> lowerToTiles(const View& x, const View& weights, const Window& window);

// Attention.
/// softmax(queries @ keys * scale + mask) @ values, where `mixing` is the last product.
Value matchAttention(const Node& mixing, const Values& inputs, const Sharing& sharing);
View lowerAttention(const Node& node, const Values& inputs);

// Quantised operands.
std::optional<View> lowerLevels(const Node& node, const Values& inputs, const Sharing& sharing);
/// `packWeights` for int8 and uint8.
View packLevels(const View& weights, size_t batchRank);

/// The number that a constant holds, if it has one element.
std::optional<double> scalarOf(const Value& value);

}  // namespace reflexarc::fusion
