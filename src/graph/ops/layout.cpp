// Primitives that move elements without changing them.
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

using prim::Box;

const Shape& targetOf(const Node& node) { return node.as<prim::Target>().shape; }
const Dims& orderOf(const Node& node) { return node.as<prim::Permutation>().order; }
int64_t axisOf(const Node& node) { return node.as<prim::Along>().axis; }

/// Where the elements of `part` lie in `whole`.
Layout boxIn(const Shape& whole, const Shape& part, const Box& box) {
  Layout layout{part, stridesOf(whole)};
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    layout.offset += box.starts[axis] * layout.strides[axis];
    layout.strides[axis] *= box.steps[axis];
  }
  return layout;
}

Attributes batchedBox(const Batched& b) {
  const auto& box = b.node.as<Box>();
  return {Box{insertDim(box.starts, 0, 0), insertDim(box.sizes, 0, b.size), insertDim(box.steps, 0, 1)}};
}

/// The same places, for the operation that goes back to the shape of the input.
Attributes inverseBox(const Backward& b) {
  const auto& box = b.node.as<Box>();
  return {Box{box.starts, b.input().shape(), box.steps}};
}

Types inferBox(const Node& node) { return {{node.inputs[0].dtype(), node.as<Box>().sizes}}; }

Types inferReshape(const Node& node) {
  const Value& x = node.inputs[0];
  Shape shape = targetOf(node);
  Shape known = shape;
  int64_t* open = nullptr;
  size_t openCount = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < kUnknown) fail(ErrorCode::Shape, "{} is not a shape", shape);
    if (shape[axis] != kUnknown) continue;
    open = &shape[axis];
    known[axis] = 1;
    ++openCount;
  }
  const int64_t count = elementCount(x.shape());
  const int64_t fixed = elementCount(known);
  if (openCount == 1 && count != kUnknown && fixed != 0) *open = count / fixed;
  bool fits = isKnown(shape) ? elementCount(shape) == count : scope().stage == Stage::Inferring;
  if (count == kUnknown) {
    Shape present = x.shape();
    for (int64_t& size : present) size = size == kUnknown ? 1 : size;
    fits = openCount > 0 || fixed % elementCount(present) == 0;
  }
  if (!fits) fail(ErrorCode::Shape, "cannot reshape {} to {}", x.shape(), targetOf(node));
  return {{x.dtype(), shape}};
}

Types inferBroadcast(const Node& node) {
  const Value& x = node.inputs[0];
  if (!compatible(broadcastShapes(x.shape(), targetOf(node)), targetOf(node))) {
    fail(ErrorCode::Shape, "cannot broadcast {} to {}", x.shape(), targetOf(node));
  }
  return {{x.dtype(), targetOf(node)}};
}

Kernel sliceKernel(const Node& node) {
  return readStrided(node, boxIn(node.inputs[0].shape(), node.type().shape, node.as<Box>()));
}

Values sliceGradient(const Backward& b) {
  return {applyOne(prim::kPad, {b.gradient(), scalar(0, b.gradient().dtype())}, inverseBox(b))};
}

Kernel padKernel(const Node& node) {
  const Shape& whole = node.type().shape;
  const Shape& part = node.inputs[0].shape();
  Kernel kernel = copyKernel(node.type().dtype, 2);
  addCopy(kernel, 1, {whole, Dims(whole.size(), 0)}, Layout::rowMajor(whole));
  addCopy(kernel, 0, Layout::rowMajor(part), boxIn(whole, part, node.as<Box>()));
  return kernel;
}

/// True where a pad wrote its fill.
Value fillMask(const Node& pad) {
  return applyOne(prim::kPad, {full(pad.inputs[0].shape(), 0, Dtype::Bool), scalar(1, Dtype::Bool)},
                  pad.attributes);
}

Values padGradient(const Backward& b) {
  return {applyOne(prim::kSlice, {b.gradient()}, inverseBox(b)),
          b.wanted[1] ? where(fillMask(b.node), b.gradient(), 0.0) : Value()};
}

