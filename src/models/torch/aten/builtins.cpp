// What a program asks about its values, and what does nothing when a model only computes.
#include <cmath>

#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

Value integerOf(Term term) { return Value::of(Kind::Integer, term); }

Value logicalNot(const Call& call) {
  const Value truth = call.tracer.truthOf(call[0]);
  return truth.term ? Value::of(Kind::Bool, negate(truth.term)) : Value::ofBool(truth.integer == 0);
}

Value isIdentical(const Call& call) {
  const Value& a = call.raw(0);
  const Value& b = call.raw(1);
  const Value& other = a.is(Kind::None) ? b : a;
  const bool mayBeNone = other.is(Kind::Maybe) && other.items[1].is(Kind::None);
  Value same;
  if (a.is(Kind::None) || b.is(Kind::None)) {
    same = mayBeNone ? Value::of(Kind::Bool, other.term) : Value::ofBool(other.is(Kind::None));
  } else {
    same = a.isNumber() ? callOperator(call.tracer, "eq", a, b) : Value::ofBool(isSame(call[0], call[1]));
  }
  return call.name == "__is__" ? same : callOperator(call.tracer, "__not__", same);
}

/// The value, which the code has made sure is not None.
Value present(const Call& call) {
  const Value& value = call.raw(0);
  return value.is(Kind::Maybe) && value.items[1].is(Kind::None) ? value.items[0] : value;
}

Value convert(const Call& call, Kind kind) {
  const Value& value = call[0];
  if (value.is(kind)) return value;
  if (value.is(Kind::Text) && kind == Kind::Real) {
    const std::string_view text = call.text(0, "");
    if (!text.ends_with("inf") && text != "nan") refuse("a string");
    return Value::ofReal(text == "nan" ? NAN : text.starts_with('-') ? -INFINITY : INFINITY);
  }
  return Value::of(kind, call.tensor(0).item().cast(dtypeOfKind(kind)));
}

/// `item` gives an int or a float, by the tensor's dtype. A float serves for both, unless the dtype is known.
Value item(const Call& call) {
  const Tensor& stored = call.tensor(0)->stored;
  return convert(call, stored && !isFloat(stored.dtype()) ? Kind::Integer : Kind::Real);
}

Value size(const Call& call) {
  if (call.has(1)) return integerOf(call.tensor(0).size(call.integer(1)));
  return call.tracer.numbers(Kind::Integer, call.tensor(0).shape());
}

/// `len` and `numel`. Code tells by them whether a tensor of its state has been filled yet.
Value extent(const Call& call) {
  const Value& given = call.raw(0);
  const bool mayBeEmpty = given.is(Kind::Maybe) && given.items[1].is(Kind::Tensor);
  const Term x = mayBeEmpty ? call.tracer.termOf(given.items[0]) : call.tensor(0);
  const Term full = call.name == "len" ? x.size(0) : x.count();
  if (!mayBeEmpty) return integerOf(full);
  const Term count = where(given.term, 0, full);
  count->truth = negate(given.term);
  return integerOf(count);
}

Value isFloatingPoint(const Call& call) {
  const Term x = call.tensor(0);
  return Value::of(Kind::Bool, x.isOf(Dtype::Float32).op("Or", x.isOf(Dtype::Float64)));
}

Value toList(const Call& call) {
  constexpr Kind kKinds[] = {Kind::Integer, Kind::Real, Kind::Bool};
  const int64_t type = call.knownInteger(2, 0);
  if (call.knownInteger(1, 1) != 1 || type < 0 || type >= std::ssize(kKinds)) refuse("nested lists");
  return call.tracer.numbers(kKinds[type], call.tensor(0).cast(dtypeOfKind(kKinds[type])).flat());
}

Value raiseException(const Call& call) {
  throw Raised{call.raw(0).is(Kind::Text) ? call.raw(0) : Kind::Text};
}

Value assertTrue(const Call& call) {
  call.tracer.require(call[0], {call[1].is(Kind::Text) ? call[1] : call.tracer.text("an assertion failed")});
  return {};
}

Value nothing(const Call&) { return {}; }

constexpr AtenOperator kOperators[] = {
    {"__not__ not sym_not", "a", logicalNot},
    {"__is__ __isnot__", "a b", isIdentical},
    {"unchecked_unwrap_optional _unwrap_optional", "a", present},
    {"bool Bool is_nonzero", "a", [](const Call& call) { return call.tracer.truthOf(call[0]); }},
    {"int Int IntImplicit sym_int", "a", [](const Call& call) { return convert(call, Kind::Integer); }},
    {"float Float FloatImplicit sym_float", "a", [](const Call& call) { return convert(call, Kind::Real); }},
    {"item ScalarImplicit _local_scalar_dense", "self", item},
    {"NumToTensor", "a", [](const Call& call) -> Value { return call.tensor(0); }},
    {"tolist", "self dim type", toList},
    {"size sym_size shape", "self dim", size},
    {"len numel sym_numel", "self", extent},
    {"dim", "self", [](const Call& call) { return integerOf(call.tensor(0).rank()); }},
    {"dtype", "a", [](const Call& call) { return integerOf(scalarTypeOf(call.tensor(0))); }},
    {"is_floating_point", "self", isFloatingPoint},
    {"device type", "a ...", [](const Call& call) { return call.tracer.text("cpu"); }},
    {"str", "a",
     [](const Call& call) {
       return callOperator(call.tracer, "format", call.tracer.text("{}"), call.raw(0));
     }},
    {"layout get_autocast_dtype", "a", [](const Call&) { return Value::ofInteger(0); }},
    // With gradients on, library code keeps off its paths for nested tensors.
    {"is_grad_enabled requires_grad is_cpu is_contiguous", "a ...",
     [](const Call& call) { return call.isInPlace ? call[0] : Value::ofBool(true); }},
    {"is_cuda is_nested is_sparse is_quantized is_mkldnn is_meta is_mps is_xpu is_complex "
     "is_autocast_enabled "
     "is_autocast_cpu_enabled has_torch_function _nested_tensor_from_mask_left_aligned",
     "a ...", [](const Call&) { return Value::ofBool(false); }},
    {"wait", "future", [](const Call& call) { return call.raw(0); }},
    {"RaiseException", "message class", raiseException},
    {"_assert _assert_async _assert_scalar", "self assert_msg", assertTrue},
    {"print warn set_grad_enabled manual_seed", "a stacklevel ...", nothing},
    {"_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size",
     "a size|min stride|max dtype", nothing},
};

}  // namespace

AtenOperators builtinOperators() { return kOperators; }

}  // namespace reflexarc::torch
