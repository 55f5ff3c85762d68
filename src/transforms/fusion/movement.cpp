#include <algorithm>

#include "graph/ops.h"
#include "graph/row_writes.h"
#include "graph/stages.h"
#include "transforms/fusion/passes.h"

namespace reflexarc::fusion {
namespace {

/// Keeps the work of appending to an assembly bounded.
constexpr size_t kMaxAppendedParts = 32;

View slicedAll(View view, const prim::Box& box, const Shape& sizes) {
  for (size_t axis = 0; axis < view.rank(); ++axis)
    view.slice(axis, box.starts[axis], sizes[axis], box.steps[axis]);
  return view;
}

View lowerPad(const Node& node, const View& x, const View& fill) {
  const Shape& shape = node.type().shape;
  const Dims order = x.memoryOrder();
  const View whole = storedInOrder({}, shape, order);
  const Value result =
      assemble({fill.reshaped({}).broadcast(shape), x},
               {whole, slicedAll(whole, node.as<prim::Box>(), x.shape)}, pickDims(shape, order));
  return storedInOrder(result, shape, order);
}

View lowerConcat(const Node& node, const Values& inputs) {
  const Shape& shape = node.type().shape;
  const auto axis = static_cast<size_t>(node.as<prim::Along>().axis);
  Views parts;
  size_t longest = 0;
  for (const Value& input : inputs) {
    parts.push_back(View::of(input));
    if (input.shape()[axis] > parts[longest].shape[axis]) longest = parts.size() - 1;
  }
  const Dims order = parts[longest].memoryOrder();
  const View whole = storedInOrder({}, shape, order);
  Views places;
  int64_t start = 0;
  for (const View& part : parts) {
    places.push_back(whole.sliced(axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
  return storedInOrder(assemble(std::move(parts), places, pickDims(shape, order)), shape, order);
}

/// What a gather or scatter picks from `x`, if its indices are constant, in range and evenly spaced.
std::optional<View> evenlyPicked(const Node& node, const View& x) {
  const auto& addressing = node.as<prim::Addressing>();
  if (addressing.batchRank != 0) return std::nullopt;
  const std::optional<Tensor> indices = tryConstant(node.inputs[1]);
  if (!indices) return std::nullopt;
  const size_t axis = addressing.axis;
  Shape picks = indices->shape();
  const auto width = static_cast<size_t>(picks.back());
  picks.pop_back();

  Dims positions(elementCount(picks));
  for (size_t i = 0; i < indices->size(); ++i) {
    const size_t along = axis + i % width;
    int64_t index = indices->data<int64_t>()[i];
    if (index < 0 && addressing.negatives == ops::Negatives::Wrap) index += x.shape[along];
    if (index < 0 || index >= x.shape[along]) return std::nullopt;
    positions[i / width] += index * x.strides[along];
  }
  Dims strides(picks.size());
  size_t block = 1;
  for (size_t pick = picks.size(); pick-- > 0; block *= picks[pick]) {
    if (picks[pick] > 1) strides[pick] = positions[block] - positions[0];
    for (size_t i = block; i < block * picks[pick]; ++i) {
      if (positions[i] != positions[i - block] + strides[pick]) return std::nullopt;
    }
  }
  const auto around = [&](const Dims& all, const Dims& middle) {
    return joinDims(joinDims(subDims(all, 0, axis), middle), subDims(all, axis + width));
  };
  return View{x.source, around(x.shape, picks), around(x.strides, strides), x.offset + positions[0]};
}

/// True only if no element shows twice.
bool isDistinct(const View& view) {
  const View ordered = view.permuted(view.memoryOrder());
  int64_t reach = 0;
  for (size_t axis = view.rank(); axis-- > 0;) {
    const int64_t step = std::abs(ordered.strides[axis]);
    if (ordered.shape[axis] > 1 && step <= reach) return false;
    reach += (ordered.shape[axis] - 1) * step;
  }
  return true;
}

std::optional<View> lowerScatter(const Node& node, const View& x, const View& updates,
                                 const Sharing& sharing) {
  if (node.as<prim::Addressing>().combine != ops::Combine::Replace) return std::nullopt;
  // A scatter can write into its variable, which an assembly cannot.
  if (variableBehind(x.source)) return std::nullopt;
  const View whole = View::dense({}, x.shape);
  const std::optional<View> place = evenlyPicked(node, whole);
  if (!place || !isDistinct(*place)) return std::nullopt;

  Views parts{x};
  Views places{whole};
  const size_t count = x.source->inputs.size();
  if (x.source->is(kAssemble) && count < kMaxAppendedParts && x.isDense() &&
      elementCount(x.shape) == elementCount(x.source.shape()) &&
      sharing.canAbsorb(x.source, updates.source)) {
    parts.clear();
    places.clear();
    for (const View& view : viewsOf(x.source.node())) (view.source ? parts : places).push_back(view);
  }
  parts.push_back(updates.broadcast(place->shape));
  places.push_back(*place);
  return View::dense(assemble(std::move(parts), places, x.shape), x.shape);
}

}  // namespace

Value assemble(Views parts, const Views& places, const Shape& shape) {
  for (const View& place : places) parts.push_back(place);
  return applyFused(kAssemble, parts, shape);
}

View padded(View x, const Dims& before, const Dims& after, const Value& fill) {
  Shape shape = x.shape;
  for (size_t axis = 0; axis < x.rank(); ++axis) shape[axis] += before[axis] + after[axis];
  const View whole = View::dense({}, shape);
  const View filler = View::of(fill).broadcast(shape);
  // The border is filled in slabs, and `inside` is what they leave.
  View inside = whole;
  Views parts;
  Views places;
  const auto fillSlab = [&](size_t axis, int64_t start, int64_t size) {
    if (size <= 0) return;
    places.push_back(inside.sliced(axis, start, size));
    parts.push_back(View::of(fill).broadcast(places.back().shape));
  };
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t cropped = std::max<int64_t>(-before[axis], 0);
    const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(after[axis], 0);
    if (kept <= 0) return filler.compacted();
    x.slice(axis, cropped, kept);
    fillSlab(axis, 0, before[axis]);
    fillSlab(axis, shape[axis] - after[axis], after[axis]);
    inside.slice(axis, before[axis] + cropped, kept);
  }
  if (parts.empty()) return x.compacted();
  parts.push_back(x);
  places.push_back(inside);
  return View::dense(assemble(std::move(parts), places, shape), shape);
}

std::optional<View> lowerMovement(const Node& node, const Values& inputs, const Sharing& sharing) {
  const Shape& shape = node.type().shape;
  const auto x = [&] { return View::of(inputs[0]); };
  if (node.is(prim::kReshape)) return x().reshaped(shape);
  if (node.is(prim::kBroadcast)) return x().broadcast(shape);
  if (node.is(prim::kTranspose)) return x().permuted(node.as<prim::Permutation>().order);
  if (node.is(prim::kSlice)) return slicedAll(x(), node.as<prim::Box>(), shape);
  if (node.is(prim::kPad)) return lowerPad(node, x(), View::of(inputs[1]));
  if (node.is(prim::kConcat)) return lowerConcat(node, inputs);
  if (node.is(prim::kGather)) return evenlyPicked(node, x());
  if (node.is(prim::kScatter)) return lowerScatter(node, x(), View::of(inputs[2]), sharing);
  return std::nullopt;
}

}  // namespace reflexarc::fusion
