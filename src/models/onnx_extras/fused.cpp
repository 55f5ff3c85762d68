#include "io/scanning.h"
#include "models/onnx_extras/expansion.h"

// What onnxruntime's optimiser writes into a file. Taken apart, it is fused again by the planner.
namespace reflexarc::onnx_extras {
namespace {

Ref fusedActivation(const Node& node, Ref x, Vector<double> parameters) {
  const std::string name = node.text("activation", "Identity");
  const size_t given = parameters.size();
  parameters.resize(2);
  if (name == "Clip") return clip(node.b, x, parameters[0], parameters[1]);
  if (name == "ScaledTanh")
    return node.op("Mul", node.op("Tanh", node.op("Mul", x, parameters[1])), parameters[0]);
  if (indexOfWord("Elu HardSigmoid HardSwish Identity LeakyRelu Relu Selu Sigmoid Softplus Softsign Tanh "
                  "ThresholdedRelu",
                  name) < 0) {
    node.refuse("with activation " + name);
  }
  AttributeList attributes;
  if (given > 0) attributes.emplace_back("alpha", parameters[0]);
  if (given > 1) attributes.emplace_back(name == "Selu" ? "gamma" : "beta", parameters[1]);
  return node.b.op(name, {x}, attributes);
}

Refs fusedConv(const Node& node) {
  const Ref y = node.b.op("Conv", {node[0], node[1], node[2]},
                          node.attributes("auto_pad dilations group kernel_shape pads strides"));
  return {fusedActivation(node, node.plus(y, node[3]), node.reals("activation_params"))};
}

Refs fusedGemm(const Node& node) {
  Vector<double> parameters;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (node.has(name)) parameters.push_back(node.real(name, 0));
  }
  return {fusedActivation(
      node, node.b.op("Gemm", {node[0], node[1], node[2]}, node.attributes("alpha beta transA transB")),
      parameters)};
}

/// `transBatch` moves the first axis behind the batch axes; `trans` then swaps the last two.
Ref arranged(const Node& node, Ref x, bool movesFirst, bool swapsLast) {
  if (!movesFirst && !swapsLast) return x;
  ModelBuilder& b = node.b;
  Ref order = node.range(node.op("Size", node.sizes(x)));
  if (movesFirst)
    order = node.concat({slice(b, order, 0, 1, -1), slice(b, order, 0, 0, 1), slice(b, order, 0, -1)});
  if (swapsLast)
    order = node.concat({slice(b, order, 0, 0, -2), slice(b, order, 0, -1), slice(b, order, 0, -2, -1)});
  return b.op("Transpose", {x}, {b.computed("perm", order)});
}

Refs fusedMatMul(const Node& node) {
  const Ref product =
      node.op("MatMul", arranged(node, node[0], node.flag("transBatchA"), node.flag("transA")),
              arranged(node, node[1], node.flag("transBatchB"), node.flag("transB")));
  const double alpha = node.real("alpha", 1);
  return {alpha == 1 ? product : node.op("Mul", product, alpha)};
}

Refs gelu(const Node& node) {
  return {node.b.op("Gelu", {node.plus(node[0], node[1])},
                    {{"approximate", node.type() == "FastGelu" ? "tanh" : "none"}})};
}

models::Attribute epsilonOf(const Node& node) { return {"epsilon", node.real("epsilon", 1e-12)}; }

Refs skipLayerNormalization(const Node& node) {
  const bool isSimplified = node.type() == "SkipSimplifiedLayerNormalization";
  const Ref sum = node.op("Add", node.plus(node[0], node[isSimplified ? 3 : 4]), node[1]);
  const Ref y = isSimplified ? node.b.op("RMSNormalization", {sum, node[2]}, {epsilonOf(node)})
                             : node.b.op("LayerNormalization", {sum, node[2], node[3]}, {epsilonOf(node)});
  return {y, {}, {}, sum};
}

Refs embedLayerNormalization(const Node& node) {
  ModelBuilder& b = node.b;
  const Ref positions = node[8] ? node[8] : node.range(sizeOf(b, node[0], 1));
  Ref sum = node.op("Add", node.op("Gather", node.required(2), node[0]),
                    node.op("Gather", node.required(3), positions));
  if (node[1]) sum = node.op("Add", sum, node.op("Gather", node.required(4), node[1]));
  const Ref lengths = node[7] ? node.reduce("ReduceSum", node[7], 1, false)
                              : node.op("Expand", b.scalar(0, Dtype::Int32), node.sizes(node[0], 0, 1));
  return {b.op("LayerNormalization", {sum, node.required(5), node[6]}, {epsilonOf(node)}), lengths, sum};
}

/// What to add to the scores, from the lengths of the keys or from a mask over keys or over pairs.
Ref maskBias(const Node& node, Ref mask, Ref key) {
  ModelBuilder& b = node.b;
  const Ref allowed = node.forCount(node.op("Size", node.sizes(mask)), 1, 3, [&](int64_t rank) {
    if (rank > 1) return unsqueeze(b, node.op("Greater", mask, 0), dimRange(1, 5 - rank));
    return node.op("Less", node.range(sizeOf(b, key, 1)),
                   unsqueeze(b, cast(b, mask, Dtype::Int64), {1, 2, 3}));
  });
  return b.op("Where",
              {allowed, b.scalarLike(0, key), b.scalarLike(node.real("mask_filter_value", -10000), key)});
}

/// Query, key and value are [batch, steps, heads * size].
Refs attend(const Node& node, Refs inputs, Ref mask, Ref bias) {
  if (node.flag("do_rotary")) node.refuse("with do_rotary");
  inputs.push_back(mask ? node.plus(maskBias(node, mask, inputs[1]), bias) : bias);
  const int64_t heads = node.count("num_heads");
  AttributeList attributes = {
      {"q_num_heads", heads}, {"kv_num_heads", heads}, {"is_causal", node.flag("unidirectional")}};
  if (node.real("scale", 0) != 0) attributes.emplace_back("scale", node.real("scale", 0));
  return {node.b.op("Attention", inputs, attributes)};
}

Refs splitProjection(const Node& node, Ref packed) {
  const Dims sizes = node.integers("qkv_hidden_sizes");
  if (!sizes.empty())
    return node.b.opWithOutputs(3, "Split", {packed, node.b.integers(sizes)}, {{"axis", -1}});
  return node.b.opWithOutputs(3, "Split", {packed}, {{"axis", -1}, {"num_outputs", 3}});
}

Refs attention(const Node& node) {
  if (node[4]) node.refuse("with a past");
  return attend(node, splitProjection(node, node.plus(node.op("MatMul", node[0], node[1]), node[2])), node[3],
                node[5]);
}

Refs quantisedAttention(const Node& node) {
  if (node[8]) node.refuse("with a past");
  ModelBuilder& b = node.b;
  const Ref product = node.op("MatMul", b.op("DequantizeLinear", {node[0], node[3], node[6]}),
                              b.op("DequantizeLinear", {node[1], node[4], node[7]}));
  return attend(node, splitProjection(node, node.plus(product, node[2])), node[5], {});
}

Refs multiHeadAttention(const Node& node) {
  if (node[6] || node[7]) node.refuse("with a past");
  if (!node[1] || !node[2]) node.refuse("with packed inputs");
  Refs inputs = {node[0], node[1], node[2]};
  if (node[3]) {
    const Ref sizes =
        node.concat({node.sizes(node[0], -1), node.sizes(node[1], -1), node.sizes(node[2], -1)});
    const Refs biases = node.b.opWithOutputs(3, "Split", {node[3], sizes});
    for (size_t at = 0; at < 3; ++at) inputs[at] = node.op("Add", inputs[at], biases[at]);
  }
  return attend(node, inputs, node[4], node[5]);
}

Refs distances(const Node& node) {
  const std::string metric = node.text("metric", "sqeuclidean");
  if (metric != "sqeuclidean" && metric != "euclidean") node.refuse("with metric " + metric);
  const Ref differences = node.op("Sub", unsqueeze(node.b, node[0], {1}), node[1]);
  return {node.reduce(metric == "euclidean" ? "ReduceL2" : "ReduceSumSquare", differences, -1, false)};
}

constexpr Expansion kExpansions[] = {
    {kMicrosoft, "Attention", attention, 2,
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim "
     "scale unidirectional"},
    {kMicrosoft, "BiasGelu", gelu, 2},
    {kMicrosoft, "CDist", distances, 2, "metric"},
    {kMicrosoft, "EmbedLayerNormalization", embedLayerNormalization, 1, "epsilon mask_index_type"},
    {kMicrosoft, "FastGelu", gelu},
    {kMicrosoft, "FusedConv", fusedConv, 2,
     "activation activation_params auto_pad dilations group kernel_shape pads strides"},
    {kMicrosoft, "FusedGemm", fusedGemm, 2,
     "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
    {kMicrosoft, "FusedMatMul", fusedMatMul, 2, "alpha transA transB transBatchA transBatchB"},
    {kMicrosoft, "Gelu", gelu},
    {kMicrosoft, "MultiHeadAttention", multiHeadAttention, 1,
     "mask_filter_value num_heads scale unidirectional"},
    {kMicrosoft, "QAttention", quantisedAttention, 5,
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional"},
    {kMicrosoft, "QuickGelu",
     [](const Node& node) {
       return Refs{node.b.op("Swish", {node[0]}, {{"alpha", node.real("alpha", 1.702)}})};
     },
     1, "alpha"},
    {kStandard, "SimplifiedLayerNormalization",
     [](const Node& node) {
       return Refs{node.b.op("RMSNormalization", {node[0], node[1]}, node.attributes("axis epsilon"))};
     },
     2, "axis epsilon stash_type"},
    {kMicrosoft, "SkipLayerNormalization", skipLayerNormalization, 3, "epsilon"},
    {kMicrosoft, "SkipSimplifiedLayerNormalization", skipLayerNormalization, 3, "epsilon"},
};

}  // namespace

Expansions fusedOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
