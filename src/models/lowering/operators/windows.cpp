#include <algorithm>
#include <cmath>

#include "graph/quantized.h"
#include "models/lowering/lowering.h"

namespace reflexarc::models {
namespace {

enum AutoPad : uint8_t { kNotSet, kSameUpper, kSameLower, kValid };

Dims perAxis(const Call& call, const char* name, size_t count, int64_t fallback) {
  Dims given = call.integers(name);
  if (given.empty()) return Dims(count, fallback);
  if (given.size() != count)
    fail(ErrorCode::Format, "attribute {} is {}, expected {} numbers", name, given, count);
  return given;
}

/// As the attributes state it, before any padding that depends on the input's size.
Window statedWindow(const Call& call) {
  const size_t rank = call.ranked(0, 3).rank() - 2;
  Window window{perAxis(call, "kernel_shape", rank, 1), perAxis(call, "strides", rank, 1),
                perAxis(call, "dilations", rank, 1)};
  if (call.has(1)) {
    const Dims taps = subDims(call.ranked(1, rank + 2, rank + 2).shape(), 2);
    if (!call.integers("kernel_shape").empty() && taps != window.size) {
      fail(ErrorCode::Format, "kernel_shape is {}, but the weight is {}", window.size, call[1].shape());
    }
    window.size = taps;
  }
  const Dims pads =
      call.integer("auto_pad") == kNotSet ? perAxis(call, "pads", 2 * rank, 0) : Dims(2 * rank, 0);
  window.padBefore = subDims(pads, 0, rank);
  window.padAfter = subDims(pads, rank);
  return window;
}

bool padsToSame(const Call& call) {
  return call.integer("auto_pad") == kSameUpper || call.integer("auto_pad") == kSameLower;
}

void sharePadding(const Call& call, Window& window, size_t axis, int64_t total) {
  const int64_t shared = std::max<int64_t>(total, 0);
  window.padBefore[axis] = call.integer("auto_pad") == kSameUpper ? shared / 2 : shared - shared / 2;
  window.padAfter[axis] = total - window.padBefore[axis];
}

Window windowOf(const Call& call) {
  Window window = statedWindow(call);
  for (size_t axis = 0; padsToSame(call) && axis < window.size.size(); ++axis) {
    const int64_t size = call[0].shape()[axis + 2];
    const int64_t lastStart = (size - 1) / window.stride[axis] * window.stride[axis];
    sharePadding(call, window, axis, std::max<int64_t>(lastStart + window.span(axis) - size, 0));
  }
  return window;
}

/// For `ceil_mode`: pads further for a last, partial window, unless that would start behind the input.
Window roundedUp(const Call& call, Window window) {
  if (!call.flag("ceil_mode") || call.integer("auto_pad") != kNotSet) return window;
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    const int64_t end = window.padBefore[axis] + call[0].shape()[axis + 2];
    int64_t lastStart = (end + window.padAfter[axis] - window.span(axis) + stride - 1) / stride * stride;
    if (lastStart >= end) lastStart -= stride;
    window.padAfter[axis] = std::max<int64_t>(lastStart + window.span(axis) - end, 0);
  }
  return window;
}

Value conv(Call& call) {
  return ops::conv(call[0], call[1], call[2], windowOf(call), call.integer("group", 1));
}

Value convInteger(Call& call) {
  const Window window = windowOf(call).completed(call[0].rank() - 2);
  const Value x = ops::centred(call[0], call.has(2) ? call.scalar(2) : Value());
  const Value weight = ops::centred(call[1], call.has(3) ? alongAxis(call[3], 0, call[1].rank()) : Value());
  return ops::integerConv(x, weight, window, call.integer("group", 1));
}

Value convTranspose(Call& call) {
  Window window = statedWindow(call);
  const size_t rank = window.size.size();
  const Dims extra = perAxis(call, "output_padding", rank, 0);
  // Some exporters also write the batch and channel sizes.
  const Dims given = call.integers("output_shape");
  const Dims wanted = given.size() == rank + 2 ? subDims(given, 2) : perAxis(call, "output_shape", rank, 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t size = call[0].shape()[axis + 2];
    const int64_t full = (size - 1) * window.stride[axis] + window.span(axis) + extra[axis];
    if (!given.empty() || padsToSame(call)) {
      sharePadding(call, window, axis, full - (given.empty() ? size * window.stride[axis] : wanted[axis]));
    }
    window.padAfter[axis] -= extra[axis];
  }
  return ops::convTranspose(call[0], call[1], call[2], window, call.integer("group", 1));
}

Value averagePool(Call& call) {
  const Value& x = call[0];
  const Window stated = windowOf(call);
  const Window window = roundedUp(call, stated);
  const bool countsPadding = call.flag("count_include_pad");
  if (!countsPadding || window.padAfter == stated.padAfter) return ops::avgPool(x, window, countsPadding);

  // The stated padding counts, but not what `ceil_mode` added.
  Window beyond{window.size, window.stride, window.dilation, {}, window.padAfter};
  Shape padded = {1, 1};
  for (size_t axis = 0; axis < window.size.size(); ++axis) {
    const int64_t counted = std::min(stated.padAfter[axis], window.padAfter[axis]);
    padded.push_back(window.padBefore[axis] + x.shape()[axis + 2] + counted);
    beyond.padAfter[axis] -= counted;
  }
  return ops::sumPool(x, window) / ops::sumPool(ops::full(padded, 1, x.dtype()), beyond);
}

/// The flat place in `x` of each window's largest element.
Value placesOfMaxima(const Value& x, const Window& window, bool columnMajor) {
  Value places = ops::reshape(ops::arange(elementCount(x.shape())), x.shape());
  if (columnMajor) {
    Dims order = ops::allAxes(x);
    std::reverse(order.begin() + 2, order.end());
    places = ops::permute(ops::reshape(places, pickDims(x.shape(), order)), order);
  }
  const Value taps = ops::unfold(isFloat(x.dtype()) ? x : ops::cast(x, Dtype::Float32), window, -INFINITY);
  return ops::squeeze(ops::takeAlong(ops::unfold(places, window), ops::argMax(taps, 2, true), 2), {2});
}

Value maxPool(Call& call) {
  const Window window = roundedUp(call, windowOf(call));
  if (call.wants(1)) call.addOutput(placesOfMaxima(call[0], window, call.flag("storage_order")));
  return ops::maxPool(call[0], window);
}

Dims spatialAxes(const Call& call) { return subDims(ops::allAxes(call.ranked(0, 2)), 2); }

Value lpPool(Call& call) {
  const auto p = static_cast<double>(call.integer("p", 2));
  const Value powers = ops::pow(ops::abs(call[0]), p);
  const Value sums = call.attribute("kernel_shape") != nullptr
                         ? ops::sumPool(powers, roundedUp(call, windowOf(call)))
                         : ops::sum(powers, spatialAxes(call), true);
  return ops::pow(sums, 1 / p);
}

#define REFLEXARC_WINDOW \
  "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations:P pads:N strides:P kernel_shape:P"

constexpr Operator kOperators[] = {
    {"AveragePool", averagePool, 1, 1, REFLEXARC_WINDOW "! ceil_mode:i count_include_pad:i"},
    {"Conv", conv, 2, 3, REFLEXARC_WINDOW " group:p"},
    {"ConvInteger", convInteger, 2, 4, REFLEXARC_WINDOW " group:p", 1, Operator::kNoGradient},
    {"ConvTranspose", convTranspose, 2, 3, REFLEXARC_WINDOW " group:p output_padding:N output_shape:N"},
    {"GlobalAveragePool", [](Call& call) { return ops::mean(call[0], spatialAxes(call), true); }},
    {"GlobalLpPool", lpPool, 1, 1, "p:p"},
    {"GlobalMaxPool", [](Call& call) { return ops::max(call[0], spatialAxes(call), true); }},
    {"LpPool", lpPool, 1, 1, REFLEXARC_WINDOW "! ceil_mode:i p:p"},
    {"MaxPool", maxPool, 1, 1, REFLEXARC_WINDOW "! ceil_mode:i storage_order:i", 2},
};

#undef REFLEXARC_WINDOW

}  // namespace

Operators windowOperators() { return kOperators; }

}  // namespace reflexarc::models
