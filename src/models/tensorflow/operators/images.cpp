#include <cfloat>
#include <cmath>

#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

Item resize(Call& call) {
  const bool isNearest = call.node.op == "ResizeNearestNeighbor";
  const bool isCubic = call.node.op == "ResizeBicubic";
  const bool alignsCorners = call.node.flag("align_corners");
  const bool isCentred = call.node.flag("half_pixel_centers");
  const char* centred = isNearest ? "tf_half_pixel_for_nn" : "half_pixel";
  return op("Resize", {isNearest ? call[0] : call[0].cast(Dtype::Float32), Term(), Term(), call[1]},
            {{"axes", Dims{1, 2}},
             {"mode", isNearest ? "nearest"
                      : isCubic ? "cubic"
                                : "linear"},
             {"coordinate_transformation_mode", alignsCorners ? "align_corners"
                                                : isCentred   ? centred
                                                              : "asymmetric"},
             {"nearest_mode", alignsCorners ? "round_prefer_ceil" : "floor"},
             {"cubic_coeff_a", isCentred ? -0.5 : -0.75},
             {"exclude_outside", isCubic && isCentred}});
}

/// Where the crops of `CropAndResize` sample one axis of the image. Each term is [boxes, samples].
struct Samples {
  Samples(const Call& call, int64_t axis) {
    const Term last = call[0].size(axis + 1).cast(Dtype::Float32) - 1.0;
    const Term first = call[1].slice(1, axis, axis + 1);
    const Term span = (call[1].slice(1, axis + 2, axis + 3) - first) * last;
    const Term count = call[3].slice(0, axis, axis + 1).asSizes();
    const Term gaps = count.cast(Dtype::Float32) - 1.0;
    const Term steps = countTo(count).cast(Dtype::Float32) * (span / op("Max", {gaps, 1.0}));
    const Term places = first * last + where(equal(gaps, 0.0), span * 0.5, steps);
    Term inside = clip(places, 0.0, last.select(0, 0));
    isInside = equal(inside, places);
    if (call.node.text("method") == "nearest") inside = op("Floor", {inside + 0.5});
    before = op("Floor", {inside}).cast(Dtype::Int64);
    after = op("Ceil", {inside}).cast(Dtype::Int64);
    fraction = inside - op("Floor", {inside});
  }

  Term isInside;
  Term before;
  Term after;
  Term fraction;
};

Item cropAndResize(Call& call) {
  const Samples rows(call, 0);
  const Samples columns(call, 1);
  const Term pixels = reshape(call[0], concat({Dims{-1}, call[0].size(3)})).cast(Dtype::Float32);
  const Term tops = call[2].cast(Dtype::Int64).unsqueeze(1) * call[0].size(1);
  const auto between = [](const Term& a, const Term& b, const Term& share) {
    return a + (b - a) * share.unsqueeze(-1);
  };
  const auto line = [&](const Term& row) {
    const Term start = ((tops + row) * call[0].size(2)).unsqueeze(2);
    return between(gather(pixels, start + columns.before.unsqueeze(1)),
                   gather(pixels, start + columns.after.unsqueeze(1)), columns.fraction.unsqueeze(1));
  };
  const Term isInside = op("And", {rows.isInside.unsqueeze(2), columns.isInside.unsqueeze(1)});
  return where(isInside.unsqueeze(-1),
               between(line(rows.before), line(rows.after), rows.fraction.unsqueeze(2)),
               call.node.real("extrapolation_value", 0));
}

/// Where boxes, whose two corners come in either order, lie along one axis.
struct Extents {
  Extents(const Term& corners, int64_t axis)
      : low(op("Min", {corners.select(1, axis), corners.select(1, axis + 2)})),
        high(op("Max", {corners.select(1, axis), corners.select(1, axis + 2)})) {}

  Term sharedWith(const Term& index) const {
    return op("Relu", {op("Min", {high, gather(high, index)}) - op("Max", {low, gather(low, index)})});
  }

  Term low;
  Term high;
};

/// Each trip takes the best box that is left, and lowers the scores of those that overlap it.
Item suppress(Call& call) {
  const bool givesScores = call.node.op == "NonMaxSuppressionV5";
  const Extents rows(call[0], 0);
  const Extents columns(call[0], 1);
  const Term areas = (rows.high - rows.low) * (columns.high - columns.low);
  const Term most = call[2].asSizes();
  const Term threshold = call.has(4) ? call[4] : call.term(call.builder.scalar(-INFINITY));
  const Tensor* sigma = givesScores ? call[5].constant() : nullptr;
  const bool mayBeSoft = givesScores && (sigma == nullptr || sigma->reals() != Vector<double>{0});
  const auto trip = [&](const Refs& parameters) {
    const Term scores = call.term(parameters[2]);
    const Term best = op("ArgMax", {scores}, {{"keepdims", 0}});
    const Term shared = rows.sharedWith(best) * columns.sharedWith(best);
    const Term overlap = shared / op("Max", {areas + gather(areas, best) - shared, FLT_MIN});
    Term next = where(less(call[3], overlap), -INFINITY, scores);
    if (mayBeSoft) {
      const Term lowered = scores * op("Exp", {overlap * overlap * (-0.5 / call[5])});
      next = where(less(0.0, call[5]), where(less(threshold, scores), lowered, -INFINITY), next);
    }
    next = op("ScatterElements", {next, best.flattened(), filled(Dims{1}, -INFINITY, next)});
    return Refs{parameters[1], next.ref(), best.ref(), gather(scores, best).ref()};
  };
  const Term trips = op("Min", {most, call[1].shape()});
  const Terms taken = termsOf(call.builder, call.builder.loop(trips.ref(), {}, {call[1].ref()}, trip));

  const Term isKept = less(threshold, taken[2]);
  const Term count = reduce("ReduceSum", isKept.cast(Dtype::Int32), Dims{0});
  const auto kept = [&](const Term& values) {
    if (!call.node.flag("pad_to_max_output_size")) return op("Slice", {values, Dims{0}, count});
    return op("Pad", {where(isKept, values, 0.0), concat({Dims{0}, most - trips})});
  };
  const Term indices = kept(taken[1].cast(Dtype::Int32));
  return call.outputs(givesScores ? Terms{indices, kept(taken[2]), count} : Terms{indices, count});
}

constexpr Operator kOperators[] = {
    {"CropAndResize", cropAndResize},
    {"NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4", suppress, false,
     "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", suppress, false, "selected_indices selected_scores valid_outputs"},
    {"ResizeBicubic ResizeBilinear ResizeNearestNeighbor", resize},
};

}  // namespace

Operators imageOperators() { return kOperators; }

}  // namespace reflexarc::tensorflow
