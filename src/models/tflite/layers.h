#pragma once

#include "models/tflite/builtins.h"

// The built-in operators that have weights or windows.
namespace reflexarc::tflite {

Items fullyConnected(BuiltinCall& call);
/// CONV_2D, DEPTHWISE_CONV_2D and CONV_3D.
Items convolution(BuiltinCall& call);
/// TRANSPOSE_CONV and CONV_3D_TRANSPOSE.
Items transposedConvolution(BuiltinCall& call);
Items mediaPipeTransposed(BuiltinCall& call);
Items pool(BuiltinCall& call);
Items averagePool(BuiltinCall& call);
/// LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM.
Items lstm(BuiltinCall& call);

}  // namespace reflexarc::tflite
