#include "runtime/product_kernels.h"

#include <algorithm>

#include "graph/recurrence.h"
#include "kernels/attention.h"
#include "kernels/quantized.h"
#include "kernels/recurrence.h"
#include "kernels/winograd.h"
#include "transforms/fusion/fused_primitives.h"

namespace reflexarc {
namespace {

using fusion::Fused;
using fusion::Operation;
using kernels::kFloatBytes;
using kernels::Routine;
using Layouts = Vector<Layout>;

/// In floats: the transformed tiles of a block stay in a small second-level cache.
constexpr int64_t kWinogradBlock = 49152;
constexpr int64_t kFewestWinogradTiles = 12;

// So many threads can share the columns of a layer this large, even for one row.
constexpr int64_t kColumnParts = 8;
constexpr int64_t kFewestDividedColumns = 64;
constexpr int64_t kFewestDividedWeights = 65536;

/// The first axis, from `lowest`, from which the rest of the layout is adjacent.
size_t runStart(const Layout& layout, size_t lowest) {
  const size_t rank = layout.shape.size();
  size_t axis = rank - 1;
  while (axis > lowest && (layout.shape[axis - 1] == 1 ||
                           layout.strides[axis - 1] == elementCount(layout.shape, axis, rank))) {
    --axis;
  }
  return axis;
}

Operation activationOf(const Fused& settings, Kernel& kernel) {
  const bool isInRegisters = settings.activation == Operation::Copy || settings.activation == Operation::Relu;
  return isInRegisters ? settings.activation : kernel.onLanes(settings.activation);
}

bool isBiasAt(const Node& node, size_t input) {
  return input == fusion::firstAddendOf(node) &&
         fusion::isBias(fusion::View::at(node, input), fusion::View::at(node, 1));
}

Kernel rowProductKernel(const Node& node, Routine routine) {
  const auto& settings = node.as<Fused>();
  Layouts operands = settings.layouts;
  operands.push_back(Layout::rowMajor(settings.shape));
  const size_t output = operands.size() - 1;
  const size_t axes = settings.shape.size() - 1;
  Dims rowAxes;
  Dims matrixAxes;
  for (int64_t axis = 0; axis < static_cast<int64_t>(axes); ++axis)
    (operands[1].strides[axis] == 0 ? rowAxes : matrixAxes).push_back(axis);
  Layouts matrices;
  Layouts rows;
  for (const Layout& operand : operands) {
    matrices.push_back(operand.along(matrixAxes, operand.offset));
    rows.push_back(operand.along(rowAxes));
  }
  mergeAxes(matrices);
  mergeAxes(rows);
  const auto factor = [&](size_t operand) {
    return kernels::FactorOf<int64_t>{stridedOf(matrices[operand], operand, 1),
                                      stridedOf(rows[operand], operand, 1)};
  };

  const Layout& left = operands[0];
  const bool isDepthwise = routine == Routine::Depthwise;
  const size_t firstOfRun = isDepthwise ? left.shape.size() - 1 : runStart(left, axes);
  const Layout taps = left.between(axes, firstOfRun);
  const int64_t depth = elementCount(left.shape, axes, left.shape.size());
  const int64_t columns = settings.shape.back();
  const bool dividesColumns = (routine == Routine::Product || routine == Routine::ByteProduct) &&
                              matrixAxes.empty() && columns >= kFewestDividedColumns &&
                              depth * columns >= kFewestDividedWeights;
  const int64_t itemsPerRow = dividesColumns ? kColumnParts : 1;
  Kernel kernel{routine, elementCount(settings.shape, 0, axes) * itemsPerRow,
                (isDepthwise ? 2 * depth : depth * columns) / itemsPerRow};
  kernels::ProductOf<int64_t> product{.matrices = gridOf(matrices[0].shape),
                                      .rows = gridOf(rows[0].shape),
                                      .rowCount = elementCount(rows[0].shape),
                                      .itemsPerRow = itemsPerRow,
                                      .taps = elementCount(taps.shape),
                                      .run = elementCount(left.shape, firstOfRun, left.shape.size()),
                                      .columns = columns,
                                      .activation = activationOf(settings, kernel),
                                      .parameter = static_cast<float>(settings.parameter),
                                      .weightRange = settings.weightRange,
                                      .left = factor(0),
                                      .packed = factor(1).matrices,
                                      .output = factor(output)};
  const bool isAttention = routine == Routine::Attention;
  for (size_t i = isAttention ? kernels::kAttentionInputs : fusion::firstAddendOf(node); i < output; ++i) {
    if (isBiasAt(node, i)) {
      product.bias = factor(i).matrices;
    } else {
      product.residual = factor(i);
    }
  }
  if (routine == Routine::ByteProduct) {
    kernel.add(kernels::ByteProductOf<int64_t>{.isLeftSigned = node.inputs[0].dtype() == Dtype::Int8,
                                               .areWeightsSigned = node.inputs[1].dtype() == Dtype::Int8,
                                               .givesSums = settings.givesSums,
                                               .weightZeros = factor(kernels::kWeightZeros).matrices,
                                               .scales = factor(kernels::kScales).matrices,
                                               .scaleStep = operands[kernels::kScales].strides.back(),
                                               .scratchOperand = std::ssize(operands),
                                               .product = product});
    kernel.scratchBytes = kernels::byteProductScratch(depth);
    kernel.itemCost /= 2;
  } else if (isAttention) {
    product.columns = settings.keys;
    kernel.add(kernels::AttentionOf<int64_t>{factor(kernels::kPackedValues).matrices, columns,
                                             std::ssize(operands), product});
    kernel.scratchBytes = settings.keys * kernels::kAttentionRows * kFloatBytes;
    kernel.itemCost = settings.keys * (depth + columns);
  } else {
    kernel.add(product);
  }
  addOffsets(kernel, taps);
  return kernel;
}

Kernel winogradKernel(const Node& node) {
  const auto& settings = node.as<Fused>();
  const Layout& image = settings.layouts[0];
  const Layout& weights = settings.layouts[2];
  const int64_t tile = settings.tile;
  const auto side = [&](size_t axis) {
    const int64_t outputs = settings.shape[1 + axis];
    return kernels::WinogradSideOf<int64_t>{image.shape[1 + axis], settings.padBefore[axis], outputs,
                                            (outputs + tile - 1) / tile, weights.strides[axis]};
  };
  const int64_t products = (tile + 2) * (tile + 2);
  const int64_t channels = weights.shape[2];
  const int64_t columns = weights.shape[3];
  Kernel kernel{Routine::Winograd, image.shape[0] * side(0).tiles * side(1).tiles,
                products * channels * columns};
  kernels::WinogradOf<int64_t> parameters{
      .tile = tile,
      .height = side(0),
      .width = side(1),
      .channels = channels,
      .columns = columns,
      .weightsOffset = weights.offset,
      .channelStride = weights.strides[2],
      .columnStride = weights.strides[3],
      .blockTiles = std::clamp<int64_t>(kWinogradBlock / (products * (channels + columns)) & -4,
                                        kFewestWinogradTiles, kernels::kMostWinogradTiles),
      .imageOffset = image.offset,
      .activation = activationOf(settings, kernel),
      .parameter = static_cast<float>(settings.parameter),
      .outputOperand = std::ssize(node.inputs)};
  for (size_t i = fusion::firstAddendOf(node); i < node.inputs.size(); ++i) {
    const Layout& addend = settings.layouts[i];
    (isBiasAt(node, i) ? parameters.bias : parameters.residual) =
        stridedOf(addend.between(0, 3, addend.offset), i, 1);
  }
  kernel.scratchBytes =
      kFloatBytes * kernels::winogradScratch(products, parameters.blockTiles, channels, columns);
  return kernel.add(parameters);
}

Kernel recurrenceKernel(const Node& node) {
  const Shape& given = node.inputs[0].shape();
  const int64_t gates = prim::isLstmRecurrence(node) ? 4 : 3;
  const int64_t size = node.type().shape[2];
  Kernel kernel{Routine::Recurrence, given[1], given[0] * gates * size * size,
                ((gates + 1) * size + kernels::kMostJoinedInputs) * kFloatBytes * kernels::kRecurrenceRows};
  return kernel.add(
      kernels::RecurrenceOf<int64_t>{gates, size, prim::joinedInputsOf(node), given[0], given[1]});
}

}  // namespace

Kernel productKernel(const Node& node) {
  if (node.is(fusion::kProduct)) return rowProductKernel(node, Routine::Product);
  if (node.is(fusion::kDepthwise)) return rowProductKernel(node, Routine::Depthwise);
  if (node.is(fusion::kByteProduct)) return rowProductKernel(node, Routine::ByteProduct);
  if (node.is(fusion::kAttention)) return rowProductKernel(node, Routine::Attention);
  if (node.is(fusion::kWinograd)) return winogradKernel(node);
  return node.is(fusion::kPackedRecurrence) ? recurrenceKernel(node) : Kernel();
}

}  // namespace reflexarc
