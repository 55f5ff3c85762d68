#pragma once

#include "models/keras/call.h"

namespace reflexarc::keras {

/// ONNX's windows take channels first. The lowering computes with them last, so these moves cost nothing.
Value toChannelsFirst(const Call& call, const Value& x);
Value fromChannelsFirst(const Call& call, const Value& x);

/// From [taps..., a, b] to [b, a, taps...].
Ref onnxKernel(ModelBuilder& b, const Call::Weight& kernel);

/// The attributes of `Conv` for the layer's strides, dilation and padding.
models::AttributeList convolutionWindow(const Call& call, const Shape& kernelShape);

}  // namespace reflexarc::keras
