#include "models/torch/aten/call.h"

namespace reflexarc::torch {
namespace {

constexpr std::pair<int64_t, Dtype> kScalarTypes[] = {
    {0, Dtype::Uint8},   {1, Dtype::Int8},    {2, Dtype::Int16},   {3, Dtype::Int32}, {4, Dtype::Int64},
    {5, Dtype::Float16}, {6, Dtype::Float32}, {7, Dtype::Float64}, {11, Dtype::Bool}, {15, Dtype::Bfloat16},
    {27, Dtype::Uint16}, {28, Dtype::Uint32}, {29, Dtype::Uint64},
};
constexpr size_t kDtypeNumbers = 32;

int64_t dataTypeNumber(Dtype dtype) { return static_cast<int64_t>(models::dataTypeOf(dtype)); }

}  // namespace

std::optional<Dtype> dtypeOfScalarType(int64_t number) {
  for (const auto& [scalarType, dtype] : kScalarTypes) {
    if (scalarType == number) return dtype;
  }
  return std::nullopt;
}

Term scalarTypeOf(Term tensor) {
  Dims table(kDtypeNumbers);
  for (const auto& [scalarType, dtype] : kScalarTypes) table[dataTypeNumber(dtype)] = scalarType;
  const Term number = integers(table).take(0, tensor.op("DtypeOf"));
  number->dtypeOf = tensor;
  return number;
}

Term asFloat(Term x) { return x.op("Promote", {}, {{"floats", 1}}); }
Term widened(Term x) { return x.op("Promote", integers({0})); }

Terms Call::tensors(size_t at) const {
  Terms terms;
  for (const Value& item : tracer.itemsOf((*this)[at])) terms.push_back(tracer.termOf(item));
  if (terms.empty()) refuse("an empty list");
  return terms;
}

Term Call::tensorLike(size_t at, Term like, double fallback) const {
  return has(at) ? tensorLike(at, like) : like.like(fallback);
}

Term Call::usedAs(Term tensor, Dtype dtype) const {
  Port* input = tensor->source;
  if (input != nullptr && input->type.dataType == models::DataType::Undefined) {
    input->type.dataType = models::dataTypeOf(dtype);
    if (input->initial) input->initial = input->initial.converted(dtype);
  }
  return tensor.cast(dtype);
}

Term Call::integer(size_t at) const {
  return (*this)[at].is(Kind::Integer) ? tensor(at) : tensor(at).item().cast(Dtype::Int64);
}

Term Call::integers(size_t at, int64_t count, int64_t fallback) const {
  if (!has(at)) return torch::integers(Dims(count, fallback));
  const Term given = integers(at);
  const Tensor* known = given.literal();
  if (known == nullptr) return given.expand(torch::integers({count}));
  if (known->size() > 1) return given;
  return torch::integers(Dims(count, known->size() == 0 ? fallback : known->integer(0)));
}

int64_t Call::knownInteger(size_t at, int64_t fallback) const {
  knownReal(at, 0);
  return has(at) ? (*this)[at].integer : fallback;
}

double Call::knownReal(size_t at, double fallback) const {
  if (!has(at)) return fallback;
  if (!(*this)[at].isKnownNumber()) refuse("{} as argument {}", (*this)[at].describe(), at + 1);
  return (*this)[at].real;
}

std::string_view Call::text(size_t at, const char* fallback) const {
  if (!has(at)) return fallback;
  const Value& value = (*this)[at];
  if (!value.is(Kind::Text) || value.term) refuse("{} as argument {}", value.describe(), at + 1);
  return value.text;
}

Term Call::inDtype(Term x, size_t at) const {
  if (!has(at)) return x;
  const Term number = integer(at);
  if (number->dtypeOf) return x.castLike(number->dtypeOf);
  if (number.literal() == nullptr) {
    Dims table(kDtypeNumbers);
    for (const auto& [scalarType, dtype] : kScalarTypes) {
      table[scalarType] = dataTypeNumber(models::computedDtype(dtype));
    }
    return x.op("Cast", {}, {{"to", torch::integers(table).take(0, number)}});
  }
  const std::optional<Dtype> dtype = dtypeOfScalarType(number.literal()->integer(0));
  if (!dtype || (!isComputed(*dtype) && !isFloat(*dtype))) {
    refuse("dtype {}", dtype ? dtypeName(*dtype) : "complex or quantised");
  }
  return x.cast(models::computedDtype(*dtype));
}

const Terms& Call::promoted(std::initializer_list<size_t> places, bool asFloats) const {
  Terms terms;
  Dims numbers;
  for (const size_t at : places) {
    if (!isTensor(at)) numbers.push_back(std::ssize(terms));
    terms.push_back(tensor(at));
  }
  return draft.op("Promote", terms, {{"floats", asFloats}, {"numbers", torch::integers(numbers)}},
                  terms.size());
}

int64_t Call::spatialRank() const {
  const size_t digit = name.find_first_of("123");
  return digit == std::string_view::npos ? 0 : name[digit] - '0';
}

}  // namespace reflexarc::torch
