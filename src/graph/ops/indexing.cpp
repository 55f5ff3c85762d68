// Reading and writing at computed indices.
#include "kernels/indexing.h"
#include "graph/any_rows.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

using prim::Addressing;

size_t axisOf(const Node& node) { return node.as<Addressing>().axis; }
size_t batchRankOf(const Node& node) { return node.as<Addressing>().batchRank; }
Combine combineOf(const Node& node) { return node.as<Addressing>().combine; }
bool wrapsNegative(const Node& node) { return node.as<Addressing>().negatives == Negatives::Wrap; }

Shape pickedShape(const Node& node) {
  const Value& x = node.inputs[0];
  const Value& indices = node.inputs[1];
  const size_t axis = axisOf(node);
  const size_t batchRank = batchRankOf(node);
  const int64_t depth = indices.rank() > batchRank ? indices.dim(-1) : kUnknown;
  if (depth < 0 || static_cast<int64_t>(axis) + depth > static_cast<int64_t>(x.rank()) ||
      !compatible(subDims(x.shape(), 0, batchRank), subDims(indices.shape(), 0, batchRank))) {
    fail(ErrorCode::Shape, "indices of shape {} do not address {}", indices.shape(), x.shape());
  }
  // Whether a constant index is in range, or where it lies from the end, depends on the batch size.
  if (indices->isConstant && scope().anyRows != nullptr &&
      followsRows(subDims(x.shape(), axis, axis + depth)))
    throw RowsMatter();
  const Shape picks = subDims(indices.shape(), batchRank, indices.rank() - 1);
  return joinDims(joinDims(subDims(x.shape(), 0, axis), picks), subDims(x.shape(), axis + depth));
}

kernels::PicksOf<int64_t> picksOf(const Node& node) {
  const Value& x = node.inputs[0];
  const Value& indices = node.inputs[1];
  const size_t axis = axisOf(node);
  const size_t end = axis + indices.dim(-1);
  if (indices.dim(-1) > kernels::kMaxAxes)
    fail(ErrorCode::Limit, "indices of {} address too many axes", indices.shape());
  kernels::PicksOf<int64_t> picks{
      .batches = elementCount(x.shape(), 0, batchRankOf(node)),
      .slabs = elementCount(x.shape(), batchRankOf(node), axis),
      .count = elementCount(indices.shape(), batchRankOf(node), indices.rank() - 1),
      .depth = indices.dim(-1),
      .rowBytes = elementCount(x.shape(), end, x.rank()) * static_cast<int64_t>(itemSize(x.dtype())),
      .wrapsNegative = wrapsNegative(node)};
  for (size_t at = axis; at < end; ++at) picks.sizes[at - axis] = x.shape()[at];
  return picks;
}

bool mayMissIndex(const Node& node) {
  if (!isLowering() || !node.inputs[1]->isConstant) return true;
  const Tensor indices = *tryConstant(node.inputs[1]);
  for (size_t at = 0; at < indices.size(); ++at) {
    const int64_t size = node.inputs[0].shape()[axisOf(node) + at % indices.shape().back()];
    const int64_t index = indices.data<int64_t>()[at];
    if (index >= size || index < (wrapsNegative(node) ? -size : 0)) return true;
  }
  return false;
}

Kernel gatherKernel(const Node& node) {
  Kernel kernel{.routine = kernels::Routine::Gather, .scratchBytes = sizeof(kernels::BadIndex)};
  kernel.add(picksOf(node));
  return kernel;
}

Kernel scatterKernel(const Node& node) {
  const Dtype dtype = node.type().dtype;
  Kernel kernel{.routine = kernels::Routine::Scatter, .scratchBytes = sizeof(kernels::BadIndex)};
  kernel.add(kernels::ScatterOf<int64_t>{
      picksOf(node), kernel.onElements(combiningOperation(combineOf(node)), dtype), dtype,
      elementCount(node.type().shape) * static_cast<int64_t>(itemSize(dtype))});
  return kernel;
}

