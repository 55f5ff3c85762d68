#include <numbers>

#include "models/onnx_extras/expansion.h"

// Their inputs are sizes, so the lowering folds all of this into constants.
namespace reflexarc::onnx_extras {
namespace {

Ref scalarInput(const Node& node, size_t input, Dtype dtype) {
  return cast(node.b, reshape(node.b, node[input], {}), dtype);
}

Ref countTo(const Node& node, Ref count) {
  return cast(node.b, node.range(cast(node.b, count, Dtype::Int64)), Dtype::Float64);
}

Refs inOutputType(const Node& node, Ref x) {
  return {node.b.op("Cast", {x}, {{"to", node.integer("output_datatype", 1)}})};
}

Refs cosineWindow(const Node& node, double mean, double first, double second) {
  const Ref size = scalarInput(node, 0, Dtype::Float64);
  const Ref period = node.flag("periodic", true) ? size : node.op("Sub", size, 1);
  const Ref angle = node.op("Div", node.op("Mul", countTo(node, size), 2 * std::numbers::pi), period);
  const Ref wave = node.op("Sub", mean, node.op("Mul", node.op("Cos", angle), first));
  return inOutputType(node,
                      node.op("Add", wave, node.op("Mul", node.op("Cos", node.op("Mul", angle, 2)), second)));
}

/// Triangles whose corners are rounded down to whole bins, as ONNX defines them.
Refs melWeightMatrix(const Node& node) {
  ModelBuilder& b = node.b;
  const auto input = [&](size_t at) { return scalarInput(node, at, Dtype::Float64); };
  const auto logPitch = [&](size_t at) {
    return node.op("Log", node.op("Add", node.op("Div", input(at), 700), 1));
  };
  const Ref cornerCount = node.op("Add", input(0), 2);
  const Ref step = node.op("Div", node.op("Sub", logPitch(4), logPitch(3)), cornerCount);
  const Ref pitches = node.op("Add", node.op("Mul", countTo(node, cornerCount), step), logPitch(3));
  const Ref hertz = node.op("Mul", node.op("Sub", node.op("Exp", pitches), 1), 700);
  const Ref corners =
      node.op("Floor", node.op("Div", node.op("Mul", hertz, node.op("Add", input(1), 1)), input(2)));

  const Ref bins = unsqueeze(b, countTo(node, node.op("Add", node.op("Div", input(1), 2), 1)), {1});
  const Ref peak = slice(b, corners, 0, 1, -1);
  const Ref offset = node.op("Sub", bins, peak);
  const Ref foot =
      b.op("Where", {node.op("Less", offset, 0), slice(b, corners, 0, 0, -2), slice(b, corners, 0, 2)});
  const Ref fall =
      node.op("Div", node.op("Abs", offset), node.op("Max", node.op("Abs", node.op("Sub", foot, peak)), 1));
  return inOutputType(node, node.op("Max", node.op("Sub", 1, fall), 0));
}

constexpr const char* kWindow = "output_datatype periodic";

constexpr Expansion kExpansions[] = {
    {kStandard, "BlackmanWindow", [](const Node& node) { return cosineWindow(node, 0.42, 0.5, 0.08); }, 1,
     kWindow},
    {kStandard, "HammingWindow", [](const Node& node) { return cosineWindow(node, 25.0 / 46, 21.0 / 46, 0); },
     1, kWindow},
    {kStandard, "HannWindow", [](const Node& node) { return cosineWindow(node, 0.5, 0.5, 0); }, 1, kWindow},
    {kStandard, "MelWeightMatrix", melWeightMatrix, 5, "output_datatype"},
};

}  // namespace

Expansions signalOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
