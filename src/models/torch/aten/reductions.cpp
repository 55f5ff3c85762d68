#include <cmath>

#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// No term for all axes.
Term axesAt(const Call& call, size_t at) { return call.has(at) ? call.integers(at) : Term(); }

/// For (self, dim, keepdim).
Term reduce(const Call& call, const char* type, Term x) {
  return x.reduce(type, axesAt(call, 1), call.flag(2));
}

/// For (self, dim, keepdim, dtype).
Term summand(const Call& call, size_t dtype = 3) {
  return call.has(dtype) ? call.inDtype(call.tensor(0), dtype) : widened(call.tensor(0));
}

Term placeOfExtreme(const Call& call, bool isLargest, bool keepsAxis) {
  const char* type = isLargest ? "ArgMax" : "ArgMin";
  const Term x = call.tensor(0);
  if (call.has(1)) return x.op(type, {}, {{"axis", call.integer(1)}, {"keepdims", keepsAxis}});
  const Term place = x.flat().op(type, {}, {{"keepdims", 0}});
  return keepsAxis ? place.reshape(x.shape() * 0 + 1) : place;
}

/// `max(x)`, `max(x, y)` and `max(x, dim)`, and the same of `min`.
Value extreme(const Call& call) {
  const bool isLargest = call.name == "max";
  if (call.isTensor(1)) return callOperator(call.tracer, isLargest ? "maximum" : "minimum", call[0], call[1]);
  const Term values = reduce(call, isLargest ? "ReduceMax" : "ReduceMin", call.tensor(0));
  if (!call.has(1)) return values;
  return call.tracer.tuple({values, placeOfExtreme(call, isLargest, call.flag(2))});
}

/// (self, unbiased), (self, dim, unbiased, keepdim) or (self, dim, correction=, keepdim=).
Value variance(const Call& call) {
  const bool hasAxes = !call[1].is(Kind::Bool);
  const Term x = call.tensor(0);
  const Term axes = hasAxes ? axesAt(call, 1) : Term();
  const bool keepsAxes = call.flag(3);
  const Term centred = x - x.reduce("ReduceMean", axes, true);
  const Term squares = (centred * centred).reduce("ReduceSum", axes, keepsAxes);
  const Term count = (x.count() / maximum(squares.count(), 1)).castLike(x);
  const Term spread = squares / maximum(count - call.tensorLike(hasAxes ? 2 : 1, x, 1), 0);
  const Term result = call.name.starts_with("std") ? spread.op("Sqrt") : spread;
  if (!call.name.ends_with("mean")) return result;
  return call.tracer.tuple({result, x.reduce("ReduceMean", axes, keepsAxes)});
}

Term normOf(Term x, double order, Term axes, bool keepsAxes) {
  if (order == 2) return x.reduce("ReduceL2", axes, keepsAxes);
  if (order == 1) return x.reduce("ReduceL1", axes, keepsAxes);
  if (order == 0) return x.op("Sign").reduce("ReduceL1", axes, keepsAxes);
  if (std::isinf(order)) return x.op("Abs").reduce(order > 0 ? "ReduceMax" : "ReduceMin", axes, keepsAxes);
  return x.op("Abs")
      .op("Pow", x.like(order))
      .reduce("ReduceSum", axes, keepsAxes)
      .op("Pow", x.like(1 / order));
}

Value norm(const Call& call) {
  const Term x = call.inDtype(call.tensor(0), 4);
  const Term axes = axesAt(call, 2);
  const bool isFrobenius = call[1].is(Kind::Text) && call.text(1, "") == "fro";
  if (call.name == "linalg_norm" && call.has(1) && !isFrobenius) {
    call.tracer.supportOnly(equal(axes ? axes.count() : x.rank(), 1), "the norm of a matrix");
  }
  return normOf(x, isFrobenius ? 2 : call.knownReal(1, 2), axes, call.flag(3));
}

/// Normalises all axes but one.
Value weightNorm(const Call& call) {
  const Term v = call.tensor(0);
  const Term axis = call.integer(2, 0);
  const Term others = concat({range(0, axis), range(axis + 1, v.rank())});
  return v * (call.tensor(1) / normOf(v, 2, others, true));
}

const Terms& largest(const Call& call, Term count, Term axis, bool isDescending) {
  return call.draft.op("TopK", {call.tensor(0), count.flat()}, {{"axis", axis}, {"largest", isDescending}},
                       2);
}

Value topK(const Call& call) {
  const Terms& both = largest(call, call.integer(1), call.integer(2, -1), call.flag(3, true));
  return call.tracer.tuple({both[0], both[1]});
}

Value sort(const Call& call) {
  const Term axis = call.integer(1, -1);
  const Terms& both = largest(call, call.tensor(0).size(axis), axis, call.flag(2));
  return call.name == "argsort" ? both[1] : call.tracer.tuple({both[0], both[1]});
}

Value differences(const Call& call) {
  const Term axis = call.integer(2, -1);
  Term x = call.tensor(0);
  for (int64_t order = call.knownInteger(1, 1); order > 0; --order)
    x = x.slice(axis, 1, kEnd) - x.slice(axis, 0, -1);
  return x;
}

constexpr AtenOperator kOperators[] = {
    {"sum", "self dim keepdim dtype",
     [](const Call& call) -> Value { return reduce(call, "ReduceSum", summand(call)); }},
    {"prod", "self dim keepdim dtype",
     [](const Call& call) -> Value { return reduce(call, "ReduceProd", summand(call)); }},
    {"mean", "self dim keepdim dtype",
     [](const Call& call) -> Value { return reduce(call, "ReduceMean", call.inDtype(call.tensor(0), 3)); }},
    {"amax", "self dim keepdim",
     [](const Call& call) -> Value { return reduce(call, "ReduceMax", call.tensor(0)); }},
    {"amin", "self dim keepdim",
     [](const Call& call) -> Value { return reduce(call, "ReduceMin", call.tensor(0)); }},
    {"any", "self dim keepdim",
     [](const Call& call) -> Value { return reduce(call, "ReduceMax", call.tensor(0).cast(Dtype::Bool)); }},
    {"all", "self dim keepdim",
     [](const Call& call) -> Value { return reduce(call, "ReduceMin", call.tensor(0).cast(Dtype::Bool)); }},
    {"logsumexp", "self dim keepdim",
     [](const Call& call) -> Value { return reduce(call, "ReduceLogSumExp", asFloat(call.tensor(0))); }},
    {"count_nonzero", "self dim",
     [](const Call& call) -> Value {
       return reduce(call, "ReduceSum", widened(call.tensor(0).cast(Dtype::Bool)));
     }},
    {"frobenius_norm", "self dim keepdim",
     [](const Call& call) -> Value { return reduce(call, "ReduceL2", call.tensor(0)); }},
    {"max min", "self dim|other keepdim", extreme},
    {"argmax argmin", "self dim keepdim",
     [](const Call& call) -> Value { return placeOfExtreme(call, call.name == "argmax", call.flag(2)); }},
    {"var std var_mean std_mean", "self dim unbiased|correction keepdim", variance},
    {"norm linalg_norm linalg_vector_norm", "self p|ord dim keepdim dtype", norm},
    {"_weight_norm", "v g dim", weightNorm},
    {"cumsum", "self dim dtype",
     [](const Call& call) -> Value { return summand(call, 2).op("CumSum", call.integer(1)); }},
    {"diff", "self n dim", differences},
    {"topk", "self k dim largest sorted", topK},
    {"sort argsort", "self dim descending", sort},
};

}  // namespace

AtenOperators reductionOperators() { return kOperators; }

}  // namespace reflexarc::torch
