// Operators that rearrange a tensor, composed from the primitives of layout.cpp.
#include <algorithm>

#include "graph/any_rows.h"
#include "graph/ops/rules.h"

namespace reflexarc::ops {
namespace {

int64_t sumOfSizes(int64_t size, int64_t more) { return size == kUnknown ? kUnknown : size + more; }

/// `count` may be kUnknown.
Value sliceAxis(const Value& x, size_t axis, int64_t start, int64_t count, int64_t step) {
  if (count == x.shape()[axis] && (step == 1 || count == 1)) return x;
  prim::Box box{Dims(x.rank(), 0), x.shape(), Dims(x.rank(), 1)};
  box.starts[axis] = count == 0 ? 0 : start;
  box.sizes[axis] = count;
  box.steps[axis] = count <= 1 ? 1 : step;
  return applyOne(prim::kSlice, {x}, {std::move(box)});
}

/// While lowering for any rows: a bound of a slice that lies in the same place in every batch.
int64_t boundForAnyRows(int64_t index, int64_t size) {
  // Exporters write such numbers for "to the end".
  constexpr int64_t kPastEverything = 1'000'000'000;
  const bool isSize = followsRows(index) && index % kAnyRows == 0;
  if (isSize != followsRows(size) &&
      (isSize || (index != 0 && index < kPastEverything && index > -kPastEverything)))
    throw RowsMatter();
  return isSize || index == 0 || !followsRows(size) ? index : index > 0 ? size : -size - 1;
}

int64_t sourceIndex(int64_t index, int64_t size, PadMode mode) {
  if (mode == PadMode::Edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == PadMode::Wrap ? size : 2 * size - 2;
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase;
}

Value extendAxis(const Value& x, int64_t axis, int64_t before, int64_t after, PadMode mode) {
  const int64_t size = x.dim(axis);
  if (size == 0) fail(ErrorCode::Shape, "an empty axis has nothing to pad with");
  const auto border = [&](int64_t first, int64_t count) {
    const Tensor indices(Dtype::Int64, {count});
    for (int64_t i = 0; i < count; ++i) {
      indices.data<int64_t>()[i] = size == kUnknown ? 0 : sourceIndex(first + i, size, mode);
    }
    return take(x, constant(indices), axis);
  };
  return concat({border(-before, before), x, border(size, after)}, axis);
}

Value padNow(Value x, Dims before, Dims after, PadMode mode, const Value& fill) {
  if (before.size() != x.rank() || after.size() != x.rank()) {
    fail(ErrorCode::Shape, "{} paddings for rank {}", before.size(), x.rank());
  }
  const Shape original = x.shape();
  Shape padded = original;
  for (size_t axis = 0; axis < original.size(); ++axis) {
    for (const int64_t amount : {before[axis], after[axis]}) {
      if (amount > INT32_MAX || amount < -INT32_MAX) fail(ErrorCode::Limit, "cannot pad by {}", amount);
    }
    padded[axis] = sumOfSizes(original[axis], before[axis] + after[axis]);
    if (original[axis] != kUnknown) {
      if (padded[axis] < 0)
        fail(ErrorCode::Shape, "cannot crop {} from axis {} of {}", original[axis] - padded[axis], axis,
             original);
      const int64_t first = std::max<int64_t>(-before[axis], 0);
      const int64_t kept = original[axis] + std::min<int64_t>(after[axis], 0) - first;
      x = sliceAxis(x, axis, first, std::max<int64_t>(kept, 0), 1);
    }
    before[axis] = std::max<int64_t>(before[axis], 0);
    after[axis] = std::max<int64_t>(after[axis], 0);
    if (mode != PadMode::Constant && before[axis] + after[axis] > 0) {
      x = extendAxis(x, static_cast<int64_t>(axis), before[axis], after[axis], mode);
    }
  }
  if (mode != PadMode::Constant || (padded == x.shape() && isKnown(padded))) return x;
  return applyOne(prim::kPad, {x, reshape(cast(fill, x.dtype()), {})},
                  {prim::Box{before, padded, Dims(x.rank(), 1)}});
}

}  // namespace

Value reshape(const Value& x, const Shape& shape) {
  if (isLowering() && x.shape() == shape) return x;
  return applyOne(prim::kReshape, {x}, {prim::Target{shape}});
}

Value flatten(const Value& x, int64_t first, int64_t last) {
  return composite1("flatten", x, [=](const Value& v) {
    if (v.rank() == 0) return reshape(v, {1});
    const size_t begin = normalizeAxis(first, v.rank());
    const size_t end = normalizeAxis(last, v.rank()) + 1;
    if (begin >= end) fail(ErrorCode::Shape, "axis {} comes after axis {}", first, last);
    const Shape others = joinDims(subDims(v.shape(), 0, begin), subDims(v.shape(), end));
    return reshape(v, insertDim(others, begin, elementCount(v.shape(), begin, end)));
  });
}

Value unsqueeze(const Value& x, int64_t axis) {
  return composite1("unsqueeze", x, [=](const Value& v) {
    return reshape(v, insertDim(v.shape(), normalizeAxis(axis, v.rank() + 1), 1));
  });
}

Value squeeze(const Value& x, const Dims& axes) {
  return composite1("squeeze", x, [=](const Value& v) {
    const Dims dropped = normalizeAxes(axes, v.rank());
    Shape shape;
    for (const int64_t axis : allAxes(v)) {
      if (!containsDim(dropped, axis)) {
        shape.push_back(v.dim(axis));
      } else if (!compatible({v.dim(axis)}, {1})) {
        fail(ErrorCode::Shape, "axis {} of {} is not of size 1", axis, v.shape());
      }
    }
    return reshape(v, shape);
  });
}

Value broadcastTo(const Value& x, const Shape& shape) {
  for (const int64_t size : shape) {
    if (size < 0 && (size != kUnknown || isLowering())) fail(ErrorCode::Shape, "{} is not a shape", shape);
  }
  if (isLowering() && x.shape() == shape) return x;
  return applyOne(prim::kBroadcast, {x}, {prim::Target{shape}});
}

Value broadcastLike(const Value& x, const Value& like) {
  return composite("broadcast", {x, like},
                   [](const Values& in) { return broadcastTo(in[0], in[1].shape()); });
}

Value sumTo(const Value& x, const Shape& shape) {
  if (isLowering() && x.shape() == shape) return x;
  return composite1("sumTo", x, [=](const Value& v) {
    if (v.rank() < shape.size()) fail(ErrorCode::Shape, "cannot sum {} down to {}", v.shape(), shape);
    const Shape kept = joinDims(Shape(v.rank() - shape.size(), 1), shape);
    Dims axes;
    for (const int64_t axis : allAxes(v)) {
      if (kept[axis] == 1 && v.dim(axis) != 1) axes.push_back(axis);
    }
    return reshape(sum(v, axes, true), shape);
  });
}

Value permute(const Value& x, const Dims& order) {
  if (normalizeAxes(order, x.rank()).size() != x.rank()) {
    fail(ErrorCode::Shape, "{} axes do not permute rank {}", order.size(), x.rank());
  }
  Dims positive;
  for (const int64_t axis : order) positive.push_back(normalizeAxis(axis, x.rank()));
  return positive == allAxes(x) ? x : applyOne(prim::kTranspose, {x}, {prim::Permutation{positive}});
}

Value transpose(const Value& x, int64_t a, int64_t b) {
  Dims order = allAxes(x);
  std::swap(order[normalizeAxis(a, x.rank())], order[normalizeAxis(b, x.rank())]);
  return permute(x, order);
}

Value moveAxis(const Value& x, int64_t from, int64_t to) {
  from = normalizeAxis(from, x.rank());
  return permute(x, insertDim(eraseDim(allAxes(x), from), normalizeAxis(to, x.rank()), from));
}

Value slice(const Value& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return composite1("slice", x, [=](const Value& v) {
    const size_t at = normalizeAxis(axis, v.rank());
    const int64_t size = v.shape()[at];
    if (step == 0) fail(ErrorCode::Shape, "the step of a slice cannot be 0");
    if (size == kUnknown) return v;
    const int64_t stride = std::clamp(step, -size - 1, size + 1);
    const auto bound = [&](int64_t index) {
      if (scope().anyRows != nullptr) index = boundForAnyRows(index, size);
      return std::clamp<int64_t>(index < 0 ? index + size : index, step > 0 ? 0 : -1,
                                 step > 0 ? size : size - 1);
    };
    const int64_t count = (bound(end) - bound(start) + stride - (step > 0 ? 1 : -1)) / stride;
    return sliceAxis(v, at, bound(start), std::max<int64_t>(count, 0), stride);
  });
}

Value select(const Value& x, int64_t axis, int64_t index) {
  return composite1("select", x, [=](const Value& v) {
    const int64_t size = v.dim(axis);
    if (size != kUnknown && (index < -size || index >= size)) {
      fail(ErrorCode::Index, "index {} is out of range for axis {} of {}", index, axis, v.shape());
    }
    return squeeze(sliceAxis(v, normalizeAxis(axis, v.rank()), index < 0 ? index + size : index, 1, 1),
                   {axis});
  });
}

Value flip(const Value& x, int64_t axis) { return slice(x, axis, -1, INT64_MIN, -1); }

Values split(const Value& x, const Dims& sizes, int64_t axis) {
  return compositeAll("split", {x}, [=](const Values& in) {
    const int64_t size = in[0].dim(axis);
    const int64_t room = size == kUnknown ? INT32_MAX : size;
    Values parts;
    int64_t start = 0;
    for (const int64_t count : sizes) {
      if (count < 0 || count > room - start) break;
      parts.push_back(sliceAxis(in[0], normalizeAxis(axis, in[0].rank()), start, count, 1));
      start += count;
    }
    if (parts.size() != sizes.size() || (size != kUnknown && start != size)) {
      fail(ErrorCode::Shape, "the sizes {} do not add up to axis {} of {}", sizes, axis, in[0].shape());
    }
    return parts;
  });
}

Values chunk(const Value& x, int64_t count, int64_t axis) {
  return compositeAll("chunk", {x}, [=](const Values& in) {
    constexpr int64_t kMostParts = 1 << 16;
    const int64_t size = in[0].dim(axis);
    if (count < 1 || count > kMostParts || (size != kUnknown && size % count != 0)) {
      fail(ErrorCode::Shape, "axis {} of {} does not divide into {} parts", axis, in[0].shape(), count);
    }
    return size == kUnknown ? Values(count, in[0]) : split(in[0], Dims(count, size / count), axis);
  });
}

Value concat(const Values& parts, int64_t axis) {
  if (parts.empty()) fail(ErrorCode::Structure, "there is nothing to join");
  const int64_t at = normalizeAxis(axis, parts[0].rank());
  return parts.size() == 1 ? parts[0] : applyOne(prim::kConcat, promoted(parts), {prim::Along{at}});
}

Value stack(const Values& parts, int64_t axis) {
  return composite("stack", parts, [=](const Values& in) {
    Values widened;
    for (const Value& part : in) widened.push_back(unsqueeze(part, axis));
    return concat(widened, axis);
  });
}

Value tile(const Value& x, const Dims& repeats) {
  return composite1("tile", x, [=](const Value& v) {
    if (repeats.size() != v.rank())
      fail(ErrorCode::Shape, "{} repeats for rank {}", repeats.size(), v.rank());
    Value tiled = v;
    for (const int64_t axis : allAxes(v)) {
      if (repeats[axis] < 0) fail(ErrorCode::Shape, "cannot repeat {} times", repeats[axis]);
      if (repeats[axis] == 1) continue;
      // One axis at a time, since all at once would double the rank.
      Shape shape = tiled.shape();
      const int64_t outer = elementCount(shape, 0, axis);
      const int64_t inner = elementCount(shape, axis, shape.size());
      shape[axis] = elementCount({repeats[axis], shape[axis]});
      tiled = reshape(broadcastTo(reshape(tiled, {outer, 1, inner}), {outer, repeats[axis], inner}), shape);
    }
    return tiled;
  });
}

Value pad(const Value& x, const Dims& before, const Dims& after, PadMode mode, const Operand& fill) {
  return composite("pad", {x, fill.value ? fill.value : scalar(fill.number, x.dtype())},
                   [=](const Values& in) { return padNow(in[0], before, after, mode, in[1]); });
}

Value triangle(const Value& x, bool upper, const Operand& diagonal) {
  const Value offset = diagonal.value ? diagonal.value : scalar(diagonal.number, Dtype::Int64);
  return composite(upper ? "triu" : "tril", {x, offset}, [=](const Values& in) {
    const Value distance = arange(in[0].dim(-1)) - unsqueeze(arange(in[0].dim(-2)), 1);
    return where(upper ? ge(distance, in[1]) : le(distance, in[1]), in[0], scalar(0, in[0].dtype()));
  });
}

}  // namespace reflexarc::ops
