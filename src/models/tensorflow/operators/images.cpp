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

/// Boxes whose two corners come in either order.
struct Boxes {
  explicit Boxes(const Term& corners)
      : low(op("Min", {corners.slice(1, 0, 2), corners.slice(1, 2)})),
        high(op("Max", {corners.slice(1, 0, 2), corners.slice(1, 2)})),
        areas(areaOf(high - low)) {}

  static Term areaOf(const Term& sides) { return sides.select(1, 0) * sides.select(1, 1); }

  /// The intersection over the union of each with one of them.
  Term overlapWith(const Term& index) const {
    const Term sides = op("Min", {high, gather(high, index)}) - op("Max", {low, gather(low, index)});
    const Term shared = areaOf(op("Relu", {sides}));
    return where(less(0.0, shared), shared / (areas + gather(areas, index) - shared), 0.0);
  }

  Term low;
  Term high;
  Term areas;
};

/// Each trip takes the best box that is left, and lowers the scores of those that overlap it.
Item suppress(Call& call) {
  const bool givesScores = call.node.op == "NonMaxSuppressionV5";
  const Boxes boxes(call[0]);
  const Term most = call[2].asSizes();
  const Term threshold = call.has(4) ? call[4] : call.term(call.builder.scalar(-INFINITY));
  const Term sigma = givesScores ? call[5] : call.term(call.builder.scalar(0));
  const Term isSoft = less(0.0, sigma);
  const Term places = countTo(call[1].shape());
  const auto trip = [&](const Refs& parameters) {
    const Term scores = call.term(parameters[2]);
    const Term best = op("ArgMax", {scores}, {{"keepdims", 0}});
    const Term overlap = boxes.overlapWith(best);
    const Term hard = where(less(call[3], overlap), -INFINITY, scores);
    const Term next = where(isSoft, scores * op("Exp", {overlap * overlap * (-0.5 / sigma)}), hard);
    const Term isGone = op("Or", {equal(places, best), op("LessOrEqual", {scores, threshold})});
    return Refs{parameters[1], where(isGone, -INFINITY, next).ref(), best.ref(), gather(scores, best).ref()};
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
    {"NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4", suppress, false,
     "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", suppress, false, "selected_indices selected_scores valid_outputs"},
    {"ResizeBicubic ResizeBilinear ResizeNearestNeighbor", resize},
};

}  // namespace

Operators imageOperators() { return kOperators; }

}  // namespace reflexarc::tensorflow
