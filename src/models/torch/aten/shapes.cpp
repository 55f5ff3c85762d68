// Operators that copy elements into another arrangement.
#include "io/json.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

Term onesOf(Term count) { return integer(1).expand(maximum(count, 0).flat()); }

/// With axes of size 1 in front, up to a rank.
Term atLeast(Term x, Index rank) { return x.reshape(concat({onesOf(rank - x.rank()), x.shape()})); }

Terms promotedTensors(const Call& call) {
  Terms parts;
  for (const Term& part : call.tensors(0)) {
    // For old code's sake, PyTorch skips an empty vector whatever the shapes of the others.
    if (part.literal() == nullptr || part.literal()->shape() != Shape{0}) parts.push_back(part);
  }
  if (parts.empty()) parts = call.tensors(0);
  return call.draft.op("Promote", parts, {}, parts.size());
}

Value join(const Call& call) {
  const bool stacks = call.name == "stack";
  const Term axis = call.integer(1, 0);
  const Value& content = call.tracer.contentOf(call[0]);
  if (content.is(Kind::Sequence))
    return content.term.op("ConcatFromSequence", {}, {{"axis", axis}, {"new_axis", stacks}});
  return stacks ? stack(promotedTensors(call), axis) : concat(promotedTensors(call), axis);
}

Value joinSideways(const Call& call) {
  const bool isVertical = call.name == "vstack";
  Terms parts = promotedTensors(call);
  for (Term& part : parts) part = atLeast(part, isVertical ? 2 : 1);
  return concat(parts, isVertical ? Index(0) : minimum(parts[0].rank() - 1, 1));
}

Value repeat(const Call& call) {
  const Term counts = call.integers(1);
  const Term x = atLeast(call.tensor(0), counts.count());
  return x.op("Tile", concat({onesOf(x.rank() - counts.count()), counts}));
}

Value repeatEach(const Call& call) {
  const Term x = call.has(2) ? call.tensor(0) : call.tensor(0).flat();
  const Term axis = call.integer(2, 0);
  const Term size = x.size(axis);
  if (!call.isTensor(1)) return x.take(axis, range(0, size * call.integer(1)) / call.integer(1));
  const Term ends = call.indices(1).flat().expand(size.flat()).op("CumSum", integer(0));
  const Term places = range(0, ends.take(0, -1)).unsqueeze(1);
  return x.take(axis, ends.op("LessOrEqual", places).cast(Dtype::Int64).reduce("ReduceSum", 1, false));
}

Value flip(const Call& call) {
  const Term axes = call.integers(1);
  const Term backward = axes * 0 - 1;
  return call.tensor(0).op("Slice", {backward, integer(INT64_MIN).expand(axes.shape()), axes, backward});
}

Value roll(const Call& call) {
  const Term given = call.tensor(0);
  const Term shifts = call.integers(1);
  const Tensor* axes = call.has(2) ? call.integers(2).literal() : integers({}).literal();
  if (axes == nullptr) refuse("axes that vary");
  Term x = axes->size() == 0 ? given.flat() : given;
  int64_t at = 0;
  for (const int64_t axis : axes->size() == 0 ? Dims{0} : axes->integers()) {
    const Term cut = remainder(shifts.take(0, at++).op("Neg"), maximum(x.size(axis), 1));
    x = concat({x.slice(axis, cut, kEnd), x.slice(axis, 0, cut)}, axis);
  }
  return x.reshape(given.shape());
}

/// The amounts come in pairs, from the last axis backward.
Value pad(const Call& call) {
  constexpr const char* kModes[] = {"constant", "reflect", "edge", "wrap"};
  const bool namesMode = call.name == "pad";
  const int mode = namesMode ? indexOfWord("constant reflect replicate circular", call.text(2, "constant"))
                             : indexOfWord("constant reflection replication", textBefore(call.name, "_"));
  if (mode < 0) refuse("the mode {}", call.text(2, ""));
  const Term x = call.tensor(0);
  const Term amounts = call.integers(1);
  const Term sides = concat({amounts.slice(0, 0, kEnd, 2), amounts.slice(0, 1, kEnd, 2)});
  const Term axes = -1 - range(0, amounts.count() / 2);
  return x.op("Pad", {sides, call.tensorLike(namesMode ? 3 : 2, x, 0), axes}, {{"mode", kModes[mode]}});
}

Value triangle(const Call& call) {
  return call.tensor(0).op("Trilu", {call.integer(1, 0)}, {{"upper", call.name == "triu"}});
}

Value shufflePixels(const Call& call) {
  const Term x = call.tensor(0);
  const Term factor = call.integer(1);
  if (call.name == "pixel_shuffle") {
    const Term blocks = x.unmerge(-3, sizesOf({-1, factor, factor}));
    return blocks.move(-3, -1).move(-4, -3).merge(-4, -3).merge(-2, -1);
  }
  const Term halves = sizesOf({-1, factor});
  return x.unmerge(-2, halves).unmerge(-1, halves).move(-3, -4).move(-1, -3).merge(-5, -3);
}

Value broadcastAll(const Call& call) {
  const Terms all = call.tensors(0);
  Term widest = all[0];
  for (const Term& each : all) widest = widest.expand(each.shape());
  Values results;
  for (const Term& each : all) results.emplace_back(each.expand(widest.shape()));
  return call.tracer.list(results);
}

Value meshGrid(const Call& call) {
  const Terms vectors = call.tensors(0);
  const bool swaps = call.text(1, "ij") == "xy" && vectors.size() > 1;
  Terms sizes;
  for (const Term& vector : vectors) sizes.push_back(vector.count().flat());
  Values grids;
  for (size_t at = 0; at < vectors.size(); ++at) {
    Dims shape(vectors.size() - at, 1);
    shape[0] = -1;
    const Term grid = vectors[at].reshape(integers(shape)).expand(concat(sizes));
    grids.emplace_back(swaps ? grid.swap(0, 1) : grid);
  }
  return call.tracer.list(grids);
}

constexpr AtenOperator kOperators[] = {
    {"cat concat concatenate stack", "tensors dim", join},
    {"hstack vstack", "tensors", joinSideways},
    {"atleast_1d atleast_2d", "self",
     [](const Call& call) -> Value { return atLeast(call.tensor(0), call.spatialRank()); }},
    {"repeat tile", "self repeats|dims", repeat},
    {"repeat_interleave", "self repeats dim output_size", repeatEach},
    {"flip", "self dims", flip},
    {"roll", "self shifts dims", roll},
    {"pad", "self pad mode value", pad},
    {"constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
     "replication_pad3d",
     "self pad|padding value", pad},
    {"tril triu", "self diagonal", triangle},
    {"pixel_shuffle pixel_unshuffle", "self factor", shufflePixels},
    {"broadcast_tensors", "tensors", broadcastAll},
    {"meshgrid", "tensors indexing", meshGrid},
};

}  // namespace

AtenOperators shapeOperators() { return kOperators; }

}  // namespace reflexarc::torch
