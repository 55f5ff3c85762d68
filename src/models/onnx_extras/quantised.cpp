#include "models/onnx_extras/expansion.h"

// Each becomes its float operator between DequantizeLinear and QuantizeLinear. The planner turns products of
// dequantised values back into integer ones.
namespace reflexarc::onnx_extras {
namespace {

Ref dequantise(const Node& node, Ref levels, Ref scale, Ref zero, int64_t axis = 1) {
  return node.b.op("DequantizeLinear", {levels, scale, zero}, {{"axis", axis}});
}

/// Of an input that its scale and its zero point follow.
Ref realInput(const Node& node, size_t first, int64_t axis = 1) {
  return dequantise(node, node.required(first), node.required(first + 1), node[first + 2], axis);
}

/// By the scale at input `first` and the zero point behind it. Without that, the dtype is the one of input
/// `like`.
Refs quantisedOutput(const Node& node, Ref y, size_t first, size_t like = 0) {
  const Ref zero = node[first + 1] ? node[first + 1] : node.b.scalarLike(0, node[like]);
  return {node.b.op("QuantizeLinear", {y, node.required(first), zero})};
}

/// An int32 bias is in steps of the product of two scales.
Ref realBias(const Node& node, size_t input) {
  if (!node[input]) return {};
  return node.op("Mul", cast(node.b, node[input], Dtype::Float32), node.op("Mul", node[1], node[4]));
}

/// Applies `compute`, which takes channels first, to an `x` that may have them last.
Ref inLayout(const Node& node, Ref x, bool isChannelsLast, const std::function<Ref(Ref)>& compute) {
  if (!isChannelsLast) return compute(x);
  ModelBuilder& b = node.b;
  const Ref axes = node.range(node.op("Size", node.sizes(x)));
  const auto rotated = [&](Ref value, int64_t from) {
    const Ref order = node.concat({b.integers({0}), slice(b, axes, 0, from), slice(b, axes, 0, 1, from)});
    return b.op("Transpose", {value}, {b.computed("perm", order)});
  };
  return rotated(compute(rotated(x, -1)), 2);
}

constexpr const char* kConvolution = "auto_pad dilations group kernel_shape pads strides";

Refs convolution(const Node& node) {
  return quantisedOutput(node,
                         inLayout(node, realInput(node, 0), node.flag("channels_last"),
                                  [&](Ref x) {
                                    return node.b.op("Conv", {x, realInput(node, 3, 0), realBias(node, 8)},
                                                     node.attributes(kConvolution));
                                  }),
                         6);
}

Refs gemm(const Node& node) {
  const Ref product = node.b.op("Gemm", {realInput(node, 0), realInput(node, 3, node.flag("transB") ? 0 : 1)},
                                node.attributes("transA transB"));
  const Ref sum = node.plus(product, realBias(node, 6));
  const Ref y = node.real("alpha", 1) == 1 ? sum : node.op("Mul", sum, node.real("alpha", 1));
  return node[7] ? quantisedOutput(node, y, 7) : Refs{y};
}

Refs binary(const Node& node, const char* type) {
  const bool isProduct = node.type() == "QLinearMatMul";
  return quantisedOutput(node, node.op(type, realInput(node, 0, isProduct ? -2 : 1), realInput(node, 3, -1)),
                         6);
}

Refs unary(const Node& node, const char* type, const char* attributes = "") {
  return quantisedOutput(node,
                         inLayout(node, realInput(node, 0), node.flag("channels_last"),
                                  [&](Ref x) { return node.b.op(type, {x}, node.attributes(attributes)); }),
                         3);
}

Refs softmax(const Node& node) {
  constexpr int64_t kSingleAxisOpset = 13;
  if (node.integer("opset", kSingleAxisOpset) >= kSingleAxisOpset) return unary(node, "Softmax", "axis");
  const Ref rows = node.b.op("Flatten", {realInput(node, 0)}, {{"axis", node.integer("axis", -1)}});
  return quantisedOutput(node, node.op("Reshape", node.op("Softmax", rows), node.sizes(node[0])), 3);
}

Refs concatenate(const Node& node) {
  Refs parts;
  for (size_t first = 2; first < node.inputs().size(); first += 3) parts.push_back(realInput(node, first));
  return quantisedOutput(node, node.concat(parts, node.integer("axis")), 0);
}

Refs maxPoolChannelsLast(const Node& node) {
  return {inLayout(node, node[0], true, [&](Ref x) {
    return node.b.op("MaxPool", {x},
                     node.attributes("auto_pad ceil_mode dilations kernel_shape pads strides"));
  })};
}

/// Rounded to 256 levels across its own range.
Ref dynamicallyRounded(const Node& node, Ref x) {
  const Refs parts = node.b.opWithOutputs(3, "DynamicQuantizeLinear", {x});
  return dequantise(node, parts[0], parts[1], parts[2]);
}

Refs dynamicMatMul(const Node& node) {
  return {node.plus(node.op("MatMul", dynamicallyRounded(node, node[0]), realInput(node, 1, -1)), node[4])};
}

Refs matMulToFloat(const Node& node) {
  return {node.plus(node.op("MatMul", dequantise(node, node[0], node[2], node[4], -2),
                            dequantise(node, node[1], node[3], node[5], -1)),
                    node[6])};
}

/// An LSTM whose weights are [directions, inputs, 4 * size], and whose products round their other operand.
class QuantisedLstm {
 public:
  explicit QuantisedLstm(const Node& node)
      : node_(node),
        b_(node.b),
        x_(dynamicallyRounded(node, node[0])),
        direction_(node.text("direction", "forward")) {}

