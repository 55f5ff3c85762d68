#include "models/keras/layers/windows.h"

#include <algorithm>

#include "models/keras/layers/activations.h"
#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

Value imageInput(const Call& call) { return call.floatInput(call.spatialRank() + 2, call.spatialRank() + 2); }

models::Attribute autoPad(const Call& call) {
  const std::string padding = snakeCase(call["padding"].stringOr("valid"));
  if (padding != "valid" && padding != "same") call.refuse("with padding " + padding);
  return {"auto_pad", padding == "same" ? "SAME_UPPER" : "VALID"};
}

/// How far a kernel reaches along each axis.
Dims spansOf(const Call& call, const Shape& kernelShape) {
  Dims spans = call.sizes("dilation_rate", call.spatialRank(), 1);
  for (size_t axis = 0; axis < spans.size(); ++axis)
    spans[axis] = (std::min<int64_t>(kernelShape[axis], INT32_MAX) - 1) * spans[axis] + 1;
  return spans;
}

Value finish(Call& call, const Value& y) { return applyActivation(call, fromChannelsFirst(call, y)); }

Value convolution(Call& call) {
  const Value x = toChannelsFirst(call, imageInput(call));
  const Call::Weight kernel = call.weight("kernel", x.rank);
  models::AttributeList attributes = convolutionWindow(call, kernel.shape);
  attributes.emplace_back("group", call.sizes("groups", 1, 1)[0]);
  return finish(call, x.with(call.b.op(
                          "Conv", {x.ref, onnxKernel(call.b, kernel), call.weightIf("use_bias", "bias", 1)},
                          attributes)));
}

/// Its kernel is [taps..., channels, multiplier].
Ref depthwise(Call& call, const Value& x, const Call::Weight& kernel, Ref bias) {
  const size_t rank = kernel.shape.size();
  const Shape grouped =
      joinDims(subDims(kernel.shape, 0, rank - 2), {1, elementCount(kernel.shape, rank - 2, rank)});
  models::AttributeList attributes = convolutionWindow(call, kernel.shape);
  attributes.emplace_back("group", kernel.shape[rank - 2]);
  return call.b.op("Conv", {x.ref, onnxKernel(call.b, {reshape(call.b, kernel.ref, grouped), grouped}), bias},
                   attributes);
}

Value depthwiseConvolution(Call& call) {
  const Value x = toChannelsFirst(call, imageInput(call));
  const Call::Weight kernel = call.weight("depthwise_kernel kernel", x.rank);
  return finish(call, x.with(depthwise(call, x, kernel, call.weightIf("use_bias", "bias", 1))));
}

Value separableConvolution(Call& call) {
  const Value x = toChannelsFirst(call, imageInput(call));
  const Ref spread = depthwise(call, x, call.weight("depthwise_kernel", x.rank), {});
  const Ref pointwise = onnxKernel(call.b, call.weight("pointwise_kernel", x.rank));
  return finish(call, x.with(call.b.op("Conv", {spread, pointwise, call.weightIf("use_bias", "bias", 1)})));
}

Value transposedConvolution(Call& call) {
  const int64_t rank = call.spatialRank();
  const Value x = toChannelsFirst(call, imageInput(call));
  const Call::Weight kernel = call.weight("kernel", x.rank);
  const Dims strides = call.sizes("strides", rank, 1);
  const Dims spans = spansOf(call, kernel.shape);
  const bool isSame = autoPad(call).strings[0] != "VALID";
  const bool hasExtra = !call["output_padding"].isNull();
  Dims extra = call.sizes("output_padding", rank, 0, 0);
  Dims before;
  Dims after;
  for (size_t axis = 0; axis < spans.size(); ++axis) {
    // How much of the full result is cut off; less than none where it is padded.
    int64_t cut = isSame ? spans[axis] - strides[axis] : std::min<int64_t>(spans[axis] - strides[axis], 0);
    if (hasExtra) cut = (isSame ? spans[axis] / 2 * 2 : 0) - extra[axis];
    extra[axis] = std::max<int64_t>(-cut, 0);
    before.push_back((cut + extra[axis]) / 2);
    after.push_back(cut + extra[axis] - before.back());
  }
  const Refs inputs = {x.ref, onnxKernel(call.b, kernel), call.weightIf("use_bias", "bias", 1)};
  return finish(call, x.with(call.b.op("ConvTranspose", inputs,
                                       {{"strides", strides},
                                        {"dilations", call.sizes("dilation_rate", rank, 1)},
                                        {"pads", joinDims(before, after)},
                                        {"output_padding", extra}})));
}

