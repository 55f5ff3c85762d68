#pragma once

#include "models/tflite/builtins.h"

// The built-in operators that have weights or windows.
namespace reflexarc::tflite {

Items fullyConnected(Step& step);
/// CONV_2D, DEPTHWISE_CONV_2D and CONV_3D.
Items convolution(Step& step);
/// TRANSPOSE_CONV and CONV_3D_TRANSPOSE.
Items transposedConvolution(Step& step);
Items mediaPipeTransposed(Step& step);
Items pool(Step& step);
Items averagePool(Step& step);
/// LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM.
Items lstm(Step& step);

}  // namespace reflexarc::tflite
