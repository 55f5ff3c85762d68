#include "models/tflite/builtins.h"

#include <utility>

#include "core/error.h"
#include "models/tensorflow/control.h"
#include "models/tflite/layers.h"

namespace reflexarc::tflite {
namespace {

using namespace tensorflow;  // NOLINT(google-build-using-namespace)

/// All that these do happens to their tensors on the way in and out.
Items convert(BuiltinCall& call) { return {call.item(0)}; }

/// TensorFlow takes the axis as a last input.
Items withAxis(BuiltinCall& call) {
  Items inputs = call.items();
  inputs.emplace_back(call.translation.term(call.translation.builder().integer(call.node.integer("axis"))));
  return call.apply(inputs);
}

Items reshapeTo(BuiltinCall& call) {
  if (call.has(1) && call.info(1).shape.size() == 1) return call.apply(call.items());
  Dims shape = call.node["shape"].integers;
  // How old converters wrote the shape of a scalar.
  if (shape == Dims{0}) shape.clear();
  return call.apply({call.item(0), call.translation.term(call.translation.builder().integers(shape))});
}

Items softmax(BuiltinCall& call) {
  const double beta = call.node.real("beta", 1);
  return call.apply({beta == 1 ? call[0] : call[0] * beta});
}

Items normalise(BuiltinCall& call) {
  constexpr double kSmallestNorm = 1e-6;
  return {call[0] / op("Max", {reduce("ReduceL2", call[0], Dims{-1}, true), kSmallestNorm})};
}

/// Unlike TensorFlow, TFLite lets an axis repeat.
Items reduction(BuiltinCall& call) {
  const Tensor* given = call[1].constant();
  if (given == nullptr) return call.apply(call.items());
  const int64_t rank = std::ssize(call.info(0).shape);
  Dims axes;
  for (const int64_t axis : given->integers()) {
    if (!containsDim(axes, axis) && !containsDim(axes, axis < 0 ? axis + rank : axis - rank))
      axes.push_back(axis);
    checkRank(axes);
  }
  return call.apply({call.item(0), call.translation.term(call.translation.builder().integers(axes))});
}

Items stridedSlice(BuiltinCall& call) {
  return call.apply({call.item(0), call[1], call.node.flag("offset") ? call[1] + call[2] : call[2], call[3]});
}

Items mirrorPad(BuiltinCall& call) {
  call.node.attributes["mode"].strings = {call.node.flag("is_symmetric") ? "SYMMETRIC" : "REFLECT"};
  return call.apply(call.items());
}

Items suppress(BuiltinCall& call) {
  call.node.attributes["pad_to_max_output_size"].integers = {1};
  return call.apply(call.items());
}

/// Each element of the result picks from the update or keeps its value, so a start that moves needs no new
/// plan.
Items updateSlice(BuiltinCall& call) {
  const Term x = call[0];
  Term update = call[1];
  Term isInside = call.translation.term(call.translation.builder().scalar(1, Dtype::Bool));
  const int64_t rank = std::ssize(call.info(0).shape);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Shape& sizes = call.info(1).signature;
    if (axis < std::ssize(sizes) && sizes[axis] != kUnknown && sizes[axis] == call.info(0).signature[axis])
      continue;
    const Term last = update.size(axis) - 1.0;
    const Term places = countTo(x.size(axis)) -
                        clip(call[2].asSizes().select(0, axis), 0.0, x.size(axis) - update.size(axis));
    const Term nearest = clip(places, 0.0, last);
    update = gather(update, nearest, axis);
    isInside =
        op("And", {isInside, reshape(equal(places, nearest), joinDims({-1}, Dims(rank - axis - 1, 1)))});
  }
  return {where(isInside, update, x)};
}

Function subgraphOf(const BuiltinCall& call, const char* option) {
  return [&call, option](const Items& arguments) {
    return Interpreter::call(call.interpreter.library, call.node.integer(option), arguments);
  };
}

Items branch(BuiltinCall& call) {
  Items arguments = call.items();
  const Item condition = call[0];
  arguments.erase(arguments.begin());
  return chooseBranch(
      call.translation, condition, [&] { return subgraphOf(call, "then")(arguments); },
      [&] { return subgraphOf(call, "else")(arguments); });
}

Items loop(BuiltinCall& call) {
  return loopWhile(call.translation, call.items(), subgraphOf(call, "condition"), subgraphOf(call, "body"));
}

Items initialise(BuiltinCall& call) {
  if (!call.interpreter.library.initialisers.insert(call.node.integer("body")).second) return {};
  const bool wasInitialising = std::exchange(call.translation.isInitialising, true);
  subgraphOf(call, "body")({});
  call.translation.isInitialising = wasInitialising;
  return {};
}

Items compose(BuiltinCall& call) { return subgraphOf(call, "body")(call.items()); }
Items lookUp(BuiltinCall& call) { return call.apply({call[1], call[0]}); }
Items gelu(BuiltinCall& call) {
  return {op("Gelu", {call[0]}, {{"approximate", call.node.flag("approximate") ? "tanh" : "none"}})};
}
Items hardSwish(BuiltinCall& call) { return {op("HardSwish", {call[0]})}; }

template <int kLow, int kHigh>
Items clipTo(BuiltinCall& call) {
  return {clip(call[0], double{kLow}, double{kHigh})};
}

constexpr auto kMoved = Builtin::Integers::Moved;
constexpr auto kKept = Builtin::Integers::Kept;

constexpr const char* kActivation = "activation:b";
constexpr const char* kPool = "padding:p stride_w:i stride_h:i filter_w:i filter_h:i activation:b";
constexpr const char* kVolume =
    "padding:p stride_d:i stride_w:i stride_h:i activation:b dilation_d:1 dilation_w:1 dilation_h:1";
constexpr const char* kReducer = "keep_dims:b";

constexpr Builtin kBuiltins[] = {
    {"ADD", "AddV2", kActivation},
    {"AVERAGE_POOL_2D", "AvgPool", kPool, averagePool},
    {"CONCATENATION", "ConcatV2", "axis:i activation:b", withAxis, kMoved},
    {"CONV_2D", "Conv2D", "padding:p stride_w:i stride_h:i activation:b dilation_w:1 dilation_h:1",
     convolution},
    {"DEPTHWISE_CONV_2D", "DepthwiseConv2dNative",
     "padding:p stride_w:i stride_h:i _ activation:b dilation_w:1 dilation_h:1", convolution},
    {"DEPTH_TO_SPACE", "DepthToSpace", "block_size:i", nullptr, kMoved},
    {"DEQUANTIZE", "", "", convert},
    {"EMBEDDING_LOOKUP", "Gather", "", lookUp, kMoved},
    {"FLOOR", "Floor"},
    {"FULLY_CONNECTED", "", "activation:b weights_format:b keep_num_dims:b", fullyConnected},
    {"HASHTABLE_LOOKUP"},
    {"L2_NORMALIZATION", "", kActivation, normalise},
    {"L2_POOL_2D"},
    {"LOCAL_RESPONSE_NORMALIZATION", "LRN", "depth_radius:i bias:f alpha:f beta:f"},
    {"LOGISTIC", "Sigmoid"},
    {"LSH_PROJECTION"},
    {"LSTM", "", "cell_activation:b cell_clip:f projection_clip:f is_basic:b", lstm},
    {"MAX_POOL_2D", "MaxPool", kPool, pool},
    {"MUL", "Mul", kActivation},
    {"RELU", "Relu"},
    {"RELU_N1_TO_1", "", "", clipTo<-1, 1>},
    {"RELU6", "Relu6"},
    {"RESHAPE", "Reshape", "shape:I", reshapeTo, kMoved},
    {"RESIZE_BILINEAR", "ResizeBilinear", "_ _ align_corners:b half_pixel_centers:b"},
    {"RNN"},
    {"SOFTMAX", "Softmax", "beta:f", softmax},
    {"SPACE_TO_DEPTH", "SpaceToDepth", "block_size:i", nullptr, kMoved},
    {"SVDF"},
    {"TANH", "Tanh"},
    {"CONCAT_EMBEDDINGS"},
    {"SKIP_GRAM"},
    {"CALL"},
    {"CUSTOM"},
    {"EMBEDDING_LOOKUP_SPARSE"},
    {"PAD", "Pad"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN"},
    {"GATHER", "GatherV2", "axis:i batch_dims:i", withAxis, kMoved},
    {"BATCH_TO_SPACE_ND", "BatchToSpaceND", "", nullptr, kMoved},
    {"SPACE_TO_BATCH_ND", "SpaceToBatchND"},
    {"TRANSPOSE", "Transpose", "", nullptr, kMoved},
    {"MEAN", "Mean", kReducer, reduction},
    {"SUB", "Sub", kActivation},
    {"DIV", "Div", kActivation},
    {"SQUEEZE", "Squeeze", "squeeze_dims:I", nullptr, kMoved},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", "",
     "cell_activation:b cell_clip:f projection_clip:f time_major:b _ is_diagonal:b", lstm},
    {"STRIDED_SLICE", "StridedSlice",
     "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_axis_mask:i offset:b", stridedSlice,
     kMoved},
    {"BIDIRECTIONAL_SEQUENCE_RNN"},
    {"EXP", "Exp"},
    {"TOPK_V2", "TopKV2"},
    {"SPLIT", "Split", "num_split:i", nullptr, kMoved},
    {"LOG_SOFTMAX", "LogSoftmax"},
    {"DELEGATE"},
    {"BIDIRECTIONAL_SEQUENCE_LSTM"},
    {"CAST", "Cast", "DstT:t", nullptr, kKept},
    {"PRELU", "Prelu"},
    {"MAXIMUM", "Maximum"},
    {"ARG_MAX", "ArgMax", "output_type:t"},
    {"MINIMUM", "Minimum"},
    {"LESS", "Less"},
    {"NEG", "Neg"},
    {"PADV2", "PadV2"},
    {"GREATER", "Greater"},
    {"GREATER_EQUAL", "GreaterEqual"},
    {"LESS_EQUAL", "LessEqual"},
    {"SELECT", "Select", "", nullptr, kMoved},
    {"SLICE", "Slice", "", nullptr, kMoved},
    {"SIN", "Sin"},
    {"TRANSPOSE_CONV", "Conv2DBackpropInput", "padding:p stride_w:i stride_h:i activation:b",
     transposedConvolution},
    {"SPARSE_TO_DENSE", "SparseToDense"},
    {"TILE", "Tile", "", nullptr, kMoved},
    {"EXPAND_DIMS", "ExpandDims", "", nullptr, kMoved},
    {"EQUAL", "Equal"},
    {"NOT_EQUAL", "NotEqual"},
    {"LOG", "Log"},
    {"SUM", "Sum", kReducer, reduction},
    {"SQRT", "Sqrt"},
    {"RSQRT", "Rsqrt"},
    {"SHAPE", "Shape", "out_type:t", nullptr, kKept},
    {"POW", "Pow"},
    {"ARG_MIN", "ArgMin", "output_type:t"},
    {"FAKE_QUANT", "FakeQuantWithMinMaxArgs", "min:f max:f num_bits:i narrow_range:b"},
    {"REDUCE_PROD", "Prod", kReducer, reduction},
    {"REDUCE_MAX", "Max", kReducer, reduction},
    {"PACK", "Pack", "_ axis:i", nullptr, kMoved},
    {"LOGICAL_OR", "LogicalOr"},
    {"ONE_HOT", "OneHot", "axis:i"},
    {"LOGICAL_AND", "LogicalAnd"},
    {"LOGICAL_NOT", "LogicalNot"},
    {"UNPACK", "Unpack", "num:i axis:i", nullptr, kMoved},
    {"REDUCE_MIN", "Min", kReducer, reduction},
    {"FLOOR_DIV", "FloorDiv"},
    {"REDUCE_ANY", "Any", kReducer, reduction},
    {"SQUARE", "Square"},
    {"ZEROS_LIKE", "ZerosLike"},
    {"FILL", "Fill", "", nullptr, kMoved},
    {"FLOOR_MOD", "FloorMod"},
    {"RANGE", "Range"},
    {"RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", "align_corners:b half_pixel_centers:b", nullptr,
     kMoved},
    {"LEAKY_RELU", "LeakyRelu", "alpha:f"},
    {"SQUARED_DIFFERENCE", "SquaredDifference"},
    {"MIRROR_PAD", "MirrorPad", "is_symmetric:b", mirrorPad, kMoved},
    {"ABS", "Abs"},
    {"SPLIT_V", "SplitV", "num_split:i", nullptr, kMoved},
    {"UNIQUE"},
    {"CEIL", "Ceil"},
    {"REVERSE_V2", "ReverseV2", "", nullptr, kMoved},
    {"ADD_N", "AddN"},
    {"GATHER_ND", "GatherNd", "", nullptr, kMoved},
    {"COS", "Cos"},
    {"WHERE", "Where"},
    {"RANK", "Rank", "", nullptr, kKept},
    {"ELU", "Elu"},
    {"REVERSE_SEQUENCE", "ReverseSequence", "seq_dim:i batch_dim:i", nullptr, kMoved},
    {"MATRIX_DIAG", "MatrixDiag"},
    {"QUANTIZE", "", "", convert},
    {"MATRIX_SET_DIAG", "MatrixSetDiag"},
    {"ROUND", "Round"},
    {"HARD_SWISH", "", "", hardSwish},
    {"IF", "", "then:i else:i", branch, kKept},
    {"WHILE", "", "condition:i body:i", loop, kKept},
    {"NON_MAX_SUPPRESSION_V4", "NonMaxSuppressionV4", "", suppress},
    {"NON_MAX_SUPPRESSION_V5", "NonMaxSuppressionV5", "", suppress},
    {"SCATTER_ND", "ScatterNd"},
    {"SELECT_V2", "SelectV2", "", nullptr, kMoved},
    {"DENSIFY", "", "", convert, kKept},
    {"SEGMENT_SUM", "SegmentSum"},
    {"BATCH_MATMUL", "BatchMatMulV2", "adj_x:b adj_y:b"},
    {"PLACEHOLDER_FOR_GREATER_OP_CODES"},
    {"CUMSUM", "Cumsum", "exclusive:b reverse:b"},
    {"CALL_ONCE", "", "body:i", initialise},
    {"BROADCAST_TO", "BroadcastTo", "", nullptr, kMoved},
    {"RFFT2D", "RFFT2D"},
    {"CONV_3D", "Conv3D", kVolume, convolution},
    {"IMAG", "Imag"},
    {"REAL", "Real"},
    {"COMPLEX_ABS", "ComplexAbs"},
    {"HASHTABLE"},
    {"HASHTABLE_FIND"},
    {"HASHTABLE_IMPORT"},
    {"HASHTABLE_SIZE"},
    {"REDUCE_ALL", "All", kReducer, reduction},
    {"CONV_3D_TRANSPOSE", "Conv3DBackpropInputV2", kVolume, transposedConvolution},
    {"VAR_HANDLE", "VarHandleOp", "_ shared_name:s"},
    {"READ_VARIABLE", "ReadVariableOp", "", nullptr, kKept},
    {"ASSIGN_VARIABLE", "AssignVariableOp", "", nullptr, kKept},
    {"BROADCAST_ARGS", "BroadcastArgs"},
    {"RANDOM_STANDARD_NORMAL", "RandomStandardNormal", "dtype:t"},
    {"BUCKETIZE", "Bucketize", "boundaries:F"},
    {"RANDOM_UNIFORM", "RandomUniform", "dtype:t"},
    {"MULTINOMIAL", "Multinomial", "output_dtype:t"},
    {"GELU", "", "approximate:b", gelu},
    {"DYNAMIC_UPDATE_SLICE", "", "", updateSlice, kMoved},
    {"RELU_0_TO_1", "", "", clipTo<0, 1>},
    {"UNSORTED_SEGMENT_PROD", "UnsortedSegmentProd"},
    {"UNSORTED_SEGMENT_MAX", "UnsortedSegmentMax"},
    {"UNSORTED_SEGMENT_SUM", "UnsortedSegmentSum"},
    {"ATAN2", "Atan2"},
    {"UNSORTED_SEGMENT_MIN", "UnsortedSegmentMin"},
    {"SIGN", "Sign"},
    {"BITCAST"},
    {"BITWISE_XOR"},
    {"RIGHT_SHIFT"},
};

/// The codes between are StableHLO's operators, which converters write only when asked to.
constexpr int64_t kCompositeCode = 206;
constexpr Builtin kComposite = {"STABLEHLO_COMPOSITE", "", "_ body:i", compose, kKept};

}  // namespace

const Builtin* findBuiltin(int64_t code) {
  if (code == kCompositeCode) return &kComposite;
  return code >= 0 && code < std::ssize(kBuiltins) ? &kBuiltins[code] : nullptr;
}

}  // namespace reflexarc::tflite
