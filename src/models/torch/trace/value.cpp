#include "models/torch/trace/value.h"

#include <algorithm>
#include <bit>

#include "core/convert.h"

namespace reflexarc::torch {

Value Value::ofBool(bool value) {
  Value result = ofInteger(value ? 1 : 0);
  result.kind = Kind::Bool;
  return result;
}

Value Value::ofInteger(int64_t value) {
  Value result(Kind::Integer);
  result.integer = value;
  result.real = static_cast<double>(value);
  return result;
}

Value Value::ofReal(double value) {
  Value result(Kind::Real);
  result.integer = saturatingInteger(value);
  result.real = value;
  return result;
}

Value Value::of(Kind kind, Term term) {
  Value result(kind);
  const Tensor* known = result.isNumber() ? term.literal() : nullptr;
  if (known == nullptr || known->size() != 1) {
    result.term = term;
  } else {
    result.integer = known->integer(0);
    result.real = known->real(0);
  }
  return result;
}

const char* Value::describe() const {
  switch (kind) {
    case Kind::None:
      return "None";
    case Kind::Bool:
      return term ? "a bool that varies" : "a bool";
    case Kind::Integer:
      return term ? "an int that varies" : "an int";
    case Kind::Real:
      return term ? "a float that varies" : "a float";
    case Kind::Text:
      return term ? "a string that varies" : "a string";
    case Kind::Tuple:
      return "a tuple";
    case Kind::Tensor:
      return "a tensor";
    case Kind::Complex:
      return "a complex tensor";
    case Kind::List:
      return "a list";
    case Kind::Dict:
      return "a dict";
    case Kind::Vector:
    case Kind::Sequence:
      return "a list whose length varies";
    case Kind::Maybe:
      return "an optional value";
    default:
      return "an object";
  }
}

Dtype dtypeOfKind(Kind kind) {
  return kind == Kind::Bool ? Dtype::Bool : kind == Kind::Real ? Dtype::Float64 : Dtype::Int64;
}

bool isSame(const Value& a, const Value& b) {
  if (a.kind != b.kind || a.cell != b.cell) return false;
  if (a.cell != nullptr) return true;
  const bool sharesItems = a.items.data() == b.items.data() && a.items.size() == b.items.size();
  return a.integer == b.integer && std::bit_cast<uint64_t>(a.real) == std::bit_cast<uint64_t>(b.real) &&
         a.term == b.term && a.text == b.text && a.instance == b.instance && a.view == b.view &&
         (sharesItems || std::equal(a.items.begin(), a.items.end(), b.items.begin(), b.items.end(), isSame));
}

}  // namespace reflexarc::torch
