// Convolution, pooling and resizing. Each takes its input with or without a batch axis.
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// With one axis for all of the batch, and `rank` spatial axes behind the channels.
Term batched(Term x, int64_t rank) {
  return x.reshape(concat({x.shape(0, -rank - 1).reduce("ReduceProd", 0, true), x.shapeFrom(-rank - 1)}));
}

/// `y` with the batch axes of `x`.
Term unbatched(Term y, Term x, int64_t rank) {
  return y.reshape(concat({x.shape(0, -rank - 1), y.shapeFrom(1)}));
}

/// The places of a convolution's arguments, behind input, weight, bias, stride and padding.
struct ConvolutionForm {
  size_t dilation;
  size_t groups;
  size_t outputPadding;
};

Value convolve(const Call& call, ConvolutionForm form, bool isTransposed) {
  const Term x = call.tensor(0);
  const Term weight = call.tensor(1);
  int64_t rank = call.spatialRank();
  if (rank == 0 && weight->stored) rank = std::ssize(weight->stored.shape()) - 2;
  if (rank == 0) rank = std::ssize(call.tracer.itemsOf(call[3]));
  if (rank < 1 || rank > 3) refuse("{} spatial axes", rank);
  Vector<Setting> settings = {{"strides", call.integers(3, rank, 1)},
                              {"dilations", call.integers(form.dilation, rank, 1)},
                              {"group", call.integer(form.groups, 1)}};
  if (call[4].is(Kind::Text)) {
    settings.emplace_back("auto_pad", call.text(4, "") == "same" ? "SAME_UPPER" : "VALID");
  } else {
    settings.emplace_back("pads", torch::vectorOf(Terms(2, call.integers(4, rank, 0)), Dtype::Int64));
  }
  if (isTransposed) settings.emplace_back("output_padding", call.integers(form.outputPadding, rank, 0));
  const Term y = batched(x, rank).op(isTransposed ? "ConvTranspose" : "Conv",
                                     {weight, call.optionalTensor(2)}, settings);
  return unbatched(y, x, rank);
}

/// For (self, kernel_size, stride, padding). Without a stride, windows do not overlap.
Vector<Setting> poolWindow(const Call& call, bool roundsUp) {
  const int64_t rank = call.spatialRank();
  const Tensor* stride = call.has(2) ? call.integers(2).literal() : nullptr;
  const bool hasStride = call.has(2) && (stride == nullptr || stride->size() > 0);
  return {{"kernel_shape", call.integers(1, rank, 1)},
          {"strides", call.integers(hasStride ? 2 : 1, rank, 1)},
          {"pads", torch::vectorOf(Terms(2, call.integers(3, rank, 0)), Dtype::Int64)},
          {"ceil_mode", roundsUp}};
}

Value maxPool(const Call& call) {
  const int64_t rank = call.spatialRank();
  const Term x = call.tensor(0);
  Vector<Setting> settings = poolWindow(call, call.flag(5));
  settings.emplace_back("dilations", call.integers(4, rank, 1));
  const Terms& both = call.draft.op("MaxPool", {batched(x, rank)}, settings, 2);
  const Term y = unbatched(both[0], x, rank);
  if (!call.name.ends_with("indices")) return y;
  const Term plane = x.shapeFrom(-rank).reduce("ReduceProd", 0, false);
  return call.tracer.tuple({y, unbatched(remainder(both[1], plane), x, rank)});
}

Value averagePool(const Call& call) {
  if (call.has(6)) refuse("divisor_override");
  const int64_t rank = call.spatialRank();
  Vector<Setting> settings = poolWindow(call, call.flag(4));
  settings.emplace_back("count_include_pad", call.flag(5, true));
  return unbatched(batched(call.tensor(0), rank).op("AveragePool", {}, settings), call.tensor(0), rank);
}

/// Pools one axis down to `count` windows, which may overlap and differ in length.
Term adaptAxis(Term x, int64_t axis, Term count, bool takesLargest) {
  const Term size = x.size(axis);
  const Term windows = range(0, count).unsqueeze(1);
  const Term starts = windows * size / count;
  const Term ends = ((windows + 1) * size + count - 1) / count;
  const Term places = starts + range(0, (ends - starts).reduce("ReduceMax", Term(), false));
  // A short window repeats its last place, which an average must not count again.
  const Term taps = x.take(axis, minimum(places, ends - 1));
  if (takesLargest) return taps.reduce("ReduceMax", axis, false);
  const Term weights = less(places, ends).castLike(x) / (ends - starts).castLike(x);
  return (taps * weights.reshape(concat({weights.shape(), integers(Dims(-axis - 1, 1))})))
      .reduce("ReduceSum", axis, false);
}

