#include <cmath>

#include "graph/ops.h"
#include "graph/stages.h"
#include "nn/layer.h"

namespace reflexarc::nn {
namespace {

/// One of Keras's projections, whose kernel keeps an axis for the heads.
class EinsumDense final : public Layer {
 public:
  EinsumDense(Context& context, const Dynamic& args, const Shape& in, const Shape& out, bool hasBias)
      : Layer(context, "EinsumDense", args, ""), in_(elementCount(in)) {
    addWeight("kernel", joinDims(in, out), Initializer::forFanIn(in_));
    if (hasBias) addWeight("bias", out, {});
  }

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Value bias = read("bias");
    return {ops::linear(input.leaf(), ops::transpose(ops::reshape(read("kernel"), {in_, -1})),
                        bias ? ops::flatten(bias) : bias)};
  }

  int64_t in_;
};

/// [B, T, heads * D] to [B, heads, T, D].
Value splitHeads(const Value& x, int64_t heads) {
  return composite("splitHeads", {x}, [heads](const Values& in) {
    const Shape& shape = in[0].shape();
    // A reshape takes one unknown size, and both the batch and the tokens may be unknown.
    if (!isKnown(shape)) return ops::stack(ops::chunk(in[0], heads, -1), -3);
    const Shape split = joinDims(subDims(shape, 0, shape.size() - 1), {heads, shape.back() / heads});
    return ops::transpose(ops::reshape(in[0], split), -3, -2);
  });
}

class MultiheadAttention final : public Layer {
 public:
  MultiheadAttention(Context& context, const char* kind, const Dynamic& args)
      : Layer(context, kind, args, "embedDim numHeads kdim vdim keyDim valueDim bias causal"),
        heads_(sizeArgument(args, "numHeads")),
        isCausal_(args["causal"].boolOr(false)) {
    const int64_t embed = sizeArgument(args, "embedDim");
    const Dims inputs{embed, sizeArgument(args, "kdim", embed), sizeArgument(args, "vdim", embed)};
    const bool hasBias = args["bias"].boolOr(true);
    if (!isKeras_ && !(args["keyDim"].isNull() && args["valueDim"].isNull())) {
      fail(ErrorCode::Structure, "keyDim and valueDim need layout \"keras\"");
    }
    if (args["keyDim"].isNull() && embed % heads_ != 0) {
      fail(ErrorCode::Shape, "{} heads do not divide an embedDim of {}", heads_, embed);
    }
    keySize_ = sizeArgument(args, "keyDim", embed / heads_);
    Dynamic shared = Dynamic::map({{"layout", args["layout"]}, {"dtype", args["dtype"]}});
    if (isKeras_) {
      const int64_t valueSize = sizeArgument(args, "valueDim", keySize_);
      for (size_t i = 0; i < 3; ++i) {
        addProjection(kKerasNames[i], own(new EinsumDense(context, shared, {inputs[i]},
                                                          {heads_, i < 2 ? keySize_ : valueSize}, hasBias)));
      }
      addProjection("output_dense",
                    own(new EinsumDense(context, shared, {heads_, valueSize}, {embed}, hasBias)));
    } else {
      if (inputs == Dims(3, embed)) {
        addWeight("in_proj_weight", {3 * embed, embed}, Initializer::glorot({3 * embed, embed}));
      } else {
        for (size_t i = 0; i < 3; ++i) {
          addWeight(kTorchNames[i], {embed, inputs[i]}, Initializer::glorot({embed, inputs[i]}));
        }
      }
      if (hasBias) addWeight("in_proj_bias", {3 * embed}, {});
      shared.set("inFeatures", embed);
      shared.set("outFeatures", embed);
      shared.set("bias", hasBias);
      addProjection("out_proj", makeNetwork(context, "Linear", shared));
    }
    setDefaultInput({kUnknown, embed});
  }

 private:
  static constexpr const char* kKerasNames[] = {"query_dense", "key_dense", "value_dense"};
  static constexpr const char* kTorchNames[] = {"q_proj_weight", "k_proj_weight", "v_proj_weight"};

  void addProjection(const char* name, const NetworkPtr& projection) {
    addModule(name, projection);
    projections_.push_back(projection);
  }

  Value projected(const Value& x, size_t which) const {
    if (x.rank() < 2) fail(ErrorCode::Shape, "expected [batch, tokens, features], got {}", x.shape());
    if (isKeras_) return projections_[which]->forward(x).output.leaf();
    const auto third = [which](const Value& all) { return all ? ops::chunk(all, 3, 0)[which] : all; };
    const Value joined = read("in_proj_weight");
    return ops::linear(x, joined ? third(joined) : read(kTorchNames[which]), third(read("in_proj_bias")));
  }

  Value masked(const Value& scores, Value mask) const {
    if (mask.rank() == 3) mask = ops::unsqueeze(mask, 1);
    if (mask.dtype() != Dtype::Bool) return scores + mask;
    // True hides a key in PyTorch, and shows it in Keras.
    return ops::where(isKeras_ ? ops::logicalNot(mask) : mask, -INFINITY, scores);
  }

  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const bool isList =
        input.structure.kind() == Structure::Kind::List && input.childCount() == input.leaves.size();
    if (!input.isLeaf() && (!isList || input.childCount() < 1 || input.childCount() > 4)) {
      fail(ErrorCode::Structure, "expected x or [query, key, value?, mask?], got {}", input.structure.text());
    }
    const Values& given = input.leaves;
    Values parts;
    for (size_t i = 0; i < 3; ++i) {
      parts.push_back(splitHeads(projected(asFloat(given[std::min(i, given.size() - 1)]), i), heads_));
    }
    Value scores =
        ops::matmul(parts[0], ops::transpose(parts[1])) * (1 / std::sqrt(static_cast<double>(keySize_)));
    if (given.size() > 3) scores = masked(scores, given[3]);
    if (isCausal_) {
      scores = ops::where(ops::gt(ops::triangle(ops::fullLike(scores, 1), true, 1), 0.0), -INFINITY, scores);
    }
    const Value mixed = ops::matmul(ops::softmax(scores), parts[2]);
    return projections_.back()->forward(ops::flatten(ops::transpose(mixed, -3, -2), -2));
  }

  int64_t heads_;
  int64_t keySize_;
  bool isCausal_;
  /// The last one is the output's.
  std::vector<NetworkPtr> projections_;
};

}  // namespace

NetworkPtr makeAttention(Context& context, const char* kind, const Dynamic& args) {
  return own(new MultiheadAttention(context, kind, args));
}

}  // namespace reflexarc::nn