  Refs run() const {
    const int64_t directions = direction_ == "bidirectional" ? 2 : 1;
    const bool isPlain = !node_[kLengths] && !node_[kPeepholes] && !node_.has("clip") &&
                         !node_.flag("input_forget") && hasUsualActivations();
    Refs parts[3];
    for (int64_t at = 0; at < directions; ++at) {
      const Refs results =
          isPlain ? scan(at) : Refs{permute(b_, weight(kW, at), {1, 0}), permute(b_, weight(kR, at), {1, 0})};
      for (size_t which = 0; which < results.size(); ++which)
        parts[which].push_back(unsqueeze(b_, results[which], {isPlain && which == 0 ? 1 : 0}));
    }
    if (isPlain) return {node_.concat(parts[0], 1), node_.concat(parts[1]), node_.concat(parts[2])};
    // With these rare options the state is not rounded, which moves results by about one level.
    return b_.opWithOutputs(3, "LSTM",
                            {x_, node_.concat(parts[0]), node_.concat(parts[1]), node_[kBias],
                             node_[kLengths], node_[kH], node_[kC], node_[kPeepholes]},
                            node_.attributes(kAttributes));
  }

  static constexpr const char* kAttributes =
      "activation_alpha activation_beta activations clip direction hidden_size input_forget";

 private:
  enum Input : uint8_t { kW = 1, kR, kBias, kLengths, kH, kC, kPeepholes, kWScale, kWZero, kRScale, kRZero };

  bool hasUsualActivations() const {
    const models::Names names = node_.texts("activations");
    for (size_t at = 0; at < names.size(); ++at) {
      if (names[at] != (at % 3 == 0 ? "Sigmoid" : "Tanh")) return false;
    }
    return true;
  }

  Ref weight(Input input, int64_t direction) const {
    const auto part = [&](size_t at) { return select(b_, node_.required(at), 0, direction); };
    return dequantise(node_, part(input), part(input == kW ? kWScale : kRScale),
                      part(input == kW ? kWZero : kRZero));
  }

