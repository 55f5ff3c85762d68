#include <cmath>

#include "models/torch/aten/layers.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

Term scoresOf(Term query, Term key, Term scale) {
  const Term factor = scale ? scale : 1 / query.size(-1).castLike(query).op("Sqrt");
  return query.op("MatMul", key.swap(-2, -1)) * factor;
}

Term biasOf(Term allowed, Term scores) { return where(allowed, scores.like(0), -INFINITY); }

/// A row in which everything is masked attends to nothing.
Term maskedSoftmax(Term scores, Term bias) {
  const Term isClosed = equal(bias.reduce("ReduceMax", -1, true), -INFINITY);
  return (scores + where(isClosed, 0, bias)).op("Softmax") * negate(isClosed).castLike(scores);
}

Value scaledDotProduct(const Call& call) {
  const Term query = call.tensor(0);
  const bool sharesHeads = call.flag(7);
  const auto shared = [&](Term x) {
    return sharesHeads ? x.take(-3, range(0, query.size(-3)) / (query.size(-3) / x.size(-3))) : x;
  };
  Term scores = scoresOf(query, shared(call.tensor(1)), call.has(6) ? call.tensorLike(6, query) : Term());
  if (call.flag(5)) {
    const Term newest = range(0, scores.size(-2)).unsqueeze(1);
    scores = scores + biasOf(range(0, scores.size(-1)).op("LessOrEqual", newest), scores);
  }
  Term weights = scores.op("Softmax");
  if (call.has(3)) {
    const Term mask = call.tensor(3);
    weights = maskedSoftmax(scores, either(
                                        mask.isOf(Dtype::Bool), [&] { return biasOf(mask, scores); },
                                        [&] { return mask.castLike(scores); }));
  }
  if (!call[4].isKnownNumber() ? call.has(4) : call[4].real != 0) {
    weights = weights.op("Dropout", {call.tensorLike(4, query), scalar(1, Dtype::Bool)});
  }
  return weights.op("MatMul", shared(call.tensor(2)));
}

/// The fused layers' attention, on [batch, length, features]. The call has the count of heads and then the
/// four weights from `first` on. Gives {output, weights}.
Terms fusedAttention(const Call& call, const Terms& sources, size_t first, size_t maskAt, size_t maskTypeAt) {
  const Term size = sources[0].size(-1);
  const Term split = sizesOf({call.integer(first), -1});
  const bool isSelf = sources[0] == sources[1] && sources[0] == sources[2];
  const Term together = linear(sources[0], call.tensor(first + 1), call.tensor(first + 2));
  Terms heads;
  for (size_t at = 0; at < 3; ++at) {
    const auto third = [&](Term whole, int64_t axis) {
      return whole.slice(axis, size * at, size * (at + 1));
    };
    const Term projected =
        isSelf ? third(together, -1)
               : linear(sources[at], third(call.tensor(first + 1), 0), third(call.tensor(first + 2), 0));
    heads.push_back(projected.unmerge(-1, split).swap(1, 2));
  }
  Term scores = scoresOf(heads[0], heads[1], {});
  if (call.has(maskAt)) {
    // Whatever its dtype, this mask hides the places where it is not zero.
    constexpr int64_t kKeyPadding = 1;
    const Term hidden = call.tensor(maskAt).cast(Dtype::Bool);
    const Term aligned = either(
        equal(call.integer(maskTypeAt, 0), kKeyPadding), [&] { return hidden.unsqueeze(1).unsqueeze(1); },
        [&] { return hidden; });
    scores = scores + biasOf(negate(aligned), scores);
  }
  const Term weights = scores.op("Softmax");
  const Term joined = weights.op("MatMul", heads[2]).swap(1, 2).merge(2, 3);
  return {linear(joined, call.tensor(first + 3), call.tensor(first + 4)), weights};
}

Value multiHead(const Call& call) {
  const Terms both = fusedAttention(call, {call.tensor(0), call.tensor(1), call.tensor(2)}, 4, 9, 12);
  return call.tracer.tuple({both[0], call.flag(11, true) ? both[1].reduce("ReduceMean", 1, false) : both[1]});
}

Value encoderLayer(const Call& call) {
  const bool normalizesFirst = call.flag(8);
  const auto residual = [&](Term x, size_t normAt, const std::function<Term(Term)>& layer) {
    const auto normalize = [&](Term y) {
      return layerNorm(y, integer(-1), call.tensor(normAt), call.tensor(normAt + 1), call.knownReal(9, 0));
    };
    return normalizesFirst ? x + layer(normalize(x)) : normalize(x + layer(x));
  };
  const Term attended = residual(call.tensor(0), 10, [&](Term x) {
    return fusedAttention(call, {x, x, x}, 2, 18, 19)[0];
  });
  return residual(attended, 12, [&](Term x) {
    const Term wide = linear(x, call.tensor(14), call.tensor(15)).op(call.flag(7) ? "Gelu" : "Relu");
    return linear(wide, call.tensor(16), call.tensor(17));
  });
}

constexpr AtenOperator kOperators[] = {
    {"scaled_dot_product_attention", "query key value attn_mask dropout_p is_causal scale enable_gqa",
     scaledDotProduct},
    {"_native_multi_head_attention",
     "query key value embed_dim num_head qkv_weight qkv_bias proj_weight proj_bias mask need_weights "
     "average_attn_weights mask_type",
     multiHead},
    {"_transformer_encoder_layer_fwd",
     "src embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first eps "
     "norm_weight_1 "
     "norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 ffn_bias_1 ffn_weight_2 ffn_bias_2 mask mask_type",
     encoderLayer},
};

}  // namespace

AtenOperators attentionOperators() { return kOperators; }

}  // namespace reflexarc::torch
