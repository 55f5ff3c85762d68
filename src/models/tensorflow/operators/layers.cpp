// Products, convolutions, pools and normalisation. The neutral model has channels first, but a transpose is
// only a view there, and its kernels work channels-last.
#include "core/error.h"
#include "io/scanning.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

/// A node's order of axes, and its attributes that follow that order.
class Layout {
 public:
  explicit Layout(const NodeDef& node)
      : node_(node),
        rank_(node.op.find("3D") != std::string::npos || node.text("data_format").size() == 5 ? 5 : 4),
        isChannelsFirst_(node.text("data_format").starts_with("NC")),
        spatialAxes_(isChannelsFirst_ ? dimRange(2, rank_) : dimRange(1, rank_ - 1)) {
    if (node.text("data_format").size() > 5)
      fail(ErrorCode::Unsupported, "with data_format {}", node.text("data_format"));
  }

  Term toChannelsFirst(const Term& x) const { return isChannelsFirst_ ? x : x.permute(order()); }
  Term fromChannelsFirst(const Term& x) const {
    return isChannelsFirst_ ? x : x.permute(invertPermutation(order()));
  }
  /// From [taps..., a, b] to [b, a, taps...].
  Term filter(const Term& filter) const {
    return filter.permute(joinDims({rank_ - 1, rank_ - 2}, dimRange(0, rank_ - 2)));
  }
  Term spatial(const Term& perAxis) const {
    return perAxis.slice(0, spatialAxes_.front(), spatialAxes_.back() + 1);
  }

  /// Ones if the attribute is absent.
  Dims spatial(const char* attribute) const {
    const Dims& given = node_[attribute].integers;
    if (given.empty()) return Dims(spatialAxes_.size(), 1);
    if (std::ssize(given) != rank_)
      fail(ErrorCode::Format, "{} is {}, expected {} numbers", attribute, given, rank_);
    if (given[0] != 1 || given[isChannelsFirst_ ? 1 : rank_ - 1] != 1) {
      fail(ErrorCode::Unsupported, "with {} across the batch or the channels", attribute);
    }
    return pickDims(given, spatialAxes_);
  }

  models::Attribute padding() const {
    if (node_.text("padding") != "EXPLICIT")
      return {"auto_pad", node_.text("padding") == "SAME" ? "SAME_UPPER" : "VALID"};
    const Dims& pairs = node_["explicit_paddings"].integers;
    if (std::ssize(pairs) != 2 * rank_) fail(ErrorCode::Format, "explicit_paddings cannot be {}", pairs);
    Dims amounts;
    for (const int64_t side : {0, 1}) {
      for (const int64_t axis : spatialAxes_) amounts.push_back(pairs[2 * axis + side]);
    }
    return {"pads", amounts};
  }

 private:
  Dims order() const { return joinDims({0, rank_ - 1}, spatialAxes_); }

  const NodeDef& node_;
  int64_t rank_;
  bool isChannelsFirst_;
  Dims spatialAxes_;
};

Item matMul(Call& call) {
  const auto operand = [&](size_t input, const char* transpose, const char* adjoint) {
    return call.node.flag(transpose) || call.node.flag(adjoint) ? swapLastAxes(call[input]) : call[input];
  };
  return op("MatMul", {operand(0, "transpose_a", "adj_x"), operand(1, "transpose_b", "adj_y")});
}

Item einsum(Call& call) {
  const Terms terms = call.terms();
  return op("Einsum", Operands(terms.begin(), terms.end()),
            {{"equation", std::string(call.node.text("equation"))}});
}

Item cross(Call& call) {
  const auto turned = [&](size_t input, const Dims& order) {
    return op("Gather", {call[input], order}, {{"axis", -1}});
  };
  return turned(0, {1, 2, 0}) * turned(1, {2, 0, 1}) - turned(0, {2, 0, 1}) * turned(1, {1, 2, 0});
}

Item convolution(Call& call) { return convolve(call.node, call[0], call[1]); }

Item depthwise(Call& call) {
  return convolve(call.node, call[0], reshape(call[1], concat({call[1].shape(0, 2), Dims{1, -1}})));
}

Item transposedConvolution(Call& call) {
  if (call.node.text("padding") == "EXPLICIT") fail(ErrorCode::Unsupported, "with explicit padding");
  const Layout layout(call.node);
  // The padding follows from the size of the output, and with VALID there is none to share.
  return layout.fromChannelsFirst(op("ConvTranspose",
                                     {layout.toChannelsFirst(call[2]), layout.filter(call[1])},
                                     {{"auto_pad", "SAME_UPPER"},
                                      {"strides", layout.spatial("strides")},
                                      {"dilations", layout.spatial("dilations")},
                                      layout.spatial(call[0]).asAttribute("output_shape")}));
}

Item pool(Call& call) {
  const Layout layout(call.node);
  const auto sizes = [&](const char* name, const char* attribute, size_t input) {
    return call.has(input) ? layout.spatial(call[input]).asAttribute(name)
                           : models::Attribute(name, layout.spatial(attribute));
  };
  return layout.fromChannelsFirst(
      op(call.node.op.starts_with("Max") ? "MaxPool" : "AveragePool", {layout.toChannelsFirst(call[0])},
         {sizes("kernel_shape", "ksize", 1), sizes("strides", "strides", 2), layout.padding()}));
}

