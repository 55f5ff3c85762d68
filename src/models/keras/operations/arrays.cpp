#include <algorithm>

#include "models/keras/layers/parts.h"
#include "models/keras/operations/operands.h"

namespace reflexarc::keras {
namespace {

/// No model splits a tensor further, and each part is a value.
constexpr int64_t kMaxParts = 255;

Value flattened(const Call& call, const Value& x) { return x.with(reshape(call.b, x.ref, {-1}), 1); }

/// An int64 vector of known length. Keras writes a size that it does not know as null, which gives `unknown`.
Value sizesFrom(const Call& call, Argument given, int64_t unknown) {
  if (given.literal.is(Json::Kind::Number)) given = {.items = {given}};
  if (given.tensors().empty() && given.items.empty()) {
    for (const int64_t size : arrayData(given.literal).asDims()) given.items.push_back({size});
  }
  Value sizes;
  if (given.value || given.literal.is(Json::Kind::Map)) {
    sizes = operandOf(call, given, Dtype::Int64);
  } else if (given.items.empty()) {
    sizes = {.ref = call.b.integers({}), .dtype = Dtype::Int64, .rank = 1, .length = 0};
  } else {
    Values parts;
    for (const Argument& item : given.items) {
      parts.push_back(
          call.cast(operandOf(call, item.isGiven() ? item : Argument{unknown}, Dtype::Int64), Dtype::Int64));
    }
    sizes = stack(call, parts, 0);
  }
  if (sizes.length == kUnknown) call.refuse("with a shape of unknown length");
  return call.cast(sizes, Dtype::Int64);
}

Value shapeOf(Call& call) {
  const Value x = firstOperand(call);
  return call.cast({.ref = sizesOf(call.b, x.ref, 0), .dtype = Dtype::Int64, .rank = 1, .length = x.rank},
                   Dtype::Int32);
}

Value reshapeAll(Call& call) {
  const Value x = firstOperand(call);
  const Value sizes = sizesFrom(call, call.argument(1, "newshape shape"), -1);
  return x.with(reshapeTo(call.b, x.ref, {sizes.ref}), sizes.length);
}

Value broadcastTo(Call& call) {
  const Value x = firstOperand(call);
  const Value sizes = sizesFrom(call, call.argument(1, "shape"), 1);
  return x.with(call.b.op("Expand", {x.ref, sizes.ref}), std::max(x.rank, sizes.length));
}

Value tile(Call& call) {
  Value x = firstOperand(call);
  Value counts = sizesFrom(call, call.argument(1, "repeats multiples"), 1);
  if (counts.length > static_cast<int64_t>(kMaxRank)) fail(ErrorCode::Format, "it has too many repeats");
  if (counts.length > x.rank)
    x = x.with(unsqueeze(call.b, x.ref, dimRange(0, counts.length - x.rank)), counts.length);
  const Ref ones = call.b.integers(Dims(static_cast<size_t>(x.rank - counts.length), 1));
  return x.with(call.b.op("Tile", {x.ref, call.b.op("Concat", {ones, counts.ref}, {{"axis", 0}})}));
}

Value repeat(Call& call) {
  const Json axis = settingOf(call, kByName, "axis");
  const Value x = axis.isNull() ? flattened(call, firstOperand(call)) : firstOperand(call);
  const Dims counts = settingOf(call, 1, "repeats").asDims();
  if (counts.size() != 1) call.refuse("with a count for each item");
  return x.with(repeatItems(call.b, x, x.axis(axis.integerOr(0)), counts[0]));
}

Value expandDims(Call& call) {
  const Value x = firstOperand(call);
  const Dims axes = settingOf(call, 1, "axis dim").asDims();
  return x.with(unsqueeze(call.b, x.ref, axes), x.rank + std::ssize(axes));
}

Value squeezeAxes(Call& call) {
  const Value x = firstOperand(call);
  const Json given = settingOf(call, 1, "axis squeeze_dims");
  if (given.isNull()) call.refuse("without an axis");
  const Dims axes = x.axes(given);
  return x.with(squeeze(call.b, x.ref, axes), x.rank - std::ssize(axes));
}

Value transpose(Call& call) {
  const Value x = firstOperand(call);
  const Json given = settingOf(call, 1, "axes perm");
  if (given.isNull()) return x.with(call.b.op("Transpose", {x.ref}));
  Dims order = given.asDims();
  for (int64_t& axis : order) axis = x.axis(axis);
  return x.with(permute(call.b, x.ref, order));
}

Value betweenAxes(Call& call, Ref (*move)(ModelBuilder&, const Value&, int64_t, int64_t)) {
  const Value x = firstOperand(call);
  const Dims from = settingOf(call, 1, "axis1 source").asDims();
  const Dims to = settingOf(call, 2, "axis2 destination").asDims();
  if (from.size() != 1 || to.size() != 1) call.refuse("of several axes");
  return x.with(move(call.b, x, from[0], to[0]));
}

Value flipAxes(Call& call) {
  Value x = firstOperand(call);
  for (const int64_t axis : x.axes(settingOf(call, 1, "axis"))) x = x.with(flip(call.b, x.ref, axis));
  return x;
}

Values listOperand(const Call& call) {
  const Argument list = call.argument(0, "xs x values");
  return commonOperands(call, list.value ? Vector{list} : list.items);
}

Value concatenate(Call& call) {
  const Values parts = listOperand(call);
  Refs inputs;
  int64_t length = 0;
  for (const Value& part : parts) {
    inputs.push_back(part.ref);
    length = length == kUnknown || part.length == kUnknown
                 ? kUnknown
                 : std::min<int64_t>(length + part.length, INT32_MAX);
  }
  Value y = parts[0].with(call.b.op("Concat", inputs, {{"axis", settingOf(call, 1, "axis").integerOr(0)}}));
  y.length = length;
  return y;
}

Values equalParts(const Call& call, const Value& x, int64_t axis, int64_t count) {
  if (count < 1 || count > kMaxParts) call.refuse(format("into {} parts", count));
  Values parts;
  for (const Ref part : call.b.opWithOutputs(static_cast<size_t>(count), "Split", {x.ref},
                                             {{"axis", axis}, {"num_outputs", count}})) {
    parts.push_back(x.with(part));
  }
  return parts;
}

/// Keras 3 gives the places at which to cut; TensorFlow gives sizes, of which one may be -1.
Value split(Call& call) {
  const Json count = settingOf(call, kByName, "num_split");
  const bool hasAxisFirst = !count.isNull() && call.kind == "split";
  const Value x = hasAxisFirst ? operandOf(call, call.argument(1, "value")) : firstOperand(call);
  const int64_t axis = x.axis(settingOf(call, hasAxisFirst ? 0 : 2, "axis").integerOr(0));
  const Json given = hasAxisFirst ? count : settingOf(call, 1, "indices_or_sections num_or_size_splits");
  if (!given.is(Json::Kind::List)) return call.outputs(equalParts(call, x, axis, given.asInteger()));
  Dims cuts = given.asDims();
  if (call.dialect() != Dialect::Keras3 && !cuts.empty()) {
    const Dims sizes = cuts;
    const auto rest = static_cast<size_t>(std::find(sizes.begin(), sizes.end(), -1) - sizes.begin());
    const auto sizeAt = [&](size_t at) { return std::clamp<int64_t>(sizes[at], 0, INT32_MAX); };
    cuts.pop_back();
    for (size_t at = 0; at < std::min(rest, cuts.size()); ++at)
      cuts[at] = (at > 0 ? cuts[at - 1] : 0) + sizeAt(at);
    for (size_t at = cuts.size(); at-- > rest;)
      cuts[at] = (at + 1 < cuts.size() ? cuts[at + 1] : 0) - sizeAt(at + 1);
  }
  Values parts;
  for (size_t at = 0; at <= cuts.size(); ++at) {
    parts.push_back(x.with(
        slice(call.b, x.ref, axis, at > 0 ? cuts[at - 1] : 0, at < cuts.size() ? cuts[at] : INT64_MAX)));
  }
  return call.outputs(parts);
}

Value unstack(Call& call) {
  const Value x = firstOperand(call);
  const int64_t axis = x.axis(settingOf(call, kByName, "axis").integerOr(0));
  Json count = settingOf(call, kByName, "num");
  if (count.isNull())
    count =
        call.layer()["inbound_nodes"].at(0)["args"].at(0)["config"]["shape"].at(static_cast<size_t>(axis));
  if (count.isNull()) call.refuse("without num");
  Values parts = equalParts(call, x, axis, count.asInteger());
  for (Value& part : parts) part = part.with(squeeze(call.b, part.ref, {axis}), x.rank - 1);
  return call.outputs(parts);
}

Value indexOperand(const Call& call) {
  return call.cast(operandOf(call, call.argument(1, "indices"), Dtype::Int64), Dtype::Int64);
}

Value take(Call& call) {
  if (settingOf(call, kByName, "batch_dims").integerOr(0) != 0) call.refuse("with batch_dims");
  const Json axis = settingOf(call, 2, "axis");
  const Value x = axis.isNull() && call.dialect() == Dialect::Keras3 ? flattened(call, firstOperand(call))
                                                                     : firstOperand(call);
  const Value indices = indexOperand(call);
  const bool isAlong = call.kind == "take_along_axis";
  return x.with(
      call.b.op(isAlong ? "GatherElements" : "Gather", {x.ref, indices.ref}, {{"axis", axis.integerOr(0)}}),
      isAlong ? x.rank : x.rank - 1 + indices.rank);
}

Value oneHot(Call& call) {
  ModelBuilder& b = call.b;
  for (const size_t position : {2, 3}) {
    const Json given = settingOf(call, position, position == 2 ? "on_value" : "off_value");
    if (!given.isNull() && given.asNumber() != (position == 2 ? 1 : 0))
      call.refuse("with other values than 0 and 1");
  }
  const Value indices = call.cast(firstOperand(call), Dtype::Int64);
  const Ref all = b.op(
      "Range", {b.integer(0), b.integer(settingOf(call, 1, "num_classes depth").asInteger()), b.integer(1)});
  const Value hot{b.op("Equal", {unsqueeze(b, indices.ref, {-1}), all}), Dtype::Bool, indices.rank + 1};
  return call.cast(hot.with(moveAxis(b, hot, -1, settingOf(call, kByName, "axis").integerOr(-1))),
                   dtypeNamed(settingOf(call, kByName, "dtype")));
}

Value pad(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = firstOperand(call);
  const bool isKeras3 = call.dialect() == Dialect::Keras3;
  const Dims pairs =
      tensorOf(settingOf(call, isKeras3 ? kByName : 1, "pad_width paddings"), Dtype::Int64).integers();
  if (pairs.empty()) fail(ErrorCode::Format, "it has no padding");
  Dims pads;
  for (const size_t side : {0, 1}) {
    for (size_t axis = 0; axis < static_cast<size_t>(x.rank); ++axis)
      pads.push_back(pairs[(2 * axis + side) % pairs.size()]);
  }
  std::string mode = settingOf(call, kByName, "mode").stringOr("constant");
  for (char& letter : mode) letter |= 'a' - 'A';
  if (mode != "constant" && mode != "reflect") call.refuse("with mode " + mode);
  const Argument filler = call.argument(isKeras3 ? 1 : 2, "constant_values");
  return x.with(b.op(
      "Pad",
      {x.ref, b.integers(pads), filler.isGiven() ? call.cast(operandOf(call, filler), x.dtype).ref : Ref()},
      {{"mode", mode}}));
}

Value convert(Call& call) {
  const Value x = firstOperand(call);
  const Json dtype = settingOf(call, 1, "dtype DstT");
  Value y = call.cast(x, dtype.isNull() ? x.dtype : dtypeNamed(dtype));
  y.mask.reset();
  return y;
}

Value filledLike(Call& call) {
  const Value x = firstOperand(call);
  const Json given = settingOf(call, kByName, "dtype");
  const Dtype dtype = given.isNull() ? x.dtype : dtypeNamed(given);
  return {call.b.op("Expand",
                    {call.b.scalar(call.kind == "ones_like" ? 1 : 0, dtype), sizesOf(call.b, x.ref, 0)}),
          dtype, x.rank};
}

constexpr LayerRule kOperations[] = {
    {"cast convert_to_tensor copy identity stop_gradient", convert},
    {"ones_like zeros_like", filledLike},
    {"shape", shapeOf},
    {"reshape", reshapeAll},
    {"ravel", [](Call& call) { return flattened(call, firstOperand(call)); }},
    {"broadcast_to", broadcastTo},
    {"tile", tile},
    {"repeat", repeat},
    {"expand_dims", expandDims},
    {"squeeze", squeezeAxes},
    {"transpose", transpose},
    {"swapaxes", [](Call& call) { return betweenAxes(call, swapAxes); }},
    {"moveaxis", [](Call& call) { return betweenAxes(call, moveAxis); }},
    {"flip reverse reverse_v2", flipAxes},
    {"concat concat_v2 concatenate", concatenate},
    {"pack stack",
     [](Call& call) { return stack(call, listOperand(call), settingOf(call, 1, "axis").integerOr(0)); }},
    {"split split_v", split},
    {"unpack unstack", unstack},
    {"get_item getitem", getItem},
    {"slice", sliceBySizes},
    {"strided_slice", stridedSlice},
    {"gather gather_v2 take take_along_axis", take},
    {"one_hot", oneHot},
    {"pad pad_v2", pad},
};

}  // namespace

LayerRules arrayOperations() { return kOperations; }

}  // namespace reflexarc::keras
