#pragma once

#include "models/tflite/builtins.h"

// The built-in operators that have weights or windows.
namespace reflexarc::tflite {

Items fullyConnected(BuiltinCall& step);
/// CONV_2D, DEPTHWISE_CONV_2D and CONV_3D.
Items convolution(BuiltinCall& step);
/// TRANSPOSE_CONV and CONV_3D_TRANSPOSE.
Items transposedConvolution(BuiltinCall& step);
Items mediaPipeTransposed(BuiltinCall& step);
Items pool(BuiltinCall& step);
Items averagePool(BuiltinCall& step);
/// LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM.
Items lstm(BuiltinCall& step);

}  // namespace reflexarc::tflite