/// The addressing of `node`, moved past new leading axes.
Addressing addressingOf(const Node& node, size_t moreAxes = 0, size_t moreBatchAxes = 0) {
  return {axisOf(node) + moreAxes, batchRankOf(node) + moreBatchAxes, node.as<Addressing>().negatives};
}

Value gatherWith(const Addressing& addressing, Values inputs) {
  return applyOne(prim::kGather, std::move(inputs), {addressing});
}

Value scatterWith(Addressing addressing, Values inputs, Combine combine) {
  addressing.combine = combine;
  return applyOne(prim::kScatter, std::move(inputs), {addressing});
}

Values batchGather(const Batched& b) {
  if (batchRankOf(b.node) == 0 && !b.isBatched[1]) return {gatherWith(addressingOf(b.node, 1), b.inputs)};
  if (batchRankOf(b.node) == 0 && !b.isBatched[0]) {
    return {moveAxis(rebuild(b.node, b.inputs)[0], static_cast<int64_t>(axisOf(b.node)), 0)};
  }
  return {gatherWith(addressingOf(b.node, 1, 1), {b.withBatch(0), b.withBatch(1)})};
}

Types inferScatter(const Node& node) {
  const Shape expected = pickedShape(node);
  if (!compatible(expected, node.inputs[2].shape())) {
    fail(ErrorCode::Shape, "expected updates of shape {}, got {}", expected, node.inputs[2].shape());
  }
  return {node.inputs[0].type()};
}

Values scatterGradient(const Backward& b) {
  const Value& g = b.gradient();
  const Value& x = b.input(0);
  const Value& updates = b.input(2);
  const auto pick = [&](const Value& from) { return gatherWith(addressingOf(b.node), {from, b.input(1)}); };
  const auto put = [&](const Value& into, const Value& values, Combine combine) {
    return scatterWith(addressingOf(b.node), {into, b.input(1), values}, combine);
  };
  switch (combineOf(b.node)) {
    case Combine::Add:
      return {g, {}, pick(g)};
    case Combine::Replace: {
      // Of updates to one place, only the last shows in the result.
      const Value order = reshape(arange(elementCount(updates.shape())), updates.shape());
      const Value last = pick(put(full(x.shape(), 0, Dtype::Int64), order, Combine::Replace));
      return {put(g, zerosLike(updates), Combine::Replace), {}, where(eq(last, order), pick(g), 0.0)};
    }
    case Combine::Multiply: {
      const Value isZero = cast(eq(updates, 0.0), g.dtype());
      const Value nonZero = where(eq(updates, 0.0), 1.0, updates);
      const Value otherZeros = pick(put(zerosLike(x), isZero, Combine::Add)) - isZero;
      const Value others = pick(g * put(x, nonZero, Combine::Multiply)) / nonZero;
      return {put(g, updates, Combine::Multiply), {}, where(eq(otherZeros, 0.0), others, 0.0)};
    }
    default: {
      const Value keptX = cast(eq(x, b.output()), g.dtype());
      const Value keptUpdates = cast(eq(updates, pick(b.output())), g.dtype());
      const Value share = g / put(keptX, keptUpdates, Combine::Add);
      return {share * keptX, {}, pick(share) * keptUpdates};
    }
  }
}

Value asIndices(const Value& indices) {
  if (!isInteger(indices.dtype()))
    fail(ErrorCode::Dtype, "indices must be integers, got {}", indices.dtype());
  return cast(indices, Dtype::Int64);
}

/// The corner of `x` that has the shape of `indices`, but for the `whole` axis.
Value corner(Value x, const Value& indices, int64_t whole) {
  if (x.rank() != indices.rank())
    fail(ErrorCode::Shape, "indices of shape {} do not address {}", indices.shape(), x.shape());
  for (const int64_t axis : allAxes(x)) {
    if (axis != whole && indices.dim(axis) != kUnknown) x = slice(x, axis, 0, indices.dim(axis));
  }
  return x;
}

}  // namespace

