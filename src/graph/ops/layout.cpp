// Primitives that move elements without changing them.
#include <cstring>

#include "core/strided.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

/// Fills the output from the first input, read from `offset` with `strides`.
Kernel readStrided(const Node& node, const Dims& strides, int64_t offset = 0) {
  const auto bytes = static_cast<ptrdiff_t>(itemSize(node.type().dtype));
  return {[=, loop = StridedLoop(node.type().shape, {strides})](void* const* data) {
    for (StridedCursor at(loop); at.next();) {
      copyStrided(static_cast<const uint8_t*>(data[0]) + (offset + at.offset(0)) * bytes, at.stride(0),
                  static_cast<uint8_t*>(data[1]) + at.flat() * bytes, 1, at.count(), bytes);
    }
  }};
}

/// The strides and offset of the box that `starts` and `steps` pick from `shape`.
int64_t boxIn(const Shape& shape, const Node& node, Dims& strides) {
  strides = stridesOf(shape);
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    offset += node.list(0)[axis] * strides[axis];
    strides[axis] *= node.list(2)[axis];
  }
  return offset;
}

Attributes batchedBox(const Batched& b) {
  return {.lists = {insertDim(b.node.list(0), 0, 0), insertDim(b.node.list(1), 0, b.size),
                    insertDim(b.node.list(2), 0, 1)}};
}

Types inferBox(const Node& node) { return {{node.inputs[0].dtype(), node.list(1)}}; }

Types inferReshape(const Node& node) {
  const Value& x = node.inputs[0];
  Shape shape = node.list();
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
  if (!fits) fail(ErrorCode::Shape, "cannot reshape {} to {}", x.shape(), node.list());
  return {{x.dtype(), shape}};
}

Types inferBroadcast(const Node& node) {
  const Value& x = node.inputs[0];
  if (!compatible(broadcastShapes(x.shape(), node.list()), node.list())) {
    fail(ErrorCode::Shape, "cannot broadcast {} to {}", x.shape(), node.list());
  }
  return {{x.dtype(), node.list()}};
}

Kernel sliceKernel(const Node& node) {
  Dims strides;
  const int64_t offset = boxIn(node.inputs[0].shape(), node, strides);
  return readStrided(node, strides, offset);
}

Values sliceGradient(const Backward& b) {
  return {applyOne(prim::kPad, {b.gradient(), scalar(0, b.gradient().dtype())},
                   {.lists = {b.node.list(0), b.input().shape(), b.node.list(2)}})};
}

Kernel padKernel(const Node& node) {
  Dims strides;
  const int64_t offset = boxIn(node.type().shape, node, strides);
  const auto bytes = static_cast<ptrdiff_t>(itemSize(node.type().dtype));
  const int64_t count = elementCount(node.type().shape);
  return {[=, loop = StridedLoop(node.inputs[0].shape(), {strides})](void* const* data) {
    copyStrided(data[1], 0, data[2], 1, count, bytes);
    for (StridedCursor at(loop); at.next();) {
      copyStrided(static_cast<const uint8_t*>(data[0]) + at.flat() * bytes, 1,
                  static_cast<uint8_t*>(data[2]) + (offset + at.offset(0)) * bytes, at.stride(0), at.count(),
                  bytes);
    }
  }};
}

/// True where a pad wrote its fill.
Value fillMask(const Node& pad) {
  return applyOne(prim::kPad, {full(pad.inputs[0].shape(), 0, Dtype::Bool), scalar(1, Dtype::Bool)},
                  pad.attributes);
}

Values padGradient(const Backward& b) {
  return {
      applyOne(prim::kSlice, {b.gradient()}, {.lists = {b.node.list(0), b.input().shape(), b.node.list(2)}}),
      b.wanted[1] ? where(fillMask(b.node), b.gradient(), 0.0) : Value()};
}

Values batchPad(const Batched& b) {
  const Value fill = b.isBatched[1] ? scalar(0, b.inputs[1].dtype()) : b.inputs[1];
  const Value padded = applyOne(prim::kPad, {b.withBatch(0), fill}, batchedBox(b));
  return {b.isBatched[1] ? where(fillMask(b.node), b.aligned(1, padded.rank() - 1), padded) : padded};
}

Types inferConcat(const Node& node) {
  const int64_t axis = node.integer();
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
  const AroundAxis around(node.type().shape, node.integer());
  std::vector<size_t> widths;
  for (const Value& part : node.inputs) widths.push_back(part.type().byteCount() / around.outer);
  return {[=](void* const* data) {
    auto* out = static_cast<uint8_t*>(data[widths.size()]);
    for (size_t row = 0; row < around.outer; ++row) {
      for (size_t part = 0; part < widths.size(); out += widths[part++]) {
        std::memcpy(out, static_cast<const uint8_t*>(data[part]) + row * widths[part], widths[part]);
      }
    }
  }};
}

Values concatGradient(const Backward& b) {
  Dims sizes;
  for (const Value& part : b.node.inputs) sizes.push_back(part.dim(b.node.integer()));
  return split(b.gradient(), sizes, b.node.integer());
}

Values batchConcat(const Batched& b) {
  Values parts;
  for (size_t i = 0; i < b.inputs.size(); ++i) parts.push_back(b.withBatch(i));
  return {concat(parts, b.node.integer() + 1)};
}

Values batchTranspose(const Batched& b) {
  Dims order{0};
  for (const int64_t axis : b.node.list()) order.push_back(axis + 1);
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
      return {broadcastTo(b.aligned(0, b.node.list().size()), insertDim(b.node.list(), 0, b.size))};
    },
    .reference =
        [](const Node& node) {
          return readStrided(node, broadcastStrides(node.inputs[0].shape(), node.list()));
        },
};

const Primitive prim::kTranspose{
    .name = "transpose",
    .infer = [](const Node& node) -> Types {
      return {{node.inputs[0].dtype(), pickDims(node.inputs[0].shape(), node.list())}};
    },
    .gradient = [](const Backward& b) -> Values {
      return {permute(b.gradient(), invertPermutation(b.node.list()))};
    },
    .batch = batchTranspose,
    .reference =
        [](const Node& node) {
          return readStrided(node, pickDims(stridesOf(node.inputs[0].shape()), node.list()));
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
