#include <cmath>

#include "graph/attention.h"
#include "models/lowering/lowering.h"
#include "models/lowering/operators/einsum.h"

namespace reflexarc::models {
namespace {

Value scaled(const Value& x, double factor) { return factor == 1 ? x : x * factor; }

Value gemm(Call& call) {
  const Value& a = call.ranked(0, 2, 2);
  const Value& b = call.ranked(1, 2, 2);
  Value product = scaled(
      ops::matmul(call.flag("transA") ? ops::transpose(a) : a, call.flag("transB") ? ops::transpose(b) : b),
      call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  if (!call.has(2) || beta == 0) return product;
  Value sum = product + scaled(call[2], beta);
  if (sum.shape() != product.shape()) {
    fail(ErrorCode::Shape, "C is {}, which does not broadcast to {}", call[2].shape(), product.shape());
  }
  return sum;
}

/// [batch, length, heads * size] becomes [batch, heads, length, size]; rank 4 is that already.
Value headsOf(const Call& call, size_t input, const char* headCount) {
  const Value& x = call.ranked(input, 3, 4);
  if (x.rank() == 4) return x;
  const int64_t heads = call.integer(headCount);
  if (heads < 1) fail(ErrorCode::Format, "an input of rank 3 needs {}", headCount);
  return splitHeads(x, heads);
}

Value inRank(const Value& heads, size_t rank) { return rank == 4 ? heads : joinHeads(heads); }

Value attentionOf(Call& call) {
  if (call.wants(3)) fail(ErrorCode::Unsupported, "its output qk_matmul_output is not supported");
  const Value query = headsOf(call, 0, "q_num_heads");
  Value key = headsOf(call, 1, "kv_num_heads");
  Value value = headsOf(call, 2, "kv_num_heads");
  const int64_t newLength = key.dim(2);
  if (call.has(4)) key = ops::concat({call[4], key}, 2);
  if (call.has(5)) value = ops::concat({call[5], value}, 2);
  call.addOutput(key);
  call.addOutput(value);

  const Dtype dtype = query.dtype();
  const int64_t length = key.dim(2);
  AttentionOptions options{.softcap = call.real("softcap", 0)};
  if (call.attribute("scale") != nullptr) options.scale = call.real("scale", 1);
  const auto addBias = [&](const Value& bias) { options.bias = options.bias ? options.bias + bias : bias; };
  if (call.has(3)) {
    const Value& mask = call.ranked(3, 1);
    Dims after(mask.rank(), 0);
    after.back() = length - mask.dim(-1);
    addBias(ops::pad(mask.dtype() == Dtype::Bool ? hidingBias(mask, dtype) : ops::cast(mask, dtype),
                     Dims(mask.rank(), 0), after, ops::PadMode::Constant, -INFINITY));
  }
  const Value validKeys = call.has(6) ? alongAxis(call[6], 0, 4) : Value();
  if (validKeys) addBias(hidingBias(ops::lt(ops::arange(length), validKeys), dtype));
  options.isCausal = call.flag("is_causal") && !validKeys && length == newLength;
  if (call.flag("is_causal") && !options.isCausal) {
    // The queries follow the keys of the cache, be it inside the operator or outside.
    const Value cached = validKeys && !call.has(4)
                             ? validKeys - static_cast<double>(query.dim(2))
                             : ops::scalar(static_cast<double>(length - newLength), Dtype::Int64);
    addBias(causalBias(query.dim(2), length, cached, dtype));
  }
  return inRank(attention(query, key, value, options), call[0].rank());
}

Value rotaryEmbedding(Call& call) {
  const Value x = headsOf(call, 0, "num_heads");
  const int64_t given = call.integer("rotary_embedding_dim");
  const int64_t size = given > 0 ? given : x.dim(3);
  const auto angles = [&](size_t input) {
    const Value table = call.has(3) ? ops::take(call[input], call[3], 0) : call[input];
    return ops::unsqueeze(ops::slice(table, -1, 0, size / 2), 1);
  };
  const Value cos = angles(1);
  const Value sin = angles(2);
  const bool interleaved = call.flag("interleaved");
  const Value real = interleaved ? ops::slice(x, 3, 0, size, 2) : ops::slice(x, 3, 0, size / 2);
  const Value imaginary = interleaved ? ops::slice(x, 3, 1, size, 2) : ops::slice(x, 3, size / 2, size);
  const Value turned =
      ops::stack({real * cos - imaginary * sin, real * sin + imaginary * cos}, interleaved ? 4 : 3);
  return inRank(ops::concat({ops::flatten(turned, 3), ops::slice(x, 3, size, x.dim(3))}, 3), call[0].rank());
}

constexpr Operator kOperators[] = {
    {"Attention", attentionOf, 3, 7,
     "is_causal:i kv_num_heads:i q_num_heads:i qk_matmul_output_mode:i scale:f softcap:f softmax_precision:d",
     4},
    {"Einsum", [](Call& call) { return einsum(call.attribute("equation")->strings[0], call.inputs()); }, 1,
     Operator::kAny, "equation:s!"},
    {"Gemm", gemm, 2, 3, "alpha:f beta:f transA:i transB:i"},
    {"MatMul", [](Call& call) { return ops::matmul(call[0], call[1]); }, 2, 2},
    {"RotaryEmbedding", rotaryEmbedding, 3, 4, "interleaved:i num_heads:i rotary_embedding_dim:i"},
};

}  // namespace

Operators productOperators() { return kOperators; }

}  // namespace reflexarc::models
