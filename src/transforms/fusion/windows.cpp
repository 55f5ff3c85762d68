#include <limits>
#include <numeric>

#include "graph/ops.h"
#include "kernels/reduce.h"
#include "transforms/fusion/passes.h"

// Everything here works channels-last, on [N, in..., C]. The change of layout is a view, which elementwise
// operators keep, so it costs one copy before the first convolution and one after the last.
namespace reflexarc::fusion {
namespace {

using kernels::Reduction;

/// [N, out..., taps..., C].
View patchesOf(const View& x, const Window& window, const Value& fill) {
  const size_t spatial = window.size.size();
  const auto around = [](const Dims& amounts) { return joinDims(joinDims({0}, amounts), {0}); };
  View patches = padded(x, around(window.padBefore), around(window.padAfter), fill);
  patches.strides = stridesOf(patches.shape);
  for (size_t axis = 0; axis < spatial; ++axis) {
    const int64_t positions = (patches.shape[1 + axis] - window.span(axis)) / window.stride[axis] + 1;
    const int64_t tapStride = window.size[axis] > 1 ? patches.strides[1 + axis] * window.dilation[axis] : 0;
    patches = patches.withAxis(1 + spatial + axis, window.size[axis], tapStride)
                  .sliced(1 + axis, 0, positions, window.stride[axis]);
  }
  return patches;
}

/// The shape of what is left of patches when their taps are reduced.
Shape withoutTaps(const View& patches) {
  return joinDims(subDims(patches.shape, 0, patches.rank() / 2), {patches.shape.back()});
}

View reduceTaps(const View& patches, Reduction reduction) {
  const Shape shape = withoutTaps(patches);
  return View::dense(applyFused(kTaps, {patches}, shape, {.reduction = reduction}), shape);
}

/// `weights` is [groups, taps..., C / groups, M / groups].
View convolve(const View& x, const View& weights, const Window& window, const Quantisation& quantisation) {
  const size_t spatial = window.size.size();
  const int64_t groups = weights.shape[0];
  const int64_t depth = weights.shape[spatial + 1];
  const int64_t columns = weights.shape[spatial + 2];
  const bool areFloats = !quantisation.leftZero;
  const Value fill = areFloats ? ops::scalar(0) : quantisation.leftZero;
  if (areFloats && groups > 1 && depth == 1) {
    Shape shape = x.shape;
    shape.back() *= columns;
    const View repeated = x.withAxis(x.rank(), columns, 0).reshaped(shape);
    const View perTap =
        weights.permuted(insertDim(dimRange(1, static_cast<int64_t>(spatial) + 3), spatial, 0));
    const View patches = patchesOf(repeated, window, fill);
    shape = withoutTaps(patches);
    const int64_t size = elementCount(perTap.shape);
    const View row =
        perTap.compacted().reshaped({size}).broadcast(joinDims(subDims(shape, 0, 1 + spatial), {size}));
    return View::dense(applyFused(kDepthwise, {patches, row}, shape), shape);
  }
  if (areFloats && groups == 1) {
    if (auto tiled = lowerToTiles(x, weights.reshaped(subDims(weights.shape, 1)), window)) return *tiled;
  }
  View patches = patchesOf(x, window, fill);
  const Shape positions = subDims(patches.shape, 0, 1 + spatial);
  patches = patches.sliced(patches.rank() - 1, 0, depth).withAxis(1 + spatial, groups, depth);
  const Value result =
      product(patches, packWeights(weights, 1), joinDims(positions, {groups, columns}), quantisation);
  return View::dense(result, joinDims(positions, {groups * columns}));
}

/// What each input gives through each tap, as [N, in..., taps..., M]. `weights` is as for `convolve`.
View contributions(const View& x, const View& weights) {
  const size_t spatial = x.rank() - 2;
  const int64_t groups = weights.shape[0];
  const int64_t depth = weights.shape[spatial + 1];
  const int64_t columns = weights.shape.back();
  const Shape taps = subDims(weights.shape, 1, 1 + spatial);
  const int64_t tapCount = elementCount(taps);
  const View rows = x.reshaped({elementCount(x.shape, 0, 1 + spatial), groups, depth});
  const View matrices = weights.reshaped({groups, tapCount, depth, columns})
                            .permuted({0, 2, 1, 3})
                            .reshaped({groups, depth, tapCount * columns});
  return multiplied(rows.permuted({1, 0, 2}), matrices, {})
      .reshaped({groups, rows.shape[0], tapCount, columns})
      .permuted({1, 2, 0, 3})
      .reshaped(joinDims(joinDims(subDims(x.shape, 0, 1 + spatial), taps), {groups * columns}));
}

/// Each output adds up the contributions that reach it, and those that are a stride apart take the same few
/// taps. No weight meets an inserted zero, which would make NaN of an infinite one.
View convolveTransposed(const View& x, const View& weights, const Window& window, const Shape& shape) {
  const size_t spatial = window.size.size();
  const View given = contributions(x, weights);
  const View whole = View::dense({}, shape);
  Views parts{View::of(ops::scalar(0)).broadcast(shape)};
  Views places{whole};
  Dims phaseCounts;
  for (size_t axis = 0; axis < spatial; ++axis) {
    const int64_t period = window.stride[axis] / std::gcd(window.stride[axis], window.dilation[axis]);
    phaseCounts.push_back(std::min(period, window.size[axis]));
  }
  for (int64_t phase = 0; phase < elementCount(phaseCounts); ++phase) {
    View taps = given;
    View place = whole;
    Window part = Window{.size = window.size}.completed(spatial);
    int64_t digits = phase;
    for (size_t axis = 0; axis < spatial; digits /= phaseCounts[axis++]) {
      const int64_t stride = window.stride[axis];
      const int64_t common = std::gcd(stride, window.dilation[axis]);
      const int64_t tapStep = stride / common;
      const int64_t firstTap = digits % phaseCounts[axis];
      part.size[axis] = (window.size[axis] - firstTap + tapStep - 1) / tapStep;
      part.dilation[axis] = window.dilation[axis] / common;
      taps.slice(1 + spatial + axis, firstTap + (part.size[axis] - 1) * tapStep, part.size[axis], -tapStep);
      // Through the first tap, input i reaches output i * stride + shift.
      const int64_t shift = firstTap * window.dilation[axis] - window.padBefore[axis];
      const int64_t firstOutput = (shift % stride + stride) % stride;
      const int64_t firstInput = (firstOutput - shift) / stride;
      const int64_t count = (shape[1 + axis] - firstOutput + stride - 1) / stride;
      place.slice(1 + axis, firstOutput, count, stride);
      part.padBefore[axis] = part.span(axis) - 1 - firstInput;
      part.padAfter[axis] = firstInput + count - x.shape[1 + axis];
    }
    if (elementCount(place.shape) == 0) continue;
    const auto around = [&](const Dims& amounts) {
      return joinDims(insertDim(amounts, 0, 0), Dims(spatial + 1, 0));
    };
    View patches = padded(taps, around(part.padBefore), around(part.padAfter), ops::scalar(0));
    patches.strides = stridesOf(patches.shape);
    for (size_t axis = 1; axis <= spatial; ++axis) {
      patches.shape[axis] = place.shape[axis];
      patches.strides[spatial + axis] += part.dilation[axis - 1] * patches.strides[axis];
    }
    parts.push_back(reduceTaps(patches, Reduction::Sum));
    places.push_back(place);
    if (place.shape == shape) return parts.back();
  }
  return View::dense(assemble(std::move(parts), places, shape), shape);
}

/// The gradients of convolutions are products with these patches.
View lowerUnfold(const Node& node, const View& x, const Window& window) {
  const auto firstTap = static_cast<int64_t>(x.rank()) - 1;
  const int64_t channels = 2 * firstTap - 1;
  const Dims order = joinDims(joinDims({0, channels}, dimRange(firstTap, channels)), dimRange(1, firstTap));
  return patchesOf(x, window, ops::scalar(0)).permuted(order).reshaped(node.type().shape);
}

}  // namespace

Dims channelsLast(size_t rank) {
  return joinDims(joinDims({0}, dimRange(2, static_cast<int64_t>(rank))), {1});
}

View lowerConvolution(const Node& node, const View& x, const View& weights,
                      const Quantisation& quantisation) {
  const auto& sliding = node.as<prim::Sliding>();
  const Dims order = channelsLast(x.rank());
  const int64_t perGroup = weights.shape[0] / sliding.groups;
  const View grouped =
      weights.sliced(0, 0, perGroup).withAxis(0, sliding.groups, perGroup * weights.strides[0]);
  const Dims tapsFirst = joinDims({0}, dimRange(3, static_cast<int64_t>(grouped.rank())));
  const View images = x.permuted(order);
  const View result =
      node.is(prim::kConv)
          ? convolve(images, grouped.permuted(joinDims(tapsFirst, {2, 1})), sliding.window, quantisation)
          : convolveTransposed(images, grouped.permuted(joinDims(tapsFirst, {1, 2})), sliding.window,
                               pickDims(node.type().shape, order));
  return result.permuted(invertPermutation(order));
}

std::optional<View> lowerWindowed(const Node& node, const Values& inputs) {
  if (node.is(prim::kConv) || node.is(prim::kConvTranspose))
    return lowerConvolution(node, View::of(inputs[0]), View::of(inputs[1]), {});
  const bool isMax = node.is(prim::kMaxPool);
  if (!isMax && !node.is(prim::kSumPool) && !node.is(prim::kUnfold)) return std::nullopt;
  const Dims order = channelsLast(inputs[0].rank());
  const View x = View::of(inputs[0]).permuted(order);
  const Window& window = node.as<prim::Sliding>().window;
  if (node.is(prim::kUnfold)) return lowerUnfold(node, x, window);
  const View patches =
      patchesOf(x, window, ops::scalar(isMax ? -std::numeric_limits<double>::infinity() : 0));
  return reduceTaps(patches, isMax ? Reduction::Max : Reduction::Sum).permuted(invertPermutation(order));
}

}  // namespace reflexarc::fusion
