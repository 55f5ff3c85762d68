// The public operators behind layers.
#include <array>

#include "api/named/op_call.h"
#include "graph/ops/rules.h"
#include "nn/dropout.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Call = const OpCall&;

Dims dimsOr(const Dynamic& value, const Dims& fallback = {}) {
  return value.isNull() ? fallback : value.asDims();
}

/// `padding` is numbers, 'valid', or 'same' as PyTorch places it.
Window windowOf(Call call, size_t rank, const Dims& size, const Dims& defaultStride) {
  if (call.x().rank() != rank + 2) {
    fail(ErrorCode::Shape, "expected a batch, channels and {} more axes, got {}", rank, call.x().shape());
  }
  const Dynamic padding = call["padding"];
  const bool isNamed = padding.is(Dynamic::Kind::String);
  const Dims amounts = isNamed ? Dims() : dimsOr(padding);
  Window window =
      Window{size, dimsOr(call["stride"], defaultStride), dimsOr(call["dilation"]), amounts, amounts}
          .completed(rank);
  if (!isNamed || padding.asString() == "valid") return window;
  if (padding.asString() != "same" || window.stride != Dims(rank, 1)) {
    fail(ErrorCode::Structure, "padding is numbers, 'valid', or 'same' with a stride of 1");
  }
  for (size_t axis = 0; axis < rank; ++axis) {
    window.padBefore[axis] = (window.span(axis) - 1) / 2;
    window.padAfter[axis] = window.span(axis) / 2;
  }
  return window;
}

Value convolution(Call call, size_t rank, bool isTransposed) {
  const Values in = call.together();
  Window window = windowOf(call, rank, subDims(in[1].shape(), 2), {});
  const int64_t groups = call["groups"].integerOr(1);
  if (!isTransposed) return conv(in[0], in[1], in[2], window, groups);
  const Dims extra = Window{.size = {1}, .padAfter = dimsOr(call["outputPadding"])}.completed(rank).padAfter;
  for (size_t axis = 0; axis < rank; ++axis) window.padAfter[axis] -= extra[axis];
  return convTranspose(in[0], in[1], in[2], window, groups);
}

template <size_t kRank, bool kIsTransposed>
Value convolutionOp(Call call) {
  return convolution(call, kRank, kIsTransposed);
}

Value pooling(Call call, size_t rank, bool isMax) {
  const Dims size = call["kernelSize"].asDims();
  const Window window = windowOf(call, rank, size, size);
  return isMax ? maxPool(call.x(), window) : avgPool(call.x(), window, call["countIncludePad"].boolOr(true));
}

template <size_t kRank, bool kIsMax>
Value poolingOp(Call call) {
  return pooling(call, kRank, kIsMax);
}

Value normalised(Call call) {
  const Values in = call.together();
  const Dims shape = call["normalizedShape"].asDims();
  if (shape.size() > in[0].rank() ||
      !compatible(subDims(in[0].shape(), in[0].rank() - shape.size()), shape)) {
    fail(ErrorCode::Shape, "{} does not end in {}", in[0].shape(), shape);
  }
  return layerNorm(in[0], shape.size(), in[1], in[2], call["eps"].numberOr(1e-5));
}

constexpr const char* kConvParameters = "x x x? stride padding dilation groups";
constexpr const char* kTransposedParameters = "x x x? stride padding outputPadding groups dilation";

constexpr std::array kOps = std::to_array<NamedOp>({
    {"matmul", "x x", [](Call c) { return matmul(c.together()[0], c.together()[1]); }},
    {"outer", "x x", [](Call c) { return unsqueeze(c.together()[0], -1) * c.together()[1]; }},
    {"linear", "x x x?", [](Call c) { return linear(c.together()[0], c.together()[1], c.together()[2]); }},
    {"softmax", "x dim", [](Call c) { return softmax(c.x(), c.dim(-1)); }},
    {"logSoftmax", "x dim", [](Call c) { return logSoftmax(c.x(), c.dim(-1)); }},
    {"layerNorm", "x normalizedShape x? x? eps", normalised},
    {"embedding", "x x", [](Call c) { return take(c.x(1), c.indices(0), 0, Negatives::Refuse); }},
    {"conv1d", kConvParameters, convolutionOp<1, false>},
    {"conv2d", kConvParameters, convolutionOp<2, false>},
    {"conv3d", kConvParameters, convolutionOp<3, false>},
    {"convTranspose1d", kTransposedParameters, convolutionOp<1, true>},
    {"convTranspose2d", kTransposedParameters, convolutionOp<2, true>},
    {"maxPool1d", "x kernelSize stride padding dilation", poolingOp<1, true>},
    {"maxPool2d", "x kernelSize stride padding dilation", poolingOp<2, true>},
    {"avgPool1d", "x kernelSize stride padding countIncludePad", poolingOp<1, false>},
    {"avgPool2d", "x kernelSize stride padding countIncludePad", poolingOp<2, false>},
    {"dropout", "x p training key",
     [](Call c) { return nn::dropout(c.key(), c.x(), c["p"].numberOr(0.5), c.x(1)); }},
});

}  // namespace

std::span<const NamedOp> layerOps() { return kOps; }

}  // namespace reflexarc
