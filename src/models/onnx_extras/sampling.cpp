#include "models/onnx_extras/expansion.h"

namespace reflexarc::onnx_extras {
namespace {

constexpr int64_t kMaxSpatialRank = 3;

/// The pixels that each point reads and how much each counts, along a last axis.
struct Taps {
  Ref places;
  Ref weights;
};

/// Keys's cubic kernel, with PyTorch's coefficient.
Ref cubicWeight(const Node& node, Ref distance) {
  constexpr double kA = -0.75;
  const auto polynomial = [&](std::initializer_list<double> coefficients) {
    Ref sum;
    for (const double next : coefficients) {
      sum = sum ? node.op("Add", node.op("Mul", sum, distance), next) : node.b.scalarLike(next, distance);
    }
    return sum;
  };
  return node.b.op("Where", {node.op("Less", distance, 1), polynomial({kA + 2, -(kA + 3), 0, 1}),
                             polynomial({kA, -5 * kA, 8 * kA, -4 * kA})});
}

/// With aligned corners the mirror stands on the outer pixels, and else beyond them.
Ref reflected(const Node& node, Ref places, Ref last) {
  const bool isAligned = node.flag("align_corners");
  const Ref span = node.op("Add", node.op("Mul", last, 2), isAligned ? 0 : 1);
  const Ref folded = node.op("Mod", places, isAligned ? node.op("Max", span, 1) : node.op("Add", span, 1));
  return node.op("Min", folded, node.op("Sub", span, folded));
}

/// `unit` is [batch, points, 1], from -1 to 1 across the image.
Taps tapsAlong(const Node& node, Ref unit, Ref pixelCount) {
  ModelBuilder& b = node.b;
  const Ref size = node.op("CastLike", pixelCount, unit);
  const Ref last = node.op("Sub", size, 1);
  const Ref shifted = node.op("Add", unit, 1);
  const Ref position = node.op("Mul",
                               node.flag("align_corners") ? node.op("Mul", shifted, last)
                                                          : node.op("Sub", node.op("Mul", shifted, size), 1),
                               0.5);

  const std::string mode = node.text("mode", "linear");
  Taps taps;
  if (mode == "nearest") {
    taps = {node.op("Round", position), node.op("Expand", b.scalarLike(1, unit), node.sizes(unit))};
  } else if (mode.ends_with("linear") || mode.ends_with("cubic")) {
    const bool isCubic = mode.ends_with("cubic");
    taps.places = node.op("Add", node.op("Floor", position),
                          node.op("CastLike", b.integers(isCubic ? Dims{-1, 0, 1, 2} : Dims{0, 1}), unit));
    // The sign is fixed for each tap, which keeps the slope right at a whole pixel.
    const Ref signs = node.op("CastLike", b.integers(isCubic ? Dims{1, 1, -1, -1} : Dims{1, -1}), unit);
    const Ref distance = node.op("Mul", node.op("Sub", position, taps.places), signs);
    taps.weights = isCubic ? cubicWeight(node, distance) : node.op("Sub", 1, distance);
  } else {
    node.refuse("with mode " + mode);
  }

  const std::string padding = node.text("padding_mode", "zeros");
  if (padding != "zeros" && padding != "border" && padding != "reflection")
    node.refuse("with padding_mode " + padding);
  const Ref inside = b.op("Clip", {padding == "reflection" ? reflected(node, taps.places, last) : taps.places,
                                   b.scalarLike(0, unit), last});
  if (padding == "zeros")
    taps.weights =
        b.op("Where", {node.op("Equal", inside, taps.places), taps.weights, b.scalarLike(0, unit)});
  taps.places = cast(b, inside, Dtype::Int32);
  return taps;
}

/// Reads whole rows of channels from the images laid end to end.
Ref sampleGrid(const Node& node, int64_t rank) {
  ModelBuilder& b = node.b;
  const Ref x = node[0];
  const Ref points = reshape(b, node[1], {0, -1, rank});
  const auto everyPair = [&](const char* type, Ref outer, Ref inner) {
    return reshape(b, node.op(type, unsqueeze(b, outer, {3}), unsqueeze(b, inner, {2})), {0, 0, -1});
  };
  Taps all{cast(b, unsqueeze(b, node.range(sizeOf(b, x, 0)), {1, 2}), Dtype::Int32)};
  for (int64_t axis = 0; axis < rank; ++axis) {
    // A point lists its coordinates from the last axis to the first.
    const Ref size = sizeOf(b, x, 2 + axis);
    const Taps along = tapsAlong(node, slice(b, points, 2, rank - 1 - axis, rank - axis), size);
    all.places = everyPair("Add", node.op("Mul", all.places, cast(b, size, Dtype::Int32)), along.places);
    all.weights = all.weights ? everyPair("Mul", all.weights, along.weights) : along.weights;
  }
  const Ref rows =
      b.op("Flatten", {permute(b, x, joinDims(eraseDim(dimRange(0, rank + 2), 1), {1}))}, {{"axis", -1}});
  const Ref weighted = node.op("Mul", node.op("Gather", rows, all.places),
                               unsqueeze(b, node.op("CastLike", all.weights, x), {3}));
  const Ref sampled = permute(b, node.reduce("ReduceSum", weighted, 2, false), {0, 2, 1});
  return node.op("Reshape", sampled, node.concat({node.sizes(x, 0, 2), node.sizes(node[1], 1, -1)}));
}

Refs gridSample(const Node& node) {
  return {node.forCount(sizeOf(node.b, node[1], -1), 1, kMaxSpatialRank,
                        [&](int64_t rank) { return sampleGrid(node, rank); })};
}

Ref transformGrid(const Node& node, int64_t rank) {
  ModelBuilder& b = node.b;
  const auto column = [&](int64_t index) {
    return unsqueeze(b, select(b, node[0], 2, index), dimRange(1, rank + 1));
  };
  Ref grid = column(rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Ref count = select(b, node[1], 0, 2 + axis);
    const Ref size = node.op("CastLike", count, node[0]);
    const Ref doubled = node.op("Mul", node.op("CastLike", node.range(count), node[0]), 2);
    const Ref shifted = node.flag("align_corners")
                            ? node.op("Div", doubled, node.op("Max", node.op("Sub", size, 1), 1))
                            : node.op("Div", node.op("Add", doubled, 1), size);
    const Ref unit = unsqueeze(b, node.op("Sub", shifted, 1), dimRange(1, rank + 1 - axis));
    grid = node.op("Add", grid, node.op("Mul", unit, column(rank - 1 - axis)));
  }
  return grid;
}

Refs affineGrid(const Node& node) {
  return {node.forCount(sizeOf(node.b, node[0], 1), 2, kMaxSpatialRank,
                        [&](int64_t rank) { return transformGrid(node, rank); })};
}

/// Adds each element of each block to its place in the padded image.
Ref addBlocks(const Node& node, int64_t rank) {
  ModelBuilder& b = node.b;
  const auto setting = [&](const char* name, int64_t at, int64_t fallback) {
    const Dims given = node.integers(name);
    return b.integer(at < std::ssize(given) ? given[at] : fallback);
  };
  // Its axes are those of a block, and then those that count the blocks.
  Ref places = b.integer(0);
  Refs padded;
  Refs starts;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Ref size = node.op("Add", select(b, node[1], 0, axis),
                             node.op("Add", setting("pads", axis, 0), setting("pads", rank + axis, 0)));
    const Ref within = node.op("Mul", node.range(select(b, node[2], 0, axis)), setting("dilations", axis, 1));
    const Ref corners = b.op(
        "Range", {b.integer(0), node.op("Sub", size, select(b, within, 0, -1)), setting("strides", axis, 1)});
    const Ref along = node.op("Add", unsqueeze(b, within, dimRange(1, 2 * rank - axis)),
                              unsqueeze(b, corners, insertDim(dimRange(2, rank + 1 - axis), 0, 0)));
    places = node.op("Add", node.op("Mul", places, size), along);
    padded.push_back(reshape(b, size, {1}));
    starts.push_back(reshape(b, setting("pads", axis, 0), {1}));
  }
  const Ref indices = reshape(b, places, {-1, 1});
  const Ref updates = permute(
      b, node.op("Reshape", node[0], node.concat({b.integers({-1}), node.sizes(indices, 0, 1)})), {1, 0});
  const Ref shape = node.concat({node.op("ReduceProd", node.concat(padded)), node.sizes(updates, 1)});
  const Ref sums = b.op("ScatterND", {node.op("Expand", b.scalarLike(0, node[0]), shape), indices, updates},
                        {{"reduction", "add"}});
  const Ref image = node.op("Reshape", permute(b, sums, {1, 0}),
                            node.concat({node.sizes(node[0], 0, 1), b.integers({-1}), node.concat(padded)}));
  return b.op("Slice", {image, node.concat(starts), node.op("Add", node.concat(starts), node[1]),
                        b.integers(dimRange(2, 2 + rank))});
}

Refs col2Im(const Node& node) {
  return {node.forCount(sizeOf(node.b, node[1], 0), 1, kMaxSpatialRank,
                        [&](int64_t rank) { return addBlocks(node, rank); })};
}

constexpr Expansion kExpansions[] = {
    {kStandard, "AffineGrid", affineGrid, 2, "align_corners"},
    {kStandard, "Col2Im", col2Im, 3, "dilations pads strides"},
    {kStandard, "GridSample", gridSample, 2, "align_corners mode padding_mode"},
    {kMicrosoft, "GridSample", gridSample, 2, "align_corners mode padding_mode"},
};

}  // namespace

Expansions samplingOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
