#include <algorithm>

#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

Value sliceAxis(const Value& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  const int64_t size = x.dim(axis);
  if (step == 0) fail(ErrorCode::Shape, "a step cannot be 0");
  // Exporters write the largest integer for "to the end", in either direction.
  if (step < 0 && (end == INT32_MAX || end == INT64_MAX)) end = -size - 1;
  return ops::slice(x, axis, std::clamp(start, -size, size), std::clamp(end, -size - 1, size),
                    std::clamp(step, -size - 1, size + 1));
}

/// A window that moves from call to call keeps its plan, as only its length is demanded.
Value movingSlice(const Value& x, int64_t axis, const Value& start, const Value& end) {
  const auto size = static_cast<double>(x.dim(axis));
  const auto place = [&](const Value& bound) {
    const Value index = ops::clamp(ops::cast(bound, Dtype::Int64), -size, size);
    return ops::where(ops::lt(index, 0.0), index + size, index);
  };
  const Value first = place(start);
  return ops::take(x, ops::arange(demand(ops::maximum(place(end) - first, 0.0)).integer(0)) + first, axis);
}

Value slice(Call& call) {
  Value x = call[0];
  const bool moves = call.has(1) && !tryConstant(call[1]);
  const Value starts = call.has(1) ? ops::reshape(call[1], {-1}) : ops::integers(call.integers("starts"));
  const Value ends = call.has(2) ? ops::reshape(call[2], {-1}) : ops::integers(call.integers("ends"));
  const int64_t count = starts.dim(0);
  const Dims axes = call.has(3) || call.attribute("axes") != nullptr
                        ? call.axes(3, x.rank())
                        : dimRange(0, std::min(count, std::ssize(x.shape()) + int64_t{0}));
  const Dims steps = call.has(4) ? call.demandIntegers(4) : Dims(axes.size(), 1);
  if (ends.dim(0) != count || std::ssize(axes) != count || std::ssize(steps) != count) {
    fail(ErrorCode::Format, "starts, ends, axes and steps differ in length, or exceed the rank");
  }
  for (int64_t at = 0; at < count; ++at) {
    x = moves && steps[at] == 1
            ? movingSlice(x, axes[at], ops::select(starts, 0, at), ops::select(ends, 0, at))
            : sliceAxis(x, axes[at], demand(starts).integer(at), demand(ends).integer(at), steps[at]);
  }
  return x;
}

ops::Combine reductionOf(const Call& call) { return static_cast<ops::Combine>(call.integer("reduction")); }

Value scatterElements(Call& call) {
  return ops::putAlong(call[0], call[1], call[2], call.axis(0), reductionOf(call));
}

Value oneHot(Call& call) {
  const int64_t depth = call.demandInteger(1);
  if (depth < 1 || elementCount(call[2].shape()) != 2)
    fail(ErrorCode::Shape, "it needs a depth and two values");
  const Value values = ops::reshape(call[2], {2});
  const Value indices = ops::cast(call[0], Dtype::Int64);
  const Value wrapped = ops::where(ops::lt(indices, 0.0), indices + static_cast<double>(depth), indices);
  const Value hot =
      ops::moveAxis(ops::oneHot(wrapped, depth, Dtype::Bool), -1, call.axis(-1, indices.rank() + 1));
  return ops::where(hot, ops::select(values, 0, 1), ops::select(values, 0, 0));
}

/// The flat places of the true elements. Only their count is demanded.
Value placesOfTrue(const Value& given) {
  const Value x = evaluatedOnce(given);
  const Value flags = ops::cast(ops::cast(ops::flatten(ops::unsqueeze(x, 0)), Dtype::Bool), Dtype::Int32);
  return ops::slice(ops::argSort(flags, 0, true), 0, 0, demand(ops::sum(flags, {0})).integer(0));
}

Value nonZero(Call& call) {
  const Shape shape = call[0].rank() == 0 ? Shape{1} : call[0].shape();
  const Value strides = ops::unsqueeze(ops::integers(stridesOf(shape)), 1);
  return ops::fmod(ops::truncDiv(placesOfTrue(call[0]), strides), ops::unsqueeze(ops::integers(shape), 1));
}

Value compress(Call& call) {
  const Value places = placesOfTrue(call[1]);
  if (call.attribute("axis") != nullptr) return ops::take(call[0], places, call.axis(0));
  return ops::take(ops::flatten(ops::unsqueeze(call[0], 0)), places, 0);
}

Value reverseSequence(Call& call) {
  const Value& x = call.ranked(0, 2);
  const int64_t timeAxis = call.integer("time_axis", 0);
  if ((timeAxis != 0 && timeAxis != 1) || call.integer("batch_axis", 1) != 1 - timeAxis) {
    fail(ErrorCode::Format, "time_axis and batch_axis must be 0 and 1");
  }
  const Value times = alongAxis(ops::arange(x.dim(timeAxis)), timeAxis, x.rank());
  const Value lengths = alongAxis(call[1], 1 - timeAxis, x.rank());
  const Value sources = ops::where(ops::lt(times, lengths), lengths - times - 1.0, times);
  return ops::takeAlong(x, ops::broadcastTo(sources, x.shape()), timeAxis);
}

/// Always sorted, which `sorted` = 0 allows too.
Value topK(Call& call) {
  const int64_t axis = call.axis(-1);
  const int64_t k = call.has(1) ? call.demandInteger(1) : call.integer("k");
  if (k < 0 || k > call[0].dim(axis)) fail(ErrorCode::Shape, "cannot take {} of {}", k, call[0].dim(axis));
  return call.outputs(ops::topK(call[0], k, axis, call.flag("largest", true)));
}

constexpr Operator kOperators[] = {
    {"Compress", compress, 2, 2, "axis:i"},
    {"Gather", [](Call& call) { return ops::take(call[0], call[1], call.axis(0)); }, 2, 2, "axis:i", 1,
     Operator::kKeepsValues},
    {"GatherElements", [](Call& call) { return ops::takeAlong(call[0], call[1], call.axis(0)); }, 2, 2,
     "axis:i"},
    {"GatherND", [](Call& call) { return ops::gatherNd(call[0], call[1], call.integer("batch_dims")); }, 2, 2,
     "batch_dims:i"},
    {"NonZero", nonZero, 1, 1, "", 1, Operator::kNoGradient},
    {"OneHot", oneHot, 3, 3, "axis:i"},
    {"ReverseSequence", reverseSequence, 2, 2, "batch_axis:i time_axis:i"},
    {"Scatter", scatterElements, 3, 3, "axis:i"},
    {"ScatterElements", scatterElements, 3, 3, "axis:i reduction:none|add|mul|max|min"},
    {"ScatterND", [](Call& call) { return ops::scatterNd(call[0], call[1], call[2], reductionOf(call)); }, 3,
     3, "reduction:none|add|mul|max|min"},
    {"Slice", slice, 1, 1, "starts:I! ends:I! axes:I"},
    {"Slice", slice, 3, 5, "", 1, Operator::kKeepsValues, 10},
    {"TopK", topK, 1, 1, "axis:i k:i!", 2},
    {"TopK", topK, 2, 2, "axis:i largest:i sorted:i", 2, 0, 10},
};

}  // namespace

Operators indexingOperators() { return kOperators; }

}  // namespace reflexarc::models