  /// The sequence, h and c.
  Refs scan(int64_t direction) const {
    Ref projected = node_.op("MatMul", x_, weight(kW, direction));
    if (node_[kBias]) {
      projected = node_.op(
          "Add", projected,
          node_.reduce("ReduceSum", reshape(b_, select(b_, node_[kBias], 0, direction), {2, -1}), 0, false));
    }
    const Ref zeros =
        node_.op("ConstantOfShape", node_.concat({node_.sizes(x_, 1, 2), node_.sizes(node_[kR], 1, 2)}));
    const auto initial = [&](Input input) {
      return node_[input] ? select(b_, node_[input], 0, direction) : zeros;
    };
    const Ref stateWeight = weight(kR, direction);
    const models::ModelGraphPtr body = b_.subgraph(3, [&](const Refs& now) -> Refs {
      const Ref sums =
          node_.op("Add", node_.op("MatMul", dynamicallyRounded(node_, now[0]), stateWeight), now[2]);
      const Refs gates = b_.opWithOutputs(4, "Split", {sums}, {{"axis", 1}, {"num_outputs", 4}});
      const auto gated = [&](size_t gate, Ref x) {
        return node_.op("Mul", node_.op("Sigmoid", gates[gate]), x);
      };
      const Ref c = node_.op("Add", gated(2, now[1]), gated(0, node_.op("Tanh", gates[3])));
      const Ref h = gated(1, node_.op("Tanh", c));
      return {h, c, h};
    });
    const Dims order = {direction == 1 || direction_ == "reverse" ? 1 : 0};
    const Refs last = b_.opWithOutputs(3, "Scan", {initial(kH), initial(kC), projected},
                                       {{"body", body},
                                        {"num_scan_inputs", 1},
                                        {"scan_input_directions", order},
                                        {"scan_output_directions", order}});
    return {last[2], last[0], last[1]};
  }

