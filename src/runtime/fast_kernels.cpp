#include "runtime/fast_kernels.h"

#include "kernels/product.h"
#include "kernels/reduce.h"
#include "kernels/rows.h"
#include "transforms/fusion/fused_primitives.h"

// Turns nodes into the plain descriptions that src/kernels runs.
namespace reflexarc {
namespace {

using fusion::Fused;
using fusion::Operation;
using kernels::Reduction;
using kernels::Routine;
using Layouts = std::vector<Layout>;

// In multiply-adds.
constexpr int64_t kLinkCost = 4;
constexpr int64_t kExponentialCost = 16;

Layout along(const Layout& layout, const Dims& axes, int64_t offset = 0) {
  return {pickDims(layout.shape, axes), pickDims(layout.strides, axes), offset};
}

Dims axesBetween(size_t first, size_t end) {
  return dimRange(static_cast<int64_t>(first), static_cast<int64_t>(end));
}

Kernel assemblyKernel(const Node& node) {
  const size_t count = node.inputs.size();
  Kernel kernel = copyKernel(node.type().dtype, count);
  for (size_t i = 0; i < count; ++i) {
    const fusion::View place = node.is(fusion::kStrided) ? fusion::View::dense({}, node.type().shape)
                                                         : fusion::View::at(node, count + i);
    const Dims order = place.memoryOrder();
    const Layout& part = node.as<Fused>().layouts[i];
    addCopy(kernel, i, along(part, order, part.offset), along(place.layout(), order, place.offset));
  }
  return kernel;
}

Kernel chainKernel(const Node& node) {
  const auto& settings = node.as<Fused>();
  Layouts layouts = settings.layouts;
  layouts.push_back(Layout::rowMajor(settings.shape));
  mergeAxes(layouts);
  const int64_t output = std::ssize(node.inputs);
  Kernel kernel{Routine::Chain, elementCount(settings.shape), kLinkCost * std::ssize(settings.links)};
  kernel.add(kernels::ChainOf<int64_t>{gridOf(layouts[0].shape), output + 1, std::ssize(settings.links)});
  for (size_t i = 0; i < layouts.size(); ++i) {
    kernel.add(stridedOf(layouts[i], i,
                         itemSize(i < node.inputs.size() ? node.inputs[i].dtype() : node.type().dtype)));
  }
  for (const auto& [operation, a, b] : settings.links) {
    kernel.add(kernels::LinkOf<int64_t>{kernel.onLanes(operation), a == fusion::kCarried ? output : a,
                                        b == fusion::kCarried ? output : b});
  }
  return kernel;
}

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

Kernel tapsKernel(const Node& node) {
  const auto& settings = node.as<Fused>();
  const Layout& patches = settings.layouts[0];
  const size_t axes = settings.shape.size() - 1;
  const Layout taps = along(patches, axesBetween(axes, patches.shape.size() - 1), patches.offset);
  Layout rows[] = {along(patches, axesBetween(0, axes))};
  mergeAxes(rows);
  const int64_t channels = settings.shape.back();
  Kernel kernel{Routine::Taps, elementCount(rows[0].shape), elementCount(taps.shape) * channels};
  kernel.add(kernels::TapsOf<int64_t>{gridOf(rows[0].shape), stridedOf(rows[0], 0, 1),
                                      elementCount(taps.shape), channels, settings.reduction,
                                      node.inputs.size() > 1 ? settings.layouts[1].offset : -1});
  addOffsets(kernel, taps);
  return kernel;
}

/// Reductions along one axis, and the best of each row.
Kernel reductionKernel(const Node& node, Routine routine, Reduction reduction, size_t axis) {
  const Shape& shape = node.inputs[0].shape();
  const int64_t inner = elementCount(shape, axis + 1, shape.size());
  if (routine == Routine::ArgBest && inner > 1) return {};
  Kernel kernel{routine, elementCount(shape, 0, axis), shape[axis] * inner};
  kernel.add(kernels::ReduceOf<int64_t>{reduction, shape[axis], inner});
  return kernel;
}

/// Layers along the last axis.
Kernel rowKernel(const Node& node) {
  const Shape& shape = node.type().shape;
  const int64_t length = shape.back();
  Kernel kernel{Routine::None, elementCount(shape, 0, shape.size() - 1), length * kExponentialCost};
  if (node.is(prim::kSoftmax) || node.is(prim::kLogSoftmax)) {
    kernel.routine = Routine::Softmax;
    kernel.add(kernels::SoftmaxOf<int64_t>{length, node.is(prim::kLogSoftmax)});
  } else if (node.is(prim::kNormalize) || node.is(fusion::kLayerNorm)) {
    kernel.routine = Routine::Normalize;
    kernel.add(kernels::NormalizeOf<int64_t>{length, static_cast<float>(node.as<prim::Normalizing>().epsilon),
                                             node.is(fusion::kLayerNorm)});
  } else if (node.is(prim::kLstmCell) || node.is(prim::kGruCell)) {
    kernel.routine = node.is(prim::kLstmCell) ? Routine::LstmCell : Routine::GruCell;
    kernel.add(kernels::CellOf<int64_t>{length});
  }
  return kernel;
}

Kernel productKernel(const Node& node) {
  const auto& settings = node.as<Fused>();
  Layouts operands = settings.layouts;
  operands.push_back(Layout::rowMajor(settings.shape));
  const size_t output = operands.size() - 1;
  const size_t axes = settings.shape.size() - 1;
  Dims rowAxes;
  Dims matrixAxes;
  for (const int64_t axis : axesBetween(0, axes))
    (operands[1].strides[axis] == 0 ? rowAxes : matrixAxes).push_back(axis);
  Layouts matrices;
  Layouts rows;
  for (const Layout& operand : operands) {
    matrices.push_back(along(operand, matrixAxes, operand.offset));
    rows.push_back(along(operand, rowAxes));
  }
  mergeAxes(matrices);
  mergeAxes(rows);
  const auto factor = [&](size_t operand) {
    return kernels::FactorOf<int64_t>{stridedOf(matrices[operand], operand, 1),
                                      stridedOf(rows[operand], operand, 1)};
  };

  const Layout& left = operands[0];
  const size_t firstOfRun = runStart(left, axes);
  const Layout taps = along(left, axesBetween(axes, firstOfRun));
  Kernel kernel{Routine::Product, elementCount(settings.shape, 0, axes),
                elementCount(left.shape, axes, left.shape.size()) * settings.shape.back()};
  const bool activatesInRegisters =
      settings.activation == Operation::Copy || settings.activation == Operation::Relu;
  kernels::ProductOf<int64_t> product{
      .matrices = gridOf(matrices[0].shape),
      .rows = gridOf(rows[0].shape),
      .rowCount = elementCount(rows[0].shape),
      .taps = elementCount(taps.shape),
      .run = elementCount(left.shape, firstOfRun, left.shape.size()),
      .columns = settings.shape.back(),
      .activation = activatesInRegisters ? settings.activation : kernel.onLanes(settings.activation),
      .parameter = static_cast<float>(settings.parameter),
      .weightRange = settings.weightRange,
      .left = factor(0),
      .packed = factor(1).matrices,
      .output = factor(output)};
  for (size_t i = 2; i < output; ++i) {
    if (i == 2 && fusion::isBias(fusion::View::at(node, i), fusion::View::at(node, 1))) {
      product.bias = factor(i).matrices;
    } else {
      product.residual = factor(i);
    }
  }
  addOffsets(kernel.add(product), taps);
  return kernel;
}

}  // namespace

Kernel fastKernel(const Node& node) {
  if (node.is(fusion::kStrided) || node.is(fusion::kAssemble)) return assemblyKernel(node);
  if (node.is(fusion::kChain)) return chainKernel(node);
  if (node.is(fusion::kProduct)) return productKernel(node);
  if (node.is(fusion::kTaps)) return tapsKernel(node);
  const Value& x = node.inputs[0];
  if (x.dtype() != Dtype::Float32 || x.rank() == 0 || elementCount(x.shape()) == 0) return {};
  if (node.is(prim::kArgMax)) {
    const auto& [axis, largestFirst] = node.as<prim::Ranking>();
    return reductionKernel(node, Routine::ArgBest, largestFirst ? Reduction::Max : Reduction::Min, axis);
  }
  if (node.is(prim::kSum) || node.is(prim::kMax) || node.is(prim::kMin)) {
    const Dims& axes = node.as<prim::Reduced>().axes;
    const Reduction reduction = node.is(prim::kSum)   ? Reduction::Sum
                                : node.is(prim::kMax) ? Reduction::Max
                                                      : Reduction::Min;
    return axes.size() == 1 ? reductionKernel(node, Routine::Reduce, reduction, axes[0]) : Kernel();
  }
  return node.type().shape.empty() ? Kernel() : rowKernel(node);
}

}  // namespace reflexarc