Value pooling(Call& call) {
  const int64_t rank = call.spatialRank();
  const Value x = toChannelsFirst(call, imageInput(call));
  const Dims size = call.sizes("pool_size", rank, 2);
  const Dims strides = call["strides"].isNull() ? size : call.sizes("strides", rank, 1);
  const char* type = call.kind.starts_with("Max") ? "MaxPool" : "AveragePool";
  return fromChannelsFirst(
      call, x.with(call.b.op(type, {x.ref}, {{"kernel_shape", size}, {"strides", strides}, autoPad(call)})));
}

Value globalPooling(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = imageInput(call);
  const Dims axes = call.isChannelsFirst() ? dimRange(2, x.rank) : dimRange(1, x.rank - 1);
  const bool keepsAxes = call.flag("keepdims");
  const int64_t rank = keepsAxes ? x.rank : 2;
  if (call.kind.starts_with("GlobalMax")) return x.with(reduce(b, "ReduceMax", x.ref, axes, keepsAxes), rank);
  const std::optional<Value> mask =
      x.rank == 3 && call.dialect() != Dialect::Tfjs ? call.maskOf(x) : std::nullopt;
  if (!mask) return x.with(reduce(b, "ReduceMean", x.ref, axes, keepsAxes), rank);
  const Ref counted = unsqueeze(b, call.cast(*mask, x.dtype).ref, {call.isChannelsFirst() ? 1 : 2});
  const Ref sum = reduce(b, "ReduceSum", b.op("Mul", {x.ref, counted}), axes, keepsAxes);
  return x.with(b.op("Div", {sum, reduce(b, "ReduceSum", counted, axes, keepsAxes)}), rank);
}

constexpr LayerRule kLayers[] = {
    {"Conv#D", convolution},
    {"Conv#DTranspose", transposedConvolution},
    {"DepthwiseConv#D", depthwiseConvolution},
    {"SeparableConv#D", separableConvolution},
    {"AveragePooling#D MaxPooling#D", pooling},
    {"GlobalAveragePooling#D GlobalMaxPooling#D", globalPooling},
};

}  // namespace

LayerRules windowLayers() { return kLayers; }

Value toChannelsFirst(const Call& call, const Value& x) {
  return call.isChannelsFirst() ? x : x.with(moveAxis(call.b, x, -1, 1));
}

Value fromChannelsFirst(const Call& call, const Value& x) {
  return call.isChannelsFirst() ? x : x.with(moveAxis(call.b, x, 1, -1));
}

Ref onnxKernel(ModelBuilder& b, const Call::Weight& kernel) {
  const int64_t rank = std::ssize(kernel.shape);
  return permute(b, kernel.ref, joinDims({rank - 1, rank - 2}, dimRange(0, rank - 2)));
}

models::AttributeList convolutionWindow(const Call& call, const Shape& kernelShape) {
  const int64_t rank = call.spatialRank();
  const bool isCausal = rank == 1 && textOf(call["padding"]) == "causal";
  return {{"strides", call.sizes("strides", rank, 1)},
          {"dilations", call.sizes("dilation_rate", rank, 1)},
          isCausal ? models::Attribute("pads", Dims{spansOf(call, kernelShape)[0] - 1, 0}) : autoPad(call)};
}

}  // namespace reflexarc::keras
