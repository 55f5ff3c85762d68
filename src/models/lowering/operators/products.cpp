#include <cmath>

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
Value splitHeads(const Call& call, size_t input, const char* headCount) {
  const Value& x = call.ranked(input, 3, 4);
  if (x.rank() == 4) return x;
  const int64_t heads = call.integer(headCount);
  if (heads < 1) fail(ErrorCode::Format, "an input of rank 3 needs {}", headCount);
  return ops::transpose(reshapeExactly(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 1, 2);
}

Value joinHeads(const Value& x, size_t rank) {
  return rank == 4 ? x : ops::flatten(ops::transpose(x, 1, 2), 2);
}

/// Gives each query head its key or value head.
Value shareHeads(const Value& x, int64_t heads) {
  if (x.dim(1) == heads) return x;
  if (x.dim(1) == 0 || heads % x.dim(1) != 0)
    fail(ErrorCode::Shape, "{} heads cannot share {}", heads, x.dim(1));
  return ops::flatten(ops::broadcastTo(ops::unsqueeze(x, 2), insertDim(x.shape(), 2, heads / x.dim(1))), 1,
                      2);
}

Value biasOf(const Value& allowed, Dtype dtype) {
  return ops::where(allowed, ops::scalar(0, dtype), -INFINITY);
}

Value attention(Call& call) {
  if (call.wants(3)) fail(ErrorCode::Unsupported, "its output qk_matmul_output is not supported");
  const Value query = splitHeads(call, 0, "q_num_heads");
  Value key = splitHeads(call, 1, "kv_num_heads");
  Value value = splitHeads(call, 2, "kv_num_heads");
  const int64_t newLength = key.dim(2);
  if (call.has(4)) key = ops::concat({call[4], key}, 2);
  if (call.has(5)) value = ops::concat({call[5], value}, 2);
  call.addOutput(key);
  call.addOutput(value);

  const Dtype dtype = query.dtype();
  const int64_t length = key.dim(2);
  Value scores = ops::matmul(query, ops::transpose(shareHeads(key, query.dim(1)))) *
                 call.real("scale", 1 / std::sqrt(static_cast<double>(query.dim(3))));
  const double cap = call.real("softcap", 0);
  if (cap != 0) scores = ops::tanh(scores / cap) * cap;
  if (call.has(3)) {
    const Value& mask = call.ranked(3, 1);
    Dims after(mask.rank(), 0);
    after.back() = length - mask.dim(-1);
    scores = scores + ops::pad(mask.dtype() == Dtype::Bool ? biasOf(mask, dtype) : ops::cast(mask, dtype),
                               Dims(mask.rank(), 0), after, ops::PadMode::Constant, -INFINITY);
  }
  if (call.flag("is_causal")) {
    const Value newest = alongAxis(ops::arange(query.dim(2)), 2, 4) + static_cast<double>(length - newLength);
    scores = scores + biasOf(ops::le(ops::arange(length), newest), dtype);
  }
  if (call.has(6)) scores = scores + biasOf(ops::lt(ops::arange(length), alongAxis(call[6], 0, 4)), dtype);
  return joinHeads(ops::matmul(ops::softmax(scores), shareHeads(value, query.dim(1))), call[0].rank());
}

Value rotaryEmbedding(Call& call) {
  const Value x = splitHeads(call, 0, "num_heads");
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
  return joinHeads(ops::concat({ops::flatten(turned, 3), ops::slice(x, 3, size, x.dim(3))}, 3),
                   call[0].rank());
}

constexpr Operator kOperators[] = {
    {"Attention", attention, 3, 7,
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
