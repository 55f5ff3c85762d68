#include "graph/attention.h"

#include "graph/ops.h"
#include "graph/stages.h"
#include "nn/layer.h"

namespace reflexarc::nn {
namespace {

/// One of Keras's projections, whose kernel keeps an axis for the heads.
class EinsumDense final : public Layer {
 public:
  EinsumDense(Context& context, const LayerOptions& layer, const Shape& in, const Shape& out, bool hasBias)
      : Layer(context, "EinsumDense", layer), in_(elementCount(in)) {
    addWeight("kernel", joinDims(in, out), Initializer::forFanIn(in_));
    if (hasBias) addWeight("bias", out, {});
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Value bias = read("bias");
    return {ops::linear(input.leaf(), ops::transpose(ops::reshape(read("kernel"), {in_, -1})),
                        bias ? ops::flatten(bias) : bias)};
  }

  int64_t in_;
};

/// The arguments of one call. The masks may be empty.
struct Attended {
  explicit Attended(const Nest<Value>& input) {
    static constexpr const char* kNames[] = {"query", "key", "value", "mask", "keyPaddingMask"};
    const bool isMap = input.structure.kind() == Structure::Kind::Map;
    Values given = isMap ? Values() : input.leaves;
    size_t found = given.size();
    for (size_t i = 0; isMap && i < std::size(kNames); ++i) {
      given.push_back(input.has(kNames[i]) ? input.field(kNames[i]).leaf() : Value());
      if (given.back()) ++found;
    }
    const bool isFlat = input.isLeaf() || input.childCount() == found;
    if (!isFlat || found != input.leaves.size() || found == 0 || !given[0] || (!isMap && found > 4)) {
      fail(ErrorCode::Structure,
           "expected x, [query, key, value?, mask?] or { query, key?, value?, mask?, keyPaddingMask? }, got "
           "{}",
           input.structure.text());
    }
    given.resize(std::size(kNames));
    for (size_t i = 0; i < 3; ++i) tokens.push_back(given[i] ? given[i] : tokens.back());
    mask = given[3];
    keyPaddingMask = given[4];
  }

  /// The query, the key and the value.
  Values tokens;
  Value mask;
  Value keyPaddingMask;
};

/// A mask of [L, S], [B, L, S], [B * heads, L, S] or [B, heads, L, S], so that it broadcasts over the scores
/// of `query`, which is [B, heads, L, D].
Value overHeads(const Value& mask, const Value& query) {
  if (mask.rank() != 3 || query.rank() < 4) return mask;
  const auto build = [](const Values& in) {
    const int64_t batch = in[1].dim(-4);
    const int64_t heads = in[1].dim(-3);
    if (in[0].dim(0) != batch * heads) return Values{ops::unsqueeze(in[0], 1)};
    return Values{ops::reshape(in[0], joinDims({batch, heads}, subDims(in[0].shape(), 1)))};
  };
  return deferred({"mask", build, {{0}}}, {mask, query},
                  {{mask.dtype(), {kUnknown, kUnknown, mask.dim(1), mask.dim(2)}}})[0];
}

class MultiheadAttention final : public Layer {
 public:
  MultiheadAttention(Context& context, const LayerOptions& layer, const AttentionLayerOptions& options)
      : Layer(context, "MultiheadAttention", layer), heads_(options.heads), isCausal_(options.isCausal) {
    const int64_t embed = options.embed;
    const Dims inputs{embed, options.keyFeatures, options.valueFeatures};
    const bool hasBias = options.hasBias;
    const LayerOptions shared{
        .isKeras = isKeras_, .dtype = dtype_, .makeWeight = layer.makeWeight, .makeBias = layer.makeBias};
    if (isKeras_) {
      for (size_t i = 0; i < 3; ++i) {
        addProjection(kKerasNames[i],
                      own(new EinsumDense(context, shared, {inputs[i]},
                                          {heads_, i < 2 ? options.keySize : options.valueSize}, hasBias)));
      }
      addProjection("output_dense",
                    own(new EinsumDense(context, shared, {heads_, options.valueSize}, {embed}, hasBias)));
    } else {
      if (inputs == Dims(3, embed)) {
        addWeight("in_proj_weight", {3 * embed, embed}, Initializer::glorot({3 * embed, embed}));
      } else {
        for (size_t i = 0; i < 3; ++i) {
          addWeight(kTorchNames[i], {embed, inputs[i]}, Initializer::glorot({embed, inputs[i]}));
        }
      }
      if (hasBias) addWeight("in_proj_bias", {3 * embed}, {});
      addProjection("out_proj", makeLinear(context, shared, embed, embed, hasBias));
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

  /// In Keras, 0 hides a key. In PyTorch, true does, and other numbers are added to the scores.
  Value biasOf(const Value& mask) const {
    if (isKeras_) return hidingBias(ops::ne(mask, 0.0), dtype_);
    const bool isFlags = mask.dtype() == Dtype::Bool || mask.dtype() == Dtype::Uint8;
    return isFlags ? hidingBias(ops::eq(mask, 0.0), dtype_) : mask;
  }

  AttentionOptions optionsFor(const Attended& given, const Values& heads) const {
    Value bias = given.mask ? biasOf(overHeads(given.mask, heads[0])) : Value();
    if (given.keyPaddingMask) {
      if (given.keyPaddingMask.rank() + 2 != heads[1].rank()) {
        fail(ErrorCode::Shape, "keyPaddingMask: expected [batch, keys], got {}",
             given.keyPaddingMask.shape());
      }
      const Value padding = biasOf(ops::unsqueeze(ops::unsqueeze(given.keyPaddingMask, -2), -2));
      bias = bias ? bias + padding : padding;
    }
    if (!isKeras_ || !bias) return {.bias = bias, .isCausal = isCausal_};
    // Keras gives hidden keys a finite score, so a query that sees none attends to all of them alike.
    return {.bias = composite("mask", {bias, heads[0], heads[1]}, [isCausal = isCausal_](const Values& in) {
              const Value all =
                  isCausal ? in[0] + causalBias(in[1].dim(-2), in[2].dim(-2), {}, in[0].dtype()) : in[0];
              return ops::maximum(all, -1e30);
            })};
  }

  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Attended given(input);
    Values heads;
    for (const Value& x : given.tokens)
      heads.push_back(splitHeads(projected(asFloat(x), heads.size()), heads_));
    return projections_.back()->forward(
        joinHeads(attention(heads[0], heads[1], heads[2], optionsFor(given, heads))));
  }

  int64_t heads_;
  bool isCausal_;
  /// The last one is the output's.
  Vector<NetworkPtr> projections_;
};

}  // namespace

NetworkPtr makeAttention(Context& context, const LayerOptions& layer, const AttentionLayerOptions& options) {
  return own(new MultiheadAttention(context, layer, options));
}

}  // namespace reflexarc::nn
