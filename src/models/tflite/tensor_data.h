#pragma once

#include "models/tflite/schema.h"

namespace reflexarc::tflite {

/// The values of a constant that has a dtype, dense and at least a byte each. Complex ones have a last axis
/// of 2.
Tensor decodeConstant(const TensorInfo& info);

/// As float32.
Tensor dequantize(const Tensor& integers, const Quantization& quantization);

}  // namespace reflexarc::tflite
