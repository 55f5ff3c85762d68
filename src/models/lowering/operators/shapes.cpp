#include <algorithm>

#include "graph/any_rows.h"
#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

Value lowerConstant(Call& call) {
  using Type = Attribute::Type;
  const Attribute& value = call.node().attributes[0];
  if (value.tensor) return constantFrom(*value.tensor);
  const Value list = value.type == Type::Real || value.type == Type::Reals
                         ? constant(Tensor::fromReals(Dtype::Float32, {std::ssize(value.reals)}, value.reals))
                         : ops::integers(value.integers);
  return value.type == Type::Real || value.type == Type::Integer ? asScalar(list) : list;
}

Value constantOfShape(Call& call) {
  const Attribute* value = call.attribute("value");
  const Value fill = value != nullptr ? asScalar(constantFrom(*value->tensor)) : ops::scalar(0);
  return ops::broadcastTo(fill, checkedShape(call.demandIntegers(0)));
}

Value eyeLike(Call& call) {
  const Value& x = call.ranked(0, 2, 2);
  const Value offsets = ops::arange(x.dim(1)) - ops::unsqueeze(ops::arange(x.dim(0)), 1);
  return ops::cast(ops::eq(offsets, static_cast<double>(call.integer("k"))), call.dtype("dtype", x.dtype()));
}

/// Only the count is demanded, so a start that moves with each call needs no new plan.
Value range(Call& call) {
  const Value start = call.scalar(0);
  const Value delta = call.scalar(2);
  const Dtype exact = isFloat(start.dtype()) ? start.dtype() : Dtype::Int64;
  const Value distance =
      ops::cast(ops::cast(call.scalar(1), exact) - ops::cast(start, exact), Dtype::Float64);
  const Tensor steps = demand(ops::ceil(distance / ops::cast(delta, Dtype::Float64)));
  if (steps.real(0) - steps.real(0) != 0) fail(ErrorCode::Shape, "the range has no finite count of steps");
  return ops::arange(std::max<int64_t>(steps.integer(0), 0), start.dtype()) * delta + start;
}

Value shape(Call& call) {
  const auto rank = static_cast<int64_t>(call[0].rank());
  const auto place = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return ops::integers(
      subDims(call[0].shape(), place(call.integer("start")), place(call.integer("end", rank))));
}

Value reshape(Call& call) {
  Shape shape = call.demandIntegers(1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) shape[axis] = call[0].dim(static_cast<int64_t>(axis));
  }
  return ops::reshape(call[0], shape);
}

Value flatten(Call& call) {
  const Shape& shape = call[0].shape();
  const size_t axis = call.integer("axis", 1) == std::ssize(shape) ? shape.size() : call.axis(1);
  return ops::reshape(call[0], {elementCount(shape, 0, axis), elementCount(shape, axis, shape.size())});
}

Value squeeze(Call& call) {
  Dims axes = call.axes(1, call[0].rank());
  if (axes.empty()) {
    for (const int64_t axis : ops::allAxes(call[0])) {
      noteNotOne(call[0].dim(axis));
      if (call[0].dim(axis) == 1) axes.push_back(axis);
    }
  }
  return ops::squeeze(call[0], axes);
}

Value unsqueeze(Call& call) {
  Shape shape = call[0].shape();
  const size_t rank =
      shape.size() + (call.has(1) ? elementCount(call[1].shape()) : call.integers("axes").size());
  const Dims axes = call.axes(1, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (containsDim(axes, static_cast<int64_t>(axis))) shape = insertDim(shape, axis, 1);
  }
  return reshapeExactly(call[0], shape);
}

Value transpose(Call& call) {
  const Dims axes = ops::allAxes(call[0]);
  const Dims order =
      call.attribute("perm") != nullptr ? call.integers("perm") : Dims(axes.rbegin(), axes.rend());
  for (const int64_t axis : axes) {
    if (order.size() == axes.size() && containsDim(order, axis)) continue;
    fail(ErrorCode::Format, "perm {} does not fit rank {}", order, axes.size());
  }
  return ops::permute(call[0], order);
}

Value expand(Call& call) {
  return ops::broadcastTo(call[0], broadcastShapes(call[0].shape(), checkedShape(call.demandIntegers(1))));
}

Value tile(Call& call) {
  const Dims repeats = call.demandIntegers(1);
  return ops::tile(call.ranked(0, repeats.size(), repeats.size()), checkedShape(repeats));
}

Value split(Call& call) {
  const int64_t axis = call.axis(0);
  const int64_t size = call[0].dim(axis);
  const int64_t count = std::ssize(call.node().outputs);
  Dims sizes = call.listed("split", 1);
  if (sizes.empty()) {
    // Only `num_outputs` allows a smaller last part.
    if (call.attribute("num_outputs") == nullptr) return call.outputs(ops::chunk(call[0], count, axis));
    const int64_t part = (size + count - 1) / count;
    for (int64_t at = 0; at < count; ++at) sizes.push_back(std::clamp<int64_t>(size - at * part, 0, part));
  }
  if (call.integer("num_outputs", std::ssize(sizes)) != count || std::ssize(sizes) != count) {
    fail(ErrorCode::Format, "its parts do not match its {} outputs", count);
  }
  return call.outputs(ops::split(call[0], sizes, axis));
}

