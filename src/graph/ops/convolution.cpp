// Convolution and pooling. Each decomposes into `unfold` or `fold`, which are each other's gradients.
#include <cmath>

#include "graph/any_rows.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

using prim::Sliding;

const Window& windowOf(const Node& node) { return node.as<Sliding>().window; }
int64_t groupsOf(const Node& node) { return node.as<Sliding>().groups; }

Shape leadingAxes(const Value& x) { return subDims(x.shape(), 0, 2); }

size_t spatialRank(const Value& x) {
  if (x.rank() < 3) fail(ErrorCode::Shape, "expected [batch, channels, positions...], got {}", x.shape());
  return x.rank() - 2;
}

/// [N, C, taps..., out...] in an image.
Layout patchesIn(const Shape& image, const Window& window) {
  const Dims strides = stridesOf(image);
  Dims taps = subDims(strides, 2);
  Dims positions = taps;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    taps[axis] *= window.dilation[axis];
    positions[axis] *= window.stride[axis];
  }
  return {joinDims(joinDims(subDims(image, 0, 2), window.size), window.positions(image)),
          joinDims(joinDims(subDims(strides, 0, 2), taps), positions)};
}

Window unpadded(Window window) {
  window.padBefore = window.padAfter = Dims(window.size.size(), 0);
  return window;
}

Value foldPatches(const Value& patches, const Window& window, const Shape& spatial) {
  return applyOne(prim::kFold, {patches}, {Sliding{.window = unpadded(window), .image = spatial}});
}

Types inferUnfold(const Node& node) {
  const Value& x = node.inputs[0];
  const Window& window = windowOf(node);
  return {{x.dtype(),
           joinDims(insertDim(leadingAxes(x), 2, elementCount(window.size)), window.positions(x.shape()))}};
}

Kernel unfoldKernel(const Node& node) {
  return readStrided(node, patchesIn(node.inputs[0].shape(), windowOf(node)));
}

Kernel foldKernel(const Node& node) {
  const Layout patches = patchesIn(node.type().shape, windowOf(node));
  return accumulateKernel(node, Combine::Add, Layout::rowMajor(patches.shape), patches);
}

/// Rows join the images' own batch axis.
Values batchImages(const Batched& b) {
  Values inputs = b.inputs;
  inputs[0] = flatten(inputs[0], 0, 1);
  return {reshape(rebuild(b.node, inputs)[0], insertDim(b.node.type().shape, 0, b.size))};
}

/// With a weight for each row, rows become groups.
Values batchConvolution(const Batched& b) {
  if (!b.isBatched[1]) return batchImages(b);
  const Shape shape = insertDim(b.node.type().shape, 1, b.size);
  if (b.size == 0) return {transpose(full(shape, 0, b.node.type().dtype), 0, 1)};
  // The kernels pack each group, so their count cannot be left to the call.
  if (followsRows(b.size) && scope().anyRows != nullptr) throw RowsMatter();
  const Attributes attributes{Sliding{windowOf(b.node), groupsOf(b.node) * b.size}};
  const Values inputs{flatten(transpose(b.withBatch(0), 0, 1), 1, 2), flatten(b.inputs[1], 0, 1)};
  return {transpose(reshape(applyOne(*b.node.primitive, inputs, attributes), shape), 0, 1)};
}

[[noreturn]] void failChannels(const Node& node) {
  fail(ErrorCode::Shape, "a weight of {} in {} groups does not fit the input {}", node.inputs[1].shape(),
       groupsOf(node), node.inputs[0].shape());
}

Types inferConv(const Node& node) {
  const Value& x = node.inputs[0];
  const Value& weight = node.inputs[1];
  const int64_t groups = groupsOf(node);
  if (!compatible({x.dim(1)}, {elementCount({weight.dim(1), groups})}) || weight.dim(0) % groups > 0)
    failChannels(node);
  return {{x.dtype(), joinDims({x.dim(0), weight.dim(0)}, windowOf(node).positions(x.shape()))}};
}

