#include "models/torch/aten/layers.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {

Term linear(Term x, Term weight, Term bias) {
  const Term product = x.op("MatMul", weight.op("Transpose"));
  return bias ? product + bias : product;
}

namespace {

/// `addmm` and its kin: beta self + alpha (a @ b).
Value addProduct(const Call& call) {
  const auto scaled = [&](Term x, size_t at) {
    return !call.has(at) || (call[at].isKnownNumber() && call[at].real == 1) ? x : x * call.tensorLike(at, x);
  };
  const Term product = scaled(call.tensor(1).op("MatMul", call.tensor(2)), 4);
  return call[3].isKnownNumber() && call[3].real == 0 ? product : product + scaled(call.tensor(0), 3);
}

/// What `bilinear` decomposes to.
Value trilinear(const Call& call) {
  const auto expanded = [&](size_t at) { return call.tensor(at).op("Unsqueeze", call.integers(at + 3)); };
  return (expanded(0) * expanded(1) * expanded(2)).reduce("ReduceSum", call.integers(6), false);
}

Value einsum(const Call& call) {
  return call.draft.op("Einsum", call.tensors(1), {{"equation", call.text(0, "")}})[0];
}

Value cross(const Call& call) {
  const Term a = call.tensor(0);
  const Term b = call.tensor(1);
  // Without an axis, the older form takes the first of size 3.
  const bool searches = call.name == "cross" && !call.has(2);
  const Term axis = searches ? equal(a.shape(), 3).cast(Dtype::Int64).op("ArgMax", {}, {{"keepdims", 0}})
                             : call.integer(2, -1);
  const Term next = integers({1, 2, 0});
  const Term last = integers({2, 0, 1});
  return a.take(axis, next) * b.take(axis, last) - a.take(axis, last) * b.take(axis, next);
}

constexpr AtenOperator kOperators[] = {
    {"linear", "input weight bias",
     [](const Call& call) -> Value {
       return linear(call.tensor(0), call.tensor(1), call.optionalTensor(2));
     }},
    {"matmul mm bmm mv dot vdot", "self other",
     [](const Call& call) -> Value { return call.tensor(0).op("MatMul", call.tensor(1)); }},
    {"addmm addmv baddbmm", "self mat1 mat2 beta alpha", addProduct},
    {"_trilinear", "i1 i2 i3 expand1 expand2 expand3 sumdim unroll_dim", trilinear},
    {"einsum", "equation tensors path", einsum},
    {"cross linalg_cross", "self other dim", cross},
};

}  // namespace

AtenOperators productOperators() { return kOperators; }

}  // namespace reflexarc::torch
