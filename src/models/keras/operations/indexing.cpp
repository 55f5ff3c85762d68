#include <algorithm>

#include "models/keras/layers/parts.h"
#include "models/keras/operations/operands.h"

namespace reflexarc::keras {
namespace {

/// One item of a subscript.
struct Subscript {
  enum class Kind : uint8_t { Index, Range, NewAxis, Ellipsis };

  Kind kind = Kind::Index;
  /// Also the index.
  Argument start;
  Argument stop;
  int64_t step = 1;
};

using Kind = Subscript::Kind;

Argument memberOf(const Argument& dict, std::string_view key) {
  const auto found = std::find_if(dict.items.begin(), dict.items.end(),
                                  [&](const Argument& item) { return item.key == key; });
  return found != dict.items.end() ? *found : Argument();
}

Subscript subscriptOf(const Argument& written) {
  const std::string tag = textOf(written.literal["class_name"]);
  if (!written.isGiven()) return {Kind::NewAxis};
  if (tag == "__ellipsis__") return {Kind::Ellipsis};
  const Argument range = tag == "__slice__" ? memberOf(written, "config") : written;
  if (range.literal.find("start") == nullptr) return {Kind::Index, written};
  return {Kind::Range, memberOf(range, "start"), memberOf(range, "stop"), range.literal["step"].integerOr(1)};
}

Value applyRange(const Call& call, const Value& x, int64_t axis, const Subscript& range) {
  ModelBuilder& b = call.b;
  if (!range.start.isGiven() && !range.stop.isGiven() && range.step == 1) return x;
  const auto bound = [&](const Argument& given, int64_t fallback) {
    if (!given.value) return b.integers({given.literal.integerOr(fallback)});
    return reshape(b, call.cast(*given.value, Dtype::Int64).ref, {1});
  };
  const bool isForward = range.step > 0;
  Value y = x.with(b.op("Slice", {x.ref, bound(range.start, isForward ? 0 : -1),
                                  bound(range.stop, isForward ? INT64_MAX : INT64_MIN), b.integers({axis}),
                                  b.integers({range.step})}));
  if (x.length != kUnknown && range.step == 1 && !range.start.value && !range.stop.value) {
    const auto place = [&](int64_t index) {
      return std::clamp<int64_t>(index < 0 ? index + x.length : index, 0, x.length);
    };
    y.length = std::max<int64_t>(
        place(range.stop.literal.integerOr(x.length)) - place(range.start.literal.integerOr(0)), 0);
  }
  return y;
}

Value applySubscripts(const Call& call, const Vector<Subscript>& subscripts) {
  Value x = firstOperand(call);
  if (subscripts.size() > 2 * kMaxRank) fail(ErrorCode::Format, "its subscript is too long");
  const int64_t elided = x.rank - std::count_if(subscripts.begin(), subscripts.end(),
                                                [](const Subscript& one) { return one.kind <= Kind::Range; });
  if (elided < 0) fail(ErrorCode::Format, "its subscript has more axes than its input");
  int64_t axis = 0;
  bool hasArray = false;
  for (const Subscript& subscript : subscripts) {
    if (subscript.kind == Kind::Ellipsis) {
      axis += elided;
    } else if (subscript.kind == Kind::NewAxis) {
      x = x.with(unsqueeze(call.b, x.ref, {axis++}), x.rank + 1);
    } else if (subscript.kind == Kind::Range) {
      x = applyRange(call, x, axis++, subscript);
    } else {
      const Value index = operandOf(call, subscript.start, Dtype::Int64);
      if (!isInteger(index.dtype) || (index.rank > 0 && hasArray))
        call.refuse("with a mask or several arrays as its subscript");
      hasArray |= index.rank > 0;
      x = x.with(call.b.op("Gather", {x.ref, index.ref}, {{"axis", axis}}), x.rank - 1 + index.rank);
      axis += index.rank;
    }
  }
  x.mask.reset();
  return x;
}

}  // namespace

Value getItem(Call& call) {
  const Argument key = call.argument(1, "key slice_spec");
  if (!key.literal.is(Json::Kind::List)) return applySubscripts(call, {subscriptOf(key)});
  Vector<Subscript> subscripts;
  for (const Argument& item : key.items) subscripts.push_back(subscriptOf(item));
  return applySubscripts(call, subscripts);
}

Value stridedSlice(Call& call) {
  const Json starts = settingOf(call, 1, "begin");
  const Json stops = settingOf(call, 2, "end");
  const Json steps = settingOf(call, 3, "strides");
  Vector<Subscript> subscripts;
  for (size_t at = 0; at < std::min(starts.asList().size(), 2 * kMaxRank + 1); ++at) {
    const auto isSet = [&](const char* mask) {
      return (settingOf(call, kByName, mask).integerOr(0) >> at & 1) != 0;
    };
    Subscript& subscript = subscripts.emplace_back(
        Subscript{Kind::Range, {starts.at(at)}, {stops.at(at)}, steps.at(at).integerOr(1)});
    if (isSet("ellipsis_mask")) {
      subscript.kind = Kind::Ellipsis;
    } else if (isSet("new_axis_mask")) {
      subscript.kind = Kind::NewAxis;
    } else if (isSet("shrink_axis_mask")) {
      subscript.kind = Kind::Index;
    } else {
      if (isSet("begin_mask")) subscript.start = {};
      if (isSet("end_mask")) subscript.stop = {};
    }
  }
  return applySubscripts(call, subscripts);
}

Value sliceBySizes(Call& call) {
  ModelBuilder& b = call.b;
  const auto sizesAt = [&](size_t position, const char* names) {
    return call.cast(operandOf(call, call.argument(position, names), Dtype::Int64), Dtype::Int64).ref;
  };
  Value x = firstOperand(call);
  x.mask.reset();
  const Ref starts = sizesAt(1, "start_indices begin");
  // Keras 3 keeps the sizes in the config, with null for the batch.
  Dims stated;
  const Json shape = call["shape"];
  for (const Json& size : shape.isNull() ? Json::List() : shape.asList())
    stated.push_back(size.integerOr(-1));
  const Ref sizes = shape.isNull() ? sizesAt(2, "size") : b.integers(stated);
  const Ref ends = b.op(
      "Where", {b.op("Less", {sizes, b.integer(0)}), b.integer(INT64_MAX), b.op("Add", {starts, sizes})});
  return x.with(b.op("Slice", {x.ref, starts, ends}));
}

}  // namespace reflexarc::keras