Values decomposeConv(const Node& node) {
  const Value& weight = node.inputs[1];
  const Shape& shape = node.type().shape;
  const int64_t groups = groupsOf(node);
  const int64_t depth = elementCount(weight.shape(), 1, weight.rank());
  const Value patches = reshape(unfold(node.inputs[0], windowOf(node)),
                                {shape[0], groups, depth, elementCount(shape, 2, shape.size())});
  return {reshape(matmul(reshape(weight, {groups, weight.dim(0) / groups, depth}), patches), shape)};
}

/// What the windows of a transposed convolution cover, before cropping.
Shape coveredShape(const Value& x, const Window& window) {
  Shape covered = subDims(x.shape(), 2);
  for (size_t axis = 0; axis < covered.size(); ++axis) {
    if (covered[axis] == 0) fail(ErrorCode::Shape, "the input {} has no positions", x.shape());
    if (covered[axis] != kUnknown)
      covered[axis] = (covered[axis] - 1) * window.stride[axis] + window.span(axis);
  }
  return covered;
}

Types inferConvTranspose(const Node& node) {
  const Value& x = node.inputs[0];
  const Value& weight = node.inputs[1];
  const Window& window = windowOf(node);
  if (!compatible({x.dim(1)}, {weight.dim(0)}) || weight.dim(0) % groupsOf(node) > 0) failChannels(node);
  Shape spatial = coveredShape(x, window);
  for (size_t axis = 0; axis < spatial.size(); ++axis) {
    if (spatial[axis] == kUnknown) continue;
    spatial[axis] -= window.padBefore[axis] + window.padAfter[axis];
    if (spatial[axis] < 0) fail(ErrorCode::Shape, "the padding is larger than the result for {}", x.shape());
  }
  return {{x.dtype(), joinDims({x.dim(0), elementCount({weight.dim(1), groupsOf(node)})}, spatial)}};
}

Value padImage(const Value& x, const Window& window, int64_t direction, double fill) {
  Dims before{0, 0};
  Dims after{0, 0};
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    before.push_back(direction * window.padBefore[axis]);
    after.push_back(direction * window.padAfter[axis]);
  }
  return pad(x, before, after, PadMode::Constant, fill);
}

Values decomposeConvTranspose(const Node& node) {
  const Value& x = node.inputs[0];
  const Value& weight = node.inputs[1];
  const Window& window = windowOf(node);
  const int64_t groups = groupsOf(node);
  const int64_t depth = weight.dim(0) / groups;
  const Value columns =
      matmul(transpose(reshape(weight, {groups, depth, elementCount(weight.shape(), 1, weight.rank())})),
             reshape(x, {x.dim(0), groups, depth, elementCount(x.shape(), 2, x.rank())}));
  const Shape patches =
      joinDims({x.dim(0), node.type().shape[1], elementCount(window.size)}, subDims(x.shape(), 2));
  return {padImage(foldPatches(reshape(columns, patches), window, coveredShape(x, window)), window, -1, 0)};
}

Types inferPool(const Node& node) {
  const Value& x = node.inputs[0];
  return {{x.dtype(), joinDims(leadingAxes(x), windowOf(node).positions(x.shape()))}};
}

/// Picks by index, so that of equal values the first gets the whole gradient, as in PyTorch.
Values decomposeMaxPool(const Node& node) {
  const Value& x = node.inputs[0];
  const double lowest = x.dtype() == Dtype::Int8    ? INT8_MIN
                        : x.dtype() == Dtype::Int32 ? INT32_MIN
                                                    : -INFINITY;
  const Value patches = unfold(x, windowOf(node), x.dtype() == Dtype::Bool ? 0 : lowest);
  return {squeeze(takeAlong(patches, argMax(patches, 2, true), 2), {2})};
}