Item batchNorm(Call& call) {
  const Layout layout(call.node);
  const Term x = layout.toChannelsFirst(call[0]);
  const auto normalised = [&](const Term& mean, const Term& variance) {
    return layout.fromChannelsFirst(op("BatchNormalization", {x, call[1], call[2], mean, variance},
                                       {{"epsilon", call.node.real("epsilon", 1e-4F)}}));
  };
  if (!call.node.flag("is_training", true))
    return call.outputs(Terms{normalised(call[3], call[4]), call[3], call[4]});

  // Keras 2 writes LayerNormalization this way.
  const Term rows = reshape(x, concat({x.shape(0, 2), Dims{-1}}));
  const Term mean = reduce("ReduceMean", rows, Dims{0, 2});
  const Term centred = rows - mean.unsqueeze(-1);
  const Term variance = reduce("ReduceMean", centred * centred, Dims{0, 2});
  const Term count = op("CastLike", {rows.size(0) * rows.size(2), x});
  const double factor = call.node.real("exponential_avg_factor", 1);
  const auto running = [&](size_t input, const Term& now) {
    return factor == 1 ? now : call[input] * (1 - factor) + now * factor;
  };
  return call.outputs(Terms{normalised(mean, variance), running(3, mean),
                            running(4, variance * count / op("Max", {count - 1.0, 1.0}))});
}

Item localResponse(Call& call) {
  const int64_t size =
      2 * static_cast<int64_t>(static_cast<int32_t>(call.node.integer("depth_radius", 5))) + 1;
  const Layout layout(call.node);
  return layout.fromChannelsFirst(op("LRN", {layout.toChannelsFirst(call[0])},
                                     {{"size", size},
                                      {"alpha", call.node.real("alpha", 1) * static_cast<double>(size)},
                                      {"beta", call.node.real("beta", 0.5)},
                                      {"bias", call.node.real("bias", 1)}}));
}

Item moveBlocks(Call& call) {
  const Layout layout(call.node);
  return layout.fromChannelsFirst(
      op(call.node.op, {layout.toChannelsFirst(call[0])}, {{"blocksize", call.node.integer("block_size")}}));
}

/// Applies the operators that Grappler or the TF.js converter has fused behind a product.
template <Item (*kProduct)(Call&)>
Item fused(Call& call) {
  Item x = kProduct(call);
  size_t next = 2;
  for (const std::string& name : call.node["fused_ops"].strings) {
    if (name == "GeluExact" || name == "GeluApproximate") {
      x = op("Gelu", {x.value}, {{"approximate", name == "GeluExact" ? "none" : "tanh"}});
      continue;
    }
    const bool isBinary = indexOfWord("BiasAdd Add Prelu", name) >= 0;
    if (!isBinary && name != "FusedBatchNorm" &&
        indexOfWord("Relu Relu6 Elu LeakyRelu Sigmoid Tanh", name) < 0) {
      fail(ErrorCode::Unsupported, "fused with {}", name);
    }
    Items inputs = {x};
    for (size_t count = isBinary ? 1 : name == "FusedBatchNorm" ? 4 : 0; count > 0; --count)
      inputs.emplace_back(call[next++]);
    NodeDef node{call.node.name, name};
    node.attributes["data_format"] = call.node["data_format"];
    node.attributes["epsilon"] = call.node["epsilon"];
    node.attributes["alpha"] = call.node["leakyrelu_alpha"];
    node.attributes["is_training"].integers = {0};
    x = call.translation.apply(node, inputs)[0];
  }
  return x;
}

constexpr Operator kOperators[] = {
    {"AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2", pool},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul", matMul},
    {"Conv2D Conv3D", convolution},
    {"Conv2DBackpropInput Conv3DBackpropInputV2", transposedConvolution},
    {"Cross", cross},
    {"DepthToSpace SpaceToDepth", moveBlocks},
    {"DepthwiseConv2dNative", depthwise},
    {"Einsum", einsum},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batchNorm, false, "y batch_mean batch_variance"},
    {"FusedDepthwiseConv2dNative _FusedDepthwiseConv2dNative", fused<depthwise>},
    {"LRN", localResponse},
    {"_FusedConv2D", fused<convolution>},
    {"_FusedMatMul", fused<matMul>},
};

}  // namespace

Operators layerOperators() { return kOperators; }

Term convolve(const NodeDef& node, const Term& x, const Term& filter) {
  const Layout layout(node);
  const Term input = layout.toChannelsFirst(x);
  return layout.fromChannelsFirst(op("Conv", {input, layout.filter(filter)},
                                     {{"strides", layout.spatial("strides")},
                                      {"dilations", layout.spatial("dilations")},
                                      layout.padding(),
                                      (input.size(1) / filter.size(-2)).asAttribute("group")}));
}

}  // namespace reflexarc::tensorflow
