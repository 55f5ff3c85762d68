#include "runtime/fast_kernels.h"

#include "graph/fourier.h"
#include "graph/quantized.h"
#include "kernels/cells.h"
#include "kernels/fourier.h"
#include "kernels/quantized.h"
#include "kernels/reduce.h"
#include "kernels/rows.h"
#include "runtime/product_kernels.h"
#include "transforms/fusion/fused_primitives.h"

// Turns nodes into the plain descriptions that src/kernels runs.
namespace reflexarc {
namespace {

using fusion::Fused;
using kernels::Reduction;
using kernels::Routine;
using Layouts = Vector<Layout>;

// In multiply-adds.
constexpr int64_t kLinkCost = 4;
constexpr int64_t kExponentialCost = 16;
constexpr int64_t kFourierCost = 64;

Kernel assemblyKernel(const Node& node) {
  const size_t count = node.inputs.size();
  Kernel kernel = copyKernel(node.type().dtype, count);
  for (size_t i = 0; i < count; ++i) {
    const fusion::View place = node.is(fusion::kStrided) ? fusion::View::dense({}, node.type().shape)
                                                         : fusion::View::at(node, count + i);
    const Dims order = place.memoryOrder();
    const Layout& part = node.as<Fused>().layouts[i];
    addCopy(kernel, i, part.along(order, part.offset), place.layout().along(order, place.offset));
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

Kernel tapsKernel(const Node& node) {
  const auto& settings = node.as<Fused>();
  const Layout& patches = settings.layouts[0];
  const size_t axes = settings.shape.size() - 1;
  const Layout taps = patches.between(axes, patches.shape.size() - 1, patches.offset);
  Layout rows[] = {patches.between(0, axes)};
  mergeAxes(rows);
  const int64_t channels = settings.shape.back();
  Kernel kernel{Routine::Taps, elementCount(rows[0].shape), elementCount(taps.shape) * channels};
  kernel.add(kernels::TapsOf<int64_t>{gridOf(rows[0].shape), stridedOf(rows[0], 0, 1),
                                      elementCount(taps.shape), channels, settings.reduction});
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

Kernel fourierKernel(const Node& node) {
  const Value& signal = node.inputs[0];
  const auto& [points, parts, isInverse] = node.as<prim::Spectrum>();
  const int64_t length = node.inputs[1].dim(0);
  Kernel kernel{Routine::Fourier, elementCount(signal.shape(), 0, signal.rank() - 2), length * kFourierCost,
                length * kernels::kFourierScratchPerPoint};
  return kernel.add(
      kernels::FourierOf<int64_t>{length, {signal.dim(-2), signal.dim(-1)}, {points, parts}, isInverse});
}

/// Between float32 and levels with one scale and one zero point.
Kernel levelsKernel(const Node& node) {
  const bool quantizes = node.is(prim::kQuantize);
  const Dtype levels = node.inputs[quantizes ? 2 : 0].dtype();
  if (itemSize(levels) != 1 || node.inputs[quantizes ? 1 : 2].dtype() != Dtype::Float32 ||
      node.inputs[1].rank() > 0 || node.inputs[2].rank() > 0)
    return {};
  Kernel kernel{quantizes ? Routine::Quantize : Routine::Dequantize, elementCount(node.type().shape),
                2 * kLinkCost};
  return kernel.add(kernels::LevelsOf<int64_t>{levels == Dtype::Int8});
}

}  // namespace

Kernel fastKernel(const Node& node) {
  if (node.is(fusion::kStrided) || node.is(fusion::kAssemble)) return assemblyKernel(node);
  if (node.is(fusion::kChain)) return chainKernel(node);
  if (Kernel kernel = productKernel(node)) return kernel;
  if (node.is(prim::kQuantize) || node.is(prim::kDequantize)) return levelsKernel(node);
  if (node.is(fusion::kTaps)) return tapsKernel(node);
  const Value& x = node.inputs[0];
  if (x.dtype() != Dtype::Float32 || x.rank() == 0 || elementCount(x.shape()) == 0) return {};
  if (node.is(prim::kFourier)) return fourierKernel(node);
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