Value convolve(const Primitive& primitive, const Value& x, const Value& weight, const Value& bias,
               const Window& window, int64_t groups) {
  if (groups < 1) fail(ErrorCode::Shape, "cannot have {} groups", groups);
  return composite(
      primitive.name, bias ? Values{x, weight, bias} : Values{x, weight}, [=, &primitive](const Values& in) {
        const size_t rank = spatialRank(in[0]);
        if (in[1].rank() != in[0].rank()) {
          fail(ErrorCode::Shape, "a weight of {} does not fit the input {}", in[1].shape(), in[0].shape());
        }
        Window sized = window;
        sized.size = subDims(in[1].shape(), 2);
        Value result = applyOne(primitive, promoted({asFloat(in[0]), asFloat(in[1])}),
                                {Sliding{sized.completed(rank), groups}});
        if (in.size() == 2) return result;
        if (!compatible(in[2].shape(), {result.dim(1)})) {
          fail(ErrorCode::Shape, "expected a bias of shape [{}], got {}", result.dim(1), in[2].shape());
        }
        return result + reshape(in[2], insertDim(Shape(rank, 1), 0, result.dim(1)));
      });
}

Value pool(const Primitive& primitive, const Value& x, const Window& window) {
  return applyOne(primitive, {x}, {Sliding{window.completed(spatialRank(x))}});
}

}  // namespace

const Primitive prim::kUnfold{
    .name = "unfold",
    .infer = inferUnfold,
    .gradient = [](const Backward& b) -> Values {
      return {foldPatches(b.gradient(), windowOf(b.node), subDims(b.input().shape(), 2))};
    },
    .batch = batchImages,
    .reference = unfoldKernel,
};

const Primitive prim::kFold{
    .name = "fold",
    .infer = [](const Node& node) -> Types {
      return {{node.inputs[0].dtype(), joinDims(leadingAxes(node.inputs[0]), node.as<Sliding>().image)}};
    },
    .gradient = [](const Backward& b) -> Values { return {unfold(b.gradient(), windowOf(b.node))}; },
    .batch = batchImages,
    .reference = foldKernel,
};

const Primitive prim::kConv{
    .name = "conv", .infer = inferConv, .batch = batchConvolution, .decompose = decomposeConv};
const Primitive prim::kConvTranspose{.name = "convTranspose",
                                     .infer = inferConvTranspose,
                                     .batch = batchConvolution,
                                     .decompose = decomposeConvTranspose};
const Primitive prim::kMaxPool{
    .name = "maxPool", .infer = inferPool, .batch = batchImages, .decompose = decomposeMaxPool};
const Primitive prim::kSumPool{
    .name = "sumPool",
    .infer = inferPool,
    .batch = batchImages,
    .decompose = [](const Node& node) -> Values {
      return {sum(unfold(node.inputs[0], windowOf(node)), {2})};
    },
};

namespace ops {

Value unfold(const Value& x, const Window& window, double fill) {
  const Window whole = window.completed(spatialRank(x));
  return applyOne(prim::kUnfold, {padImage(x, whole, 1, fill)}, {Sliding{unpadded(whole)}});
}

Value conv(const Value& x, const Value& weight, const Value& bias, Window window, int64_t groups) {
  return convolve(prim::kConv, x, weight, bias, window, groups);
}

Value convTranspose(const Value& x, const Value& weight, const Value& bias, Window window, int64_t groups) {
  return convolve(prim::kConvTranspose, x, weight, bias, window, groups);
}

Value maxPool(const Value& x, const Window& window) { return pool(prim::kMaxPool, x, window); }
Value sumPool(const Value& x, const Window& window) { return pool(prim::kSumPool, asFloat(x), window); }

Value avgPool(const Value& x, const Window& window, bool countPadding) {
  return composite1("avgPool", x, [=](const Value& v) {
    const Value total = sumPool(v, window);
    const Window whole = window.completed(spatialRank(v));
    if (countPadding || !whole.isPadded()) {
      return total / static_cast<double>(elementCount(whole.size));
    }
    return total / sumPool(full(joinDims({1, 1}, subDims(v.shape(), 2)), 1, total.dtype()), window);
  });
}

}  // namespace ops
}  // namespace reflexarc