Values batchPad(const Batched& b) {
  const Value fill = b.isBatched[1] ? scalar(0, b.inputs[1].dtype()) : b.inputs[1];
  const Value padded = applyOne(prim::kPad, {b.withBatch(0), fill}, batchedBox(b));
  return {b.isBatched[1] ? where(fillMask(b.node), b.aligned(1, padded.rank() - 1), padded) : padded};
}

Types inferConcat(const Node& node) {
  const int64_t axis = axisOf(node);
  Shape shape = node.inputs[0].shape();
  shape[axis] = 0;
  for (const Value& part : node.inputs) {
    if (part.rank() != shape.size() || !compatible(eraseDim(part.shape(), axis), eraseDim(shape, axis))) {
      fail(ErrorCode::Shape, "cannot join {} and {} along axis {}", node.inputs[0].shape(), part.shape(),
           axis);
    }
    const int64_t joined =
        shape[axis] == kUnknown || part.dim(axis) == kUnknown ? kUnknown : shape[axis] + part.dim(axis);
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = std::max(shape[i], part.shape()[i]);
    shape[axis] = joined;
  }
  return {{node.inputs[0].dtype(), shape}};
}

Kernel concatKernel(const Node& node) {
  Kernel kernel = copyKernel(node.type().dtype, node.inputs.size());
  Layout place = Layout::rowMajor(node.type().shape);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    place.shape = node.inputs[i].shape();
    addCopy(kernel, i, Layout::rowMajor(place.shape), place);
    place.offset += place.shape[axisOf(node)] * place.strides[axisOf(node)];
  }
  return kernel;
}

Values concatGradient(const Backward& b) {
  Dims sizes;
  for (const Value& part : b.node.inputs) sizes.push_back(part.dim(axisOf(b.node)));
  return split(b.gradient(), sizes, axisOf(b.node));
}

Values batchConcat(const Batched& b) {
  Values parts;
  for (size_t i = 0; i < b.inputs.size(); ++i) parts.push_back(b.withBatch(i));
  return {concat(parts, axisOf(b.node) + 1)};
}

Values batchTranspose(const Batched& b) {
  Dims order{0};
  for (const int64_t axis : orderOf(b.node)) order.push_back(axis + 1);
  return {permute(b.inputs[0], order)};
}

}  // namespace

const Primitive prim::kReshape{
    .name = "reshape",
    .infer = inferReshape,
    .gradient = [](const Backward& b) -> Values { return {reshape(b.gradient(), b.input().shape())}; },
    .batch = [](const Batched& b) -> Values {
      return {reshape(b.inputs[0], insertDim(b.node.type().shape, 0, b.size))};
    },
    .flags = Primitive::kView,
};

const Primitive prim::kBroadcast{
    .name = "broadcast",
    .infer = inferBroadcast,
    .gradient = [](const Backward& b) -> Values { return {b.gradient()}; },
    .batch = [](const Batched& b) -> Values {
      return {broadcastTo(b.aligned(0, targetOf(b.node).size()), insertDim(targetOf(b.node), 0, b.size))};
    },
    .reference =
        [](const Node& node) {
          return readStrided(node,
                             {targetOf(node), broadcastStrides(node.inputs[0].shape(), targetOf(node))});
        },
};

const Primitive prim::kTranspose{
    .name = "transpose",
    .infer = [](const Node& node) -> Types {
      return {{node.inputs[0].dtype(), pickDims(node.inputs[0].shape(), orderOf(node))}};
    },
    .gradient = [](const Backward& b) -> Values {
      return {permute(b.gradient(), invertPermutation(orderOf(b.node)))};
    },
    .batch = batchTranspose,
    .reference =
        [](const Node& node) {
          return readStrided(node,
                             {node.type().shape, pickDims(stridesOf(node.inputs[0].shape()), orderOf(node))});
        },
};

const Primitive prim::kSlice{
    .name = "slice",
    .infer = inferBox,
    .gradient = sliceGradient,
    .batch = [](const Batched& b) { return applyAll(prim::kSlice, b.inputs, batchedBox(b)); },
    .reference = sliceKernel,
};

const Primitive prim::kPad{"pad", inferBox, padGradient, batchPad, padKernel};
const Primitive prim::kConcat{"concat", inferConcat, concatGradient, batchConcat, concatKernel};

}  // namespace reflexarc
