#include "models/keras/layers/parts.h"

#include <algorithm>

#include "io/scanning.h"

namespace reflexarc::keras {
namespace {

void addNumbers(const Json& literal, const Shape& shape, size_t axis, Vector<double>& numbers) {
  if (axis == shape.size()) {
    numbers.push_back(literal.is(Json::Kind::Bool) ? static_cast<double>(literal.asBool())
                                                   : literal.asNumber());
    return;
  }
  if (std::ssize(literal.asList()) != shape[axis])
    fail(ErrorCode::Format, "a constant's rows differ in length");
  for (const Json& item : literal.asList()) addNumbers(item, shape, axis + 1, numbers);
}

int64_t letterCount(std::string_view term) {
  return std::count_if(term.begin(), term.end(), [](char letter) { return letter != '.' && letter != ' '; });
}

}  // namespace

Ref plusBias(ModelBuilder& b, Ref x, Ref bias) { return bias ? b.op("Add", {x, bias}) : x; }

Ref alongAxes(ModelBuilder& b, Ref parameter, const Dims& axes, int64_t rank) {
  if (!parameter || axes.empty()) return parameter;
  Dims missing;
  for (int64_t axis = axes[0]; axis < rank; ++axis) {
    if (!containsDim(axes, axis)) missing.push_back(axis - rank);
  }
  return missing.empty() ? parameter : unsqueeze(b, parameter, missing);
}

Ref widenMask(ModelBuilder& b, const Value& mask, int64_t rank) {
  return mask.rank >= rank ? mask.ref : unsqueeze(b, mask.ref, dimRange(mask.rank, rank));
}

Ref reduce(ModelBuilder& b, const char* type, Ref x, const Dims& axes, bool keepsAxes) {
  return b.op(type, {x, b.integers(axes)}, {{"keepdims", keepsAxes}, {"noop_with_empty_axes", 1}});
}

Ref anyAlong(ModelBuilder& b, Ref x, const Dims& axes, bool keepsAxes) {
  return cast(b, reduce(b, "ReduceMax", cast(b, x, Dtype::Float32), axes, keepsAxes), Dtype::Bool);
}

Ref unitLength(ModelBuilder& b, const Value& x, const Dims& axes, double leastSquare) {
  const Ref squares = reduce(b, "ReduceSumSquare", x.ref, axes, true);
  return b.op("Div", {x.ref, b.op("Sqrt", {b.op("Max", {squares, b.scalar(leastSquare, x.dtype)})})});
}

Ref moveAxis(ModelBuilder& b, const Value& x, int64_t from, int64_t to) {
  if (x.axis(from) == x.axis(to)) return x.ref;
  return permute(b, x.ref, insertDim(eraseDim(dimRange(0, x.rank), x.axis(from)), x.axis(to), x.axis(from)));
}

Ref swapAxes(ModelBuilder& b, const Value& x, int64_t first, int64_t second) {
  Dims order = dimRange(0, x.rank);
  std::swap(order[x.axis(first)], order[x.axis(second)]);
  return permute(b, x.ref, order);
}

Ref flip(ModelBuilder& b, Ref x, int64_t axis) { return slice(b, x, axis, -1, INT64_MIN, -1); }

Ref sizesOf(ModelBuilder& b, Ref x, int64_t begin, int64_t end) {
  return b.op("Shape", {x}, {{"start", begin}, {"end", end}});
}

Ref reshapeTo(ModelBuilder& b, Ref x, const Refs& parts) {
  return b.op("Reshape", {x, b.op("Concat", parts, {{"axis", 0}})}, {{"allowzero", 1}});
}

Ref repeatItems(ModelBuilder& b, const Value& x, int64_t axis, int64_t count) {
  if (count == 1) return x.ref;
  Dims counts(static_cast<size_t>(x.rank + 1), 1);
  counts[axis + 1] = count;
  const Ref repeated = b.op("Expand", {unsqueeze(b, x.ref, {axis + 1}), b.integers(counts)});
  const Ref size = b.op("Mul", {sizesOf(b, x.ref, axis, axis + 1), b.integer(count)});
  return reshapeTo(b, repeated, {sizesOf(b, x.ref, 0, axis), size, sizesOf(b, x.ref, axis + 1)});
}

Json arrayData(const Json& literal) {
  if (!literal.is(Json::Kind::Map)) return literal;
  return literal.find("value") != nullptr ? literal["value"] : literal["config"]["value"];
}

Tensor tensorOf(const Json& literal, Dtype dtype) {
  const Json data = arrayData(literal);
  Shape shape;
  for (Json level = data; level.is(Json::Kind::List); level = level.at(0))
    shape.push_back(std::ssize(level.asList()));
  checkRank(shape);
  Vector<double> numbers;
  addNumbers(data, shape, 0, numbers);
  return Tensor::fromReals(dtype, shape, numbers);
}

int64_t einsumRank(const std::string& equation, const Dims& ranks) {
  if (equation.find("->") == std::string::npos) fail(ErrorCode::Unsupported, "einsum without \"->\"");
  std::string_view terms = textBefore(equation, "->");
  int64_t elided = 0;
  for (const int64_t rank : ranks) {
    elided = std::max(elided, rank - letterCount(textBefore(terms, ",")));
    terms = textAfter(terms, ",");
  }
  const std::string_view result = textAfter(equation, "->");
  return letterCount(result) + (result.find('.') != std::string_view::npos ? elided : 0);
}

}  // namespace reflexarc::keras
