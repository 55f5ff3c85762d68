#include "transforms/fusion/view.h"

#include <cstdlib>

#include "transforms/fusion/fused_primitives.h"

namespace reflexarc::fusion {
namespace {

Value reshapedValue(const Value& x, const Shape& shape) {
  return x.shape() == shape ? x : applyOne(prim::kReshape, {x}, {prim::Target{shape}});
}

}  // namespace

View View::dense(Value source, Shape shape) {
  Dims strides = stridesOf(shape);
  return {std::move(source), std::move(shape), std::move(strides)};
}

View View::of(const Value& value) {
  if (value->is(kStrided)) return at(value.node(), 0);
  View view = dense(value, value.shape());
  while (true) {
    const Node& node = view.source.node();
    if (node.is(prim::kSlice) && view.source.rank() == 1 && node.as<prim::Box>().steps[0] == 1) {
      view.offset += node.as<prim::Box>().starts[0];
    } else if (!node.is(prim::kReshape)) {
      return view;
    }
    view.source = node.inputs[0];
  }
}

View View::at(const Node& node, size_t index) {
  const auto& [shape, strides, offset] = node.as<Fused>().layouts[index];
  return {index < node.inputs.size() ? node.inputs[index] : Value(), shape, strides, offset};
}

Value View::value() const {
  if (!isDense()) return applyFused(kStrided, {*this}, shape);
  const int64_t count = elementCount(shape);
  const int64_t available = elementCount(source.shape());
  if (count == available) return reshapedValue(source, shape);
  const Value part =
      applyOne(prim::kSlice, {reshapedValue(source, {available})}, {prim::Box{{offset}, {count}, {1}}});
  return reshapedValue(part, shape);
}

View View::compacted() const { return isDense() ? *this : dense(value(), shape); }

bool View::isDense() const {
  int64_t expected = 1;
  for (size_t axis = rank(); axis-- > 0; expected *= shape[axis]) {
    if (shape[axis] > 1 && strides[axis] != expected) return false;
  }
  return true;
}

Dims View::memoryOrder() const {
  Dims order = dimRange(0, static_cast<int64_t>(rank()));
  const auto step = [&](size_t place) {
    return shape[order[place]] > 1 ? std::abs(strides[order[place]]) : 0;
  };
  for (size_t outer = 0; outer < rank(); ++outer) {
    for (size_t inner = outer + 1; inner < rank(); ++inner) {
      if (step(outer) != 0 && step(inner) > step(outer)) std::swap(order[outer], order[inner]);
    }
  }
  return order;
}

View View::permuted(const Dims& order) const {
  return {source, pickDims(shape, order), pickDims(strides, order), offset};
}

void View::slice(size_t axis, int64_t start, int64_t size, int64_t step) {
  offset += start * strides[axis];
  shape[axis] = size;
  if (size > 1) strides[axis] *= step;
}

View View::sliced(size_t axis, int64_t start, int64_t size, int64_t step) const {
  View view = *this;
  view.slice(axis, start, size, step);
  return view;
}

View View::withAxis(size_t at, int64_t size, int64_t stride) const {
  return {source, insertDim(shape, at, size), insertDim(strides, at, stride), offset};
}

View View::broadcast(const Shape& target) const {
  View view{source, target, Dims(target.size()), offset};
  const size_t added = target.size() - rank();
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1) view.strides[added + axis] = strides[axis];
  }
  return view;
}

View View::withoutRepeats(size_t count) const {
  View view = *this;
  for (size_t axis = 0; axis < count; ++axis) {
    if (repeats(axis)) view.shape[axis] = 1;
  }
  return view;
}

std::optional<View> View::tryReshaped(const Shape& target) const {
  View view{source, target, Dims(target.size()), offset};
  // From the innermost axis out, `left` evenly spaced elements are yet to be given to new axes.
  int64_t left = 1;
  int64_t stride = 1;
  size_t next = rank();
  for (size_t axis = target.size(); axis-- > 0;) {
    while (left % target[axis] != 0) {
      if (shape[--next] == 1) continue;
      if (left == 1) stride = strides[next];
      if (strides[next] != stride * left) return std::nullopt;
      left *= shape[next];
    }
    view.strides[axis] = stride;
    stride *= target[axis];
    left /= target[axis];
  }
  return view;
}

View View::reshaped(const Shape& target) const {
  std::optional<View> view = tryReshaped(target);
  return view ? *std::move(view) : dense(value(), target);
}

View storedInOrder(const Value& source, const Shape& shape, const Dims& order) {
  return View::dense(source, pickDims(shape, order)).permuted(invertPermutation(order));
}

std::optional<View> inSourceAxes(const View& whole, const View& other) {
  const Dims order = whole.memoryOrder();
  const Shape& shape = whole.source.shape();
  if (elementCount(whole.shape) != elementCount(shape) || !whole.permuted(order).isDense())
    return std::nullopt;
  return other.permuted(order).tryReshaped(shape);
}

Dims preferredOrder(const Views& views) {
  for (const View& view : views) {
    if (!view.source->isStatic && view.withoutRepeats(view.rank()).shape == view.shape)
      return view.memoryOrder();
  }
  return dimRange(0, static_cast<int64_t>(views[0].rank()));
}

}  // namespace reflexarc::fusion
