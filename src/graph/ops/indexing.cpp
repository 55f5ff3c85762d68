// Reading and writing at computed indices.
#include <cstring>

#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

size_t axisOf(const Node& node) { return node.integer(0); }
size_t batchRankOf(const Node& node) { return node.integer(1); }
Combine combineOf(const Node& node) { return static_cast<Combine>(node.integer(3)); }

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
  const Shape picks = subDims(indices.shape(), batchRank, indices.rank() - 1);
  return joinDims(joinDims(subDims(x.shape(), 0, axis), picks), subDims(x.shape(), axis + depth));
}

/// Visits the rows that a gather or scatter picks, in the order of the picked tensor.
class Picks {
 public:
  explicit Picks(const Node& node) : name_(node.description()), wraps_(node.number(2) != 0) {
    const Shape& shape = node.inputs[0].shape();
    const Value& indices = node.inputs[1];
    const size_t end = axisOf(node) + indices.dim(-1);
    sizes_ = subDims(shape, axisOf(node), end);
    outer_ = elementCount(shape, 0, axisOf(node));
    outerPerBatch_ = elementCount(shape, batchRankOf(node), axisOf(node));
    picks_ = elementCount(indices.shape(), batchRankOf(node), indices.rank() - 1);
    width_ = elementCount(shape, end, shape.size());
  }

  size_t count() const { return outer_ * picks_; }
  size_t width() const { return width_; }

  /// Where pick number `at` starts in x.
  size_t offset(const void* indices, size_t at) const {
    size_t row = at / picks_;
    const int64_t* index =
        static_cast<const int64_t*>(indices) + (row / outerPerBatch_ * picks_ + at % picks_) * sizes_.size();
    for (const int64_t size : sizes_) {
      const int64_t position = wraps_ && *index < 0 ? *index + size : *index;
      if (position < 0 || position >= size) {
        fail(ErrorCode::Index, "{}: index {} is out of range for an axis of {}", name_, *index, size);
      }
      row = row * size + position;
      ++index;
    }
    return row * width_;
  }

 private:
  std::string name_;
  bool wraps_;
  Dims sizes_;
  size_t outer_;
  size_t outerPerBatch_;
  size_t picks_;
  size_t width_;
};

bool mayMissIndex(const Node& node) {
  if (!isLowering() || !node.inputs[1]->isConstant) return true;
  try {
    const Tensor indices = *tryConstant(node.inputs[1]);
    const Picks picks(node);
    for (size_t at = 0; at < picks.count(); ++at) picks.offset(indices.data(), at);
    return false;
  } catch (const Error&) {
    return true;
  }
}

Kernel gatherKernel(const Node& node) {
  return {[picks = Picks(node), item = itemSize(node.type().dtype)](void* const* data) {
    const size_t bytes = picks.width() * item;
    for (size_t at = 0; at < picks.count(); ++at) {
      std::memcpy(static_cast<uint8_t*>(data[2]) + at * bytes,
                  static_cast<const uint8_t*>(data[0]) + picks.offset(data[1], at) * item, bytes);
    }
  }};
}

Kernel scatterKernel(const Node& node) {
  const Dtype dtype = node.type().dtype;
  return {[picks = Picks(node), dtype, total = node.type().byteCount(),
           combine = combineOf(node)](void* const* data) {
    std::memcpy(data[3], data[0], total);
    const size_t item = itemSize(dtype);
    for (size_t at = 0; at < picks.count(); ++at) {
      const size_t target = picks.offset(data[1], at);
      const size_t source = at * picks.width();
      if (combine == Combine::Replace) {
        std::memcpy(static_cast<uint8_t*>(data[3]) + target * item,
                    static_cast<const uint8_t*>(data[2]) + source * item, picks.width() * item);
        continue;
      }
      for (size_t i = 0; i < picks.width(); ++i) {
        Wide old{};
        Wide update{};
        loadWide(dtype, data[3], static_cast<ptrdiff_t>(target + i), 1, 1, &old);
        loadWide(dtype, data[2], static_cast<ptrdiff_t>(source + i), 1, 1, &update);
        const Wide combined = arithmeticOf(combine).apply(isFloat(dtype), old, update);
        storeWide(&combined, isFloat(dtype), 1, dtype, data[3], target + i);
      }
    }
  }};
}

Attributes addressing(size_t axis, size_t batchRank, Negatives negatives) {
  return {.numbers = {static_cast<double>(axis), static_cast<double>(batchRank),
                      negatives == Negatives::Wrap ? 1.0 : 0.0}};
}

/// The addressing of `node`, moved past new leading axes.
Attributes addressingOf(const Node& node, size_t moreAxes = 0, size_t moreBatchAxes = 0) {
  return addressing(axisOf(node) + moreAxes, batchRankOf(node) + moreBatchAxes,
                    node.number(2) != 0 ? Negatives::Wrap : Negatives::Refuse);
}

Value scatterWith(Attributes attributes, Values inputs, Combine combine) {
  attributes.numbers.push_back(static_cast<double>(combine));
  return applyOne(prim::kScatter, std::move(inputs), std::move(attributes));
}

Values batchGather(const Batched& b) {
  if (batchRankOf(b.node) == 0 && !b.isBatched[1])
    return applyAll(prim::kGather, b.inputs, addressingOf(b.node, 1));
  if (batchRankOf(b.node) == 0 && !b.isBatched[0]) {
    return {moveAxis(rebuild(b.node, b.inputs)[0], b.node.integer(0), 0)};
  }
  return applyAll(prim::kGather, {b.withBatch(0), b.withBatch(1)}, addressingOf(b.node, 1, 1));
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
  const auto pick = [&](const Value& from) {
    return applyOne(prim::kGather, {from, b.input(1)}, addressingOf(b.node));
  };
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
  return applyOne(prim::kGather, {x, unsqueeze(asIndices(indices), -1)},
                  addressing(normalizeAxis(axis, x.rank()), 0, negatives));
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
  return applyOne(prim::kGather, {x, asIndices(indices)}, addressing(batchRank, batchRank, Negatives::Wrap));
}

Value scatterNd(const Value& x, const Value& indices, const Value& updates, Combine combine,
                Negatives negatives) {
  return scatterWith(addressing(0, 0, negatives), {x, asIndices(indices), cast(updates, x.dtype())}, combine);
}

Value oneHot(const Value& indices, int64_t depth, Dtype dtype) {
  if (depth < 0 && scope().stage != Stage::Inferring) fail(ErrorCode::Shape, "cannot have {} classes", depth);
  return cast(eq(unsqueeze(asIndices(indices), -1), arange(depth)), dtype);
}

}  // namespace ops
}  // namespace reflexarc