const Primitive prim::kGather{
    .name = "gather",
    .infer = [](const Node& node) -> Types {
      return {{node.inputs[0].dtype(), pickedShape(node)}};
    },
    .gradient = [](const Backward& b) -> Values {
      return {
          scatterWith(addressingOf(b.node), {zerosLike(b.input()), b.input(1), b.gradient()}, Combine::Add),
          {}};
    },
    .batch = batchGather,
    .reference = gatherKernel,
    .mayFail = mayMissIndex,
};

const Primitive prim::kScatter{
    .name = "scatter",
    .infer = inferScatter,
    .gradient = scatterGradient,
    .batch = [](const Batched& b) -> Values {
      return {scatterWith(addressingOf(b.node, 1, 1), {b.withBatch(0), b.withBatch(1), b.withBatch(2)},
                          combineOf(b.node))};
    },
    .reference = scatterKernel,
    .mayFail = mayMissIndex,
};

namespace ops {

Value take(const Value& x, const Value& indices, int64_t axis, Negatives negatives) {
  // One constant index is a slice, which is often free.
  const Tensor* fixed = isLowering() && asIndices(indices).rank() == 0 ? constantOf(indices) : nullptr;
  if (fixed != nullptr) {
    const int64_t index = fixed->integer(0);
    if (index < x.dim(axis) && index >= (negatives == Negatives::Wrap ? -x.dim(axis) : 0))
      return select(x, axis, index);
  }
  return gatherWith({static_cast<size_t>(normalizeAxis(axis, x.rank())), 0, negatives},
                    {x, unsqueeze(asIndices(indices), -1)});
}

Value takeAlong(const Value& x, const Value& indices, int64_t axis) {
  return composite("gather", {x, indices}, [=](const Values& in) {
    const int64_t at = normalizeAxis(axis, in[0].rank());
    const Value rows = moveAxis(corner(in[0], in[1], at), at, -1);
    const Value picked =
        gatherNd(rows, unsqueeze(moveAxis(in[1], at, -1), -1), static_cast<int64_t>(rows.rank()) - 1);
    return moveAxis(picked, -1, at);
  });
}

Value putAlong(const Value& x, const Value& indices, const Value& updates, int64_t axis, Combine combine) {
  return composite("scatter", {x, indices, updates}, [=](const Values& in) {
    const Shape& shape = in[1].shape();
    const int64_t at = normalizeAxis(axis, in[0].rank());
    corner(in[0], in[1], at);
    Values coordinates;
    for (const int64_t along : allAxes(in[1])) {
      const Value counted =
          reshape(arange(shape[along]), insertDim(Shape(shape.size() - 1, 1), along, shape[along]));
      coordinates.push_back(along == at ? asIndices(in[1]) : broadcastTo(counted, shape));
    }
    const Value values = in[2].rank() == 0 ? broadcastTo(in[2], shape) : corner(in[2], in[1], -1);
    return scatterNd(in[0], stack(coordinates, -1), values, combine);
  });
}

Value gatherNd(const Value& x, const Value& indices, int64_t batchRank) {
  if (batchRank < 0 || batchRank > static_cast<int64_t>(x.rank())) {
    fail(ErrorCode::Shape, "{} has no {} batch axes", x.shape(), batchRank);
  }
  const auto rank = static_cast<size_t>(batchRank);
  return gatherWith({rank, rank, Negatives::Wrap}, {x, asIndices(indices)});
}

Value scatterNd(const Value& x, const Value& indices, const Value& updates, Combine combine,
                Negatives negatives) {
  return scatterWith({0, 0, negatives}, {x, asIndices(indices), cast(updates, x.dtype())}, combine);
}

Value oneHot(const Value& indices, int64_t depth, Dtype dtype) {
  if (depth < 0 && scope().stage != Stage::Inferring) fail(ErrorCode::Shape, "cannot have {} classes", depth);
  return cast(eq(unsqueeze(asIndices(indices), -1), arange(depth)), dtype);
}

}  // namespace ops
}  // namespace reflexarc