  const Node& node_;
  ModelBuilder& b_;
  Ref x_;
  std::string direction_;
};

/// Weights of 2, 4 or 8 bits with a scale for each block, unpacked once.
Refs matMulPackedBits(const Node& node) {
  ModelBuilder& b = node.b;
  const int64_t bits = node.integer("bits", 4);
  if ((bits != 2 && bits != 4 && bits != 8) || node[4])
    node.refuse(node[4] ? "with g_idx" : format("with {} bits", bits));
  const int64_t columns = node.count("N");
  const int64_t blockSize = node.count("block_size");
  const int64_t blocks = (node.count("K") + blockSize - 1) / blockSize;
  const auto unpacked = [&](Ref bytes) {
    Vector<double> places;
    for (int64_t shift = 0; shift < 8; shift += bits) places.push_back(1 << shift);
    const Ref divisors = b.constant(Tensor::fromReals(Dtype::Float32, {std::ssize(places)}, places));
    const Ref shifted =
        node.op("Floor", node.op("Div", unsqueeze(b, cast(b, bytes, Dtype::Float32), {-1}), divisors));
    return reshape(b, node.op("Mod", shifted, 1 << bits), {columns, -1});
  };
  const Shape perBlock = {columns, blocks, 1};
  Ref zero = b.scalar(1 << (bits - 1));
  if (node[3]) {
    const Tensor* stored = b.storedValueOf(node[3]);
    zero = reshape(
        b,
        stored != nullptr && isFloat(stored->dtype()) ? node[3] : slice(b, unpacked(node[3]), 1, 0, blocks),
        perBlock);
  }
  const Ref levels = node.op("Sub", reshape(b, unpacked(node[1]), {columns, blocks, blockSize}), zero);
  const Ref rows = slice(b, reshape(b, node.op("Mul", levels, reshape(b, node[2], perBlock)), {columns, -1}),
                         1, 0, node.count("K"));
  return {node.plus(node.op("MatMul", node[0], permute(b, rows, {1, 0})), node[5])};
}

/// The dtype of the levels, where a stored zero point or stored levels show it to have 16 bits.
std::optional<Dtype> wideLevels(const Node& node) {
  const Tensor* stored = node.b.storedValueOf(node[2] ? node[2] : node[0]);
  const std::optional<Dtype> dtype =
      stored != nullptr && (node[2] || node.type() == "DequantizeLinear")
          ? stored->dtype()
          : models::storedDtype(models::toDataType(node.integer("output_dtype")));
  return dtype == Dtype::Int16 || dtype == Dtype::Uint16 ? dtype : std::nullopt;
}

/// A scale or a zero point as float32, ready to broadcast along the attribute `axis` of the first input.
Ref alongAxis(const Node& node, Ref parameter) {
  ModelBuilder& b = node.b;
  if (!parameter) return b.scalar(0);
  const Tensor* stored = b.storedValueOf(parameter);
  const Ref values = cast(b, parameter, Dtype::Float32);
  if (stored != nullptr && stored->size() == 1) return reshape(b, values, {});
  const Ref later = slice(b, node.sizes(node[0], node.integer("axis", 1)), 0, 1);
  return node.op("Reshape", values,
                 node.concat({b.integers({-1}), node.op("Expand", b.integer(1), node.sizes(later))}));
}

/// `QuantizeLinear` and `DequantizeLinear`. The main module takes levels of 8 bits; those of 16 are held as
/// int32.
Refs convertLevels(const Node& node) {
  ModelBuilder& b = node.b;
  const std::optional<Dtype> wide = wideLevels(node);
  if (!wide)
    return {
        b.op(node.type(), node.inputs(), node.attributes("axis block_size output_dtype precision saturate"))};
  if (node.flag("block_size")) node.refuse("of 16 bits in blocks");
  const Ref scale = alongAxis(node, node[1]);
  const Ref zero = alongAxis(node, node[2]);
  if (node.type() == "DequantizeLinear")
    return {node.op("Mul", node.op("Sub", cast(b, node[0], Dtype::Float32), zero), scale)};
  const double lowest = wide == Dtype::Int16 ? INT16_MIN : 0;
  const Ref levels = node.op("Add", node.op("Round", node.op("Div", node[0], scale)), zero);
  return {cast(b, clip(b, levels, lowest, lowest + UINT16_MAX), Dtype::Int32)};
}

constexpr const char* kPooling = "auto_pad ceil_mode count_include_pad kernel_shape pads strides";

constexpr Expansion kExpansions[] = {
    {kStandard, "DequantizeLinear", convertLevels, 2, "axis block_size output_dtype"},
    {kMicrosoft, "DequantizeLinear", convertLevels, 2, "axis"},
    {kMicrosoft, "DynamicQuantizeLSTM", [](const Node& node) { return QuantisedLstm(node).run(); }, 3,
     QuantisedLstm::kAttributes},
    {kMicrosoft, "DynamicQuantizeMatMul", dynamicMatMul, 3},
    {kMicrosoft, "MatMulIntegerToFloat", matMulToFloat, 4},
    {kMicrosoft, "MatMulNBits", matMulPackedBits, 3, "K N accuracy_level bits block_size"},
    {kMicrosoft, "NhwcMaxPool", maxPoolChannelsLast, 1,
     "auto_pad ceil_mode dilations kernel_shape pads strides"},
    {kMicrosoft, "QGemm", gemm, 5, "alpha transA transB"},
    {kMicrosoft, "QLinearAdd", [](const Node& node) { return binary(node, "Add"); }},
    {kMicrosoft, "QLinearAveragePool", [](const Node& node) { return unary(node, "AveragePool", kPooling); },
     1, "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides"},
    {kMicrosoft, "QLinearConcat", concatenate, 3, "axis"},
    {kStandard, "QLinearConv", convolution, 8, kConvolution},
    {kMicrosoft, "QLinearConv", convolution, 8,
     "auto_pad channels_last dilations group kernel_shape pads strides"},
    {kMicrosoft, "QLinearGlobalAveragePool",
     [](const Node& node) { return unary(node, "GlobalAveragePool"); }, 1, "channels_last"},
    {kMicrosoft, "QLinearLeakyRelu", [](const Node& node) { return unary(node, "LeakyRelu", "alpha"); }, 1,
     "alpha"},
    {kStandard, "QLinearMatMul", [](const Node& node) { return binary(node, "MatMul"); }},
    {kMicrosoft, "QLinearMul", [](const Node& node) { return binary(node, "Mul"); }},
    {kMicrosoft, "QLinearSigmoid", [](const Node& node) { return unary(node, "Sigmoid"); }},
    {kMicrosoft, "QLinearSoftmax", softmax, 1, "axis opset"},
    {kMicrosoft, "QLinearWhere",
     [](const Node& node) {
       return quantisedOutput(node, node.b.op("Where", {node[0], realInput(node, 1), realInput(node, 4)}), 7,
                              1);
     },
     2},
    {kStandard, "QuantizeLinear", convertLevels, 2, "axis block_size output_dtype precision saturate"},
    {kMicrosoft, "QuantizeLinear", convertLevels, 2, "axis"},
};

}  // namespace

Expansions quantisedOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