Value pad(Call& call) {
  const Value& x = call[0];
  const Dims pads = call.listed("pads", 1);
  const Dims axes = call.has(3) ? call.axes(3, x.rank()) : ops::allAxes(x);
  const auto isHuge = [](int64_t amount) { return amount < INT32_MIN || amount > INT32_MAX; };
  if (pads.size() != 2 * axes.size() || std::any_of(pads.begin(), pads.end(), isHuge)) {
    fail(call.has(1) ? ErrorCode::Shape : ErrorCode::Format, "pads {} do not fit {} axes", pads, axes.size());
  }
  Dims before(x.rank(), 0);
  Dims after = before;
  for (size_t at = 0; at < axes.size(); ++at) {
    before[axes[at]] = pads[at];
    after[axes[at]] = pads[at + axes.size()];
  }
  const Value fill = call.has(2) ? call.scalar(2) : ops::scalar(call.real("value", 0), x.dtype());
  return ops::pad(x, before, after, static_cast<ops::PadMode>(call.integer("mode")), fill);
}

Value trilu(Call& call) {
  return ops::triangle(call.ranked(0, 2), call.flag("upper", true),
                       call.has(1) ? call.scalar(1) : ops::scalar(0, Dtype::Int64));
}

Value depthToSpace(Call& call) {
  const Shape& in = call.ranked(0, 4, 4).shape();
  const int64_t block = call.integer("blocksize");
  const int64_t channels = in[1] / (block * block);
  const bool channelsFirst = call.flag("mode");
  const Value blocks =
      ops::reshape(call[0], channelsFirst ? Shape{in[0], channels, block, block, in[2], in[3]}
                                          : Shape{in[0], block, block, channels, in[2], in[3]});
  return ops::reshape(ops::permute(blocks, channelsFirst ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 3, 4, 1, 5, 2}),
                      {in[0], channels, in[2] * block, in[3] * block});
}

Value spaceToDepth(Call& call) {
  const Shape& in = call.ranked(0, 4, 4).shape();
  const int64_t block = call.integer("blocksize");
  const Value blocks = ops::reshape(call[0], {in[0], in[1], in[2] / block, block, in[3] / block, block});
  return ops::flatten(ops::permute(blocks, {0, 3, 5, 1, 2, 4}), 1, 3);
}

constexpr uint8_t kAny = Operator::kAny;
constexpr uint8_t kNoGradient = Operator::kNoGradient;
constexpr uint8_t kKeeps = Operator::kKeepsValues;

constexpr Operator kOperators[] = {
    {"Concat", [](Call& call) { return ops::concat(call.inputs(), call.axis(0)); }, 1, kAny, "axis:i!", 1,
     kKeeps},
    {"Constant", lowerConstant, 0, 0,
     "value:t sparse_value:t value_float:f value_floats:F value_int:i value_ints:I"},
    {"ConstantOfShape", constantOfShape, 1, 1, "value:t", 1, kNoGradient},
    {"DepthToSpace", depthToSpace, 1, 1, "blocksize:p! mode:DCR|CRD"},
    {"Expand", expand, 2, 2, "", 1, kKeeps},
    {"EyeLike", eyeLike, 1, 1, "dtype:d k:i", 1, kNoGradient},
    {"Flatten", flatten, 1, 1, "axis:i", 1, kKeeps},
    {"Identity", [](Call& call) { return call[0]; }, 1, 1, "", 1, Operator::kTakesSequences | kKeeps},
    {"Pad", pad, 1, 1, "mode:constant|reflect|edge|wrap pads:I! value:f"},
    {"Pad", pad, 2, 4, "mode:constant|reflect|edge|wrap", 1, kKeeps, 11},
    // `stash_type` is the precision for 16-bit floats, which are computed in float32 anyway.
    {"Range", range, 3, 3, "stash_type:d"},
    {"Reshape", reshape, 2, 2, "allowzero:i", 1, kKeeps},
    {"Shape", shape, 1, 1, "start:i end:i", 1, kNoGradient | kKeeps},
    {"Size", [](Call& call) { return asScalar(ops::integers({elementCount(call[0].shape())})); }, 1, 1, "", 1,
     kNoGradient},
    {"SpaceToDepth", spaceToDepth, 1, 1, "blocksize:p!"},
    {"Split", split, 1, 1, "axis:i split:N", kAny, kKeeps},
    {"Split", split, 1, 2, "axis:i num_outputs:p", kAny, kKeeps, 13},
    {"Squeeze", squeeze, 1, 1, "axes:I", 1, kKeeps},
    {"Squeeze", squeeze, 1, 2, "", 1, kKeeps, 13},
    {"Tile", tile, 2, 2, "", 1, kKeeps},
    {"Transpose", transpose, 1, 1, "perm:N", 1, kKeeps},
    {"Trilu", trilu, 1, 2, "upper:i"},
    {"Unsqueeze", unsqueeze, 1, 1, "axes:I!", 1, kKeeps},
    {"Unsqueeze", unsqueeze, 2, 2, "", 1, kKeeps, 13},
};

}  // namespace

Operators shapeOperators() { return kOperators; }

}  // namespace reflexarc::models