Value adaptivePool(const Call& call) {
  const int64_t rank = call.spatialRank();
  const bool takesLargest = call.name.find("max") != std::string_view::npos;
  const Term counts = call.integers(1, rank, 1);
  Term x = call.tensor(0);
  if (counts.literal() != nullptr && counts.literal()->integers() == Dims(rank, 1)) {
    x = x.reduce(takesLargest ? "ReduceMax" : "ReduceMean", integers(dimRange(-rank, 0)), true);
  } else {
    for (int64_t axis = -rank; axis < 0; ++axis) x = adaptAxis(x, axis, counts.take(0, axis), takesLargest);
  }
  if (!takesLargest) return x;
  return call.tracer.tuple({x, call.tracer.unknown(format("the indices of {}", call.name))});
}

/// (self, output_size, [align_corners], scales), the scales as one list or one by one.
Value upsample(const Call& call) {
  const auto isNamed = [&](const char* part) { return call.name.find(part) != std::string_view::npos; };
  const int64_t rank = call.spatialRank();
  const bool isNearest = isNamed("nearest");
  const size_t scalesAt = isNearest ? 2 : 3;
  const bool alignsCorners = !isNearest && call.flag(2);
  const char* coordinates = alignsCorners                    ? "align_corners"
                            : isNearest && !isNamed("exact") ? "asymmetric"
                                                             : "half_pixel";
  const std::initializer_list<Setting> settings = {
      {"mode", isNearest          ? "nearest"
               : isNamed("cubic") ? "cubic"
                                  : "linear"},
      {"coordinate_transformation_mode", coordinates},
      {"nearest_mode", isNamed("exact") ? "round_prefer_ceil" : "floor"},
      {"axes", integers(dimRange(-rank, 0))}};
  const Term x = call.tensor(0);
  if (call.has(1) && !call[scalesAt].isNumber())
    return x.op("Resize", {Term(), Term(), call.integers(1, rank, 1)}, settings);
  Terms scales;
  for (size_t at = scalesAt; at < call.count(); ++at)
    scales.push_back(call.tracer.vectorOf(call[at], Kind::Real));
  const Term factors = torch::vectorOf(scales, Dtype::Float64);
  if (!alignsCorners) return x.op("Resize", {Term(), factors}, settings);
  // With aligned corners only the sizes count, and not the factors that led to them.
  const Term sizes = (x.shapeFrom(-rank).cast(Dtype::Float64) * factors).cast(Dtype::Int64);
  return x.op("Resize", {Term(), Term(), sizes}, settings);
}

/// `F.unfold`: [..., C, H, W] to [..., C * taps, windows].
Value imageToColumns(const Call& call) {
  const Term padding = call.integers(3, 2, 0);
  Term x = call.tensor(0).op("Pad", {concat({padding, padding}), Term(), integers({-2, -1})});
  for (int64_t side = 0; side < 2; ++side) {
    const Term taps = range(0, call.integers(1, 2, 1).take(0, side)) * call.integers(2, 2, 1).take(0, side);
    const Term stride = call.integers(4, 2, 1).take(0, side);
    const Term starts = range(0, (x.size(side - 2) - taps.take(0, -1) - 1) / stride + 1) * stride;
    x = x.take(side - 2, taps.unsqueeze(1) + starts);
  }
  return x.swap(-3, -2).merge(-2, -1).merge(-4, -2);
}

constexpr AtenOperator kOperators[] = {
    {"conv1d conv2d conv3d _convolution_mode", "input weight bias stride padding dilation groups",
     [](const Call& call) {
       return convolve(call, {5, 6, 0}, false);
     }},
    {"conv_transpose1d conv_transpose2d conv_transpose3d",
     "input weight bias stride padding output_padding groups dilation",
     [](const Call& call) {
       return convolve(call, {7, 6, 5}, true);
     }},
    {"convolution _convolution",
     "input weight bias stride padding dilation transposed output_padding groups ...",
     [](const Call& call) {
       return convolve(call, {5, 8, 7}, call.flag(6));
     }},
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
     "max_pool3d_with_indices",
     "self kernel_size stride padding dilation ceil_mode", maxPool},
    {"avg_pool1d avg_pool2d avg_pool3d",
     "self kernel_size stride padding ceil_mode count_include_pad divisor_override", averagePool},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d "
     "adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
     "self output_size", adaptivePool},
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
     "_upsample_nearest_exact2d "
     "_upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d upsample_trilinear3d "
     "upsample_bicubic2d",
     "self output_size ...", upsample},
    {"im2col", "self kernel_size dilation padding stride", imageToColumns},
};

}  // namespace

AtenOperators windowOperators() { return kOperators; }

}  // namespace reflexarc::torch
