// Operators that make a tensor, or copy one.
#include <algorithm>
#include <numbers>

#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// A number as PyTorch makes a tensor of it: floats are float32.
Term defaultTyped(const Call& call, size_t at) {
  return call[at].is(Kind::Real) ? call.tensor(at).cast(Dtype::Float32) : call.tensor(at);
}

Term filled(Term value, Term shape) {
  // Code marks state that is still unset with an empty tensor, so that must be seen to be one.
  const Tensor* sizes = shape.literal();
  if (value.literal() == nullptr || sizes == nullptr || sizes->integers() != Dims{0})
    return value.expand(shape);
  return Draft::current().constant(Tensor::zeros(value.literal()->dtype(), {0}));
}

double fillOf(const Call& call) { return call.name.find("ones") != std::string_view::npos ? 1 : 0; }

/// The outermost block that sees all the numbers of a list; null unless one of them follows from data.
Block* homeOfSizes(const Call& call) {
  const Value& sizes = call[0].is(Kind::List) ? call.tracer.contentOf(call[0]) : call[0];
  const auto isAny = [&](const auto& holds) {
    return std::any_of(sizes.items.begin(), sizes.items.end(),
                       [&](const Value& size) { return size.term && holds(size.term); });
  };
  if (!isAny([](Term size) { return size->dependsOnData; })) return nullptr;
  Block* home = &call.draft.block();
  while (home->outer != nullptr && !isAny([&](Term size) { return size->block == home; })) home = home->outer;
  return home;
}

Value constantTensor(const Call& call) {
  const Term value = call.inDtype(scalar(fillOf(call), Dtype::Float32), 1);
  Block* home = value.literal() != nullptr ? homeOfSizes(call) : nullptr;
  if (home == nullptr || home == &call.draft.block()) return filled(value, call.integers(0));
  // Inside a branch, a size that follows from data would cost a plan for each outcome of that branch.
  const Draft::Visit visit(call.draft, *home);
  return filled(value, maximum(call.integers(0), 0));
}

Value full(const Call& call) {
  return filled(call.has(2) ? call.inDtype(call.tensor(1), 2) : defaultTyped(call, 1), call.integers(0));
}

/// The `_like` and `new_` forms: (self, [size], [value], dtype).
Value filledLike(const Call& call) {
  const Term x = call.tensor(0);
  const bool hasSize = call.name.starts_with("new");
  size_t next = hasSize ? 2 : 1;
  const bool hasValue = call.name.find("full") != std::string_view::npos;
  const Term value = hasValue ? call.tensor(next++) : scalar(fillOf(call), Dtype::Float32);
  return (call.has(next) ? call.inDtype(value, next) : value.castLike(x))
      .expand(hasSize ? call.integers(1) : x.shape());
}

Value fill(const Call& call) {
  const Term x = call.tensor(0);
  return call.tensorLike(1, x, 0).expand(x.shape());
}

Value copy(const Call& call) {
  const Term x = call.tensor(0);
  // The source may have more axes than the target, if they are of size 1.
  return call.tensorLike(1, x).expand(x.shape()).reshape(x.shape());
}

Term nested(Tracer& tracer, const Value& value, Kind& kind) {
  const Tracer::Descent descent(tracer);
  if (!value.isListOrTuple()) {
    kind = value.kind;
    return tracer.termOf(value);
  }
  const Value& content = tracer.contentOf(value);
  if (content.is(Kind::Tuple) && !content.items.empty() && content.items[0].isListOrTuple()) {
    Terms rows;
    for (const Value& row : content.items) rows.push_back(nested(tracer, row, kind));
    return stack(rows, 0);
  }
  kind = content.is(Kind::Vector) ? content.element
         : content.items.empty()  ? Kind::Real
                                  : content.items[0].kind;
  return tracer.vectorOf(value, kind);
}

Value fromData(const Call& call) {
  Kind kind = Kind::Real;
  const Term x = nested(call.tracer, call[0], kind);
  if (call.has(1)) return call.inDtype(x, 1);
  return kind == Kind::Real || call.name == "scalar_tensor" ? x.cast(Dtype::Float32) : x;
}

Value arange(const Call& call) {
  const bool hasStart = call.has(1);
  const Values bounds = {hasStart ? call[0] : Value::ofInteger(0), call[hasStart ? 1 : 0],
                         call.has(2) ? call[2] : Value::ofInteger(1)};
  bool isReal = false;
  for (const Value& bound : bounds) isReal |= bound.is(Kind::Real);
  Terms terms;
  for (const Value& bound : bounds) {
    terms.push_back(call.tracer.termOf(bound).item().cast(isReal ? Dtype::Float64 : Dtype::Int64));
  }
  const Term steps = call.draft.op("Range", terms)[0];
  return isReal && !call.has(3) ? steps.cast(Dtype::Float32) : call.inDtype(steps, 3);
}

Value linspace(const Call& call) {
  const Term count = call.integer(2);
  const Term start = call.tensor(0).cast(Dtype::Float64);
  const Term step = (call.tensorLike(1, start) - start) / maximum(count - 1, 1).castLike(start);
  const Term points = start + range(0, count).castLike(start) * step;
  return call.has(3) ? call.inDtype(points, 3) : points.cast(Dtype::Float32);
}

Value eye(const Call& call) {
  const Term rows = range(0, call.integer(0)).unsqueeze(1);
  return call.inDtype(equal(rows, range(0, call.integer(call.has(1) ? 1 : 0))).cast(Dtype::Float32), 2);
}

Value cosineWindow(const Call& call) {
  const Term length = call.integer(0);
  const Term period = maximum(call.flag(1, true) ? length : length - 1, 1).cast(Dtype::Float32);
  const Term wave = (range(0, length).castLike(period) * (2 * std::numbers::pi) / period).op("Cos");
  const double mean = call.name == "hann_window" ? 0.5 : 0.54;
  return call.inDtype(where(equal(length, 1), 1, mean - wave * (1 - mean)), 2);
}

Term drawLike(Term x, bool isNormal) { return x.op(isNormal ? "RandomNormalLike" : "RandomUniformLike"); }

Value draw(const Call& call) {
  const Term like = call.isTensor(0) ? call.tensor(0) : scalar(0, Dtype::Float32).expand(call.integers(0));
  return drawLike(call.inDtype(like, 1), call.name.starts_with("randn"));
}

/// `normal(mean, std)`, and `normal_(self, mean, std)`, whose first argument gives only the shape.
Value normal(const Call& call) {
  if (call.isInPlace || call.name == "normal_functional") {
    const Term x = call.tensor(0);
    return drawLike(x, true) * call.tensorLike(2, x, 1) + call.tensorLike(1, x, 0);
  }
  const Terms& both = call.promoted({0, 1}, true);
  const Term mean = both[0].expand(call.has(2) ? call.integers(2) : both[1].shape());
  return drawLike(mean, true) * both[1] + mean;
}

Value uniform(const Call& call) {
  const Term x = call.tensor(0);
  const Term low = call.tensorLike(1, x, 0);
  return drawLike(x, false) * (call.tensorLike(2, x, 1) - low) + low;
}

Value exponential(const Call& call) {
  const Term x = call.tensor(0);
  return drawLike(x, false).op("Neg").op("Log1p").op("Neg") / call.tensorLike(1, x, 1);
}

/// (high, size) or (low, high, size).
Value drawIntegers(const Call& call) {
  const size_t high = call.has(2) ? 1 : 0;
  const Term low = high == 1 ? call.integer(0) : integer(0);
  const Term shares = drawLike(scalar(0, Dtype::Float64).expand(call.integers(high + 1)), false);
  return call.inDtype((shares * (call.integer(high) - low).castLike(shares)).castLike(low) + low, 3);
}

Value bernoulli(const Call& call) {
  const Term x = asFloat(call.tensor(0));
  const Term chance = call.has(1) || call.isInPlace ? call.tensorLike(1, x, 0.5) : x;
  return less(drawLike(x, false), chance).castLike(call.tensor(0));
}

/// The classes whose weights, each divided by an exponential draw, are largest.
Value multinomial(const Call& call) {
  const Term count = call.integer(1);
  Term weights = call.tensor(0);
  const bool replaces = call.flag(2);
  if (replaces) weights = weights.unsqueeze(-2).expand(sizesOf({count, 1}));
  const Term scores =
      weights / (1 - drawLike(weights, false)).op("Log").op("Abs").op("Max", weights.like(1e-30));
  if (replaces) return scores.op("ArgMax", {}, {{"axis", -1}, {"keepdims", 0}});
  return call.draft.op("TopK", {scores, count.flat()}, {}, 2)[1];
}

/// Gives the tensor itself if nothing changes, so the result may share its memory.
Value convert(const Call& call) {
  if (!call.isTensor(0)) refuse("{}", call[0].describe());
  const Term x = call.tensor(0);
  Term y = x;
  // The overloads put a device, a tensor or a dtype first.
  const size_t place = call[2].is(Kind::Integer) ? 2 : 1;
  if (call.isTensor(1)) {
    y = x.castLike(call.tensor(1));
  } else if (call[place].is(Kind::Integer)) {
    y = call.inDtype(x, place);
  }
  const bool copies = call.name == "_to_copy" || call.flag(4) || (call[2].is(Kind::Bool) && call.flag(3));
  if (copies) return y;
  if (y == x) return call[0];
  const Value result = call.tracer.tensor(y);
  call.tracer.mayAlias(result, *call[0].cell);
  return result;
}

constexpr AtenOperator kOperators[] = {
    {"zeros ones empty", "size dtype", constantTensor},
    {"full", "size fill_value dtype", full},
    {"zeros_like ones_like empty_like", "self dtype", filledLike},
    {"full_like", "self fill_value dtype", filledLike},
    {"new_zeros new_ones new_empty", "self size dtype", filledLike},
    {"new_full", "self size fill_value dtype", filledLike},
    {"fill zero", "self value", fill},
    {"copy", "self src non_blocking", copy},
    {"clone lift_fresh_copy", "self", [](const Call& call) -> Value { return call.tensor(0); }},
    {"tensor as_tensor scalar_tensor", "data dtype", fromData},
    {"arange", "start end step dtype", arange},
    {"linspace", "start end steps dtype", linspace},
    {"hann_window hamming_window", "window_length periodic dtype", cosineWindow},
    {"eye", "n m dtype", eye},
    {"rand randn rand_like randn_like", "size dtype", draw},
    {"normal normal_functional", "mean std size", normal},
    {"uniform", "self from to", uniform},
    {"exponential", "self lambd", exponential},
    {"randint", "low high size dtype", drawIntegers},
    {"bernoulli", "self p", bernoulli},
    {"multinomial", "self num_samples replacement", multinomial},
    {"to _to_copy type_as", "self other dtype _ copy memory_format", convert},
};

}  // namespace

AtenOperators creationOperators() { return kOperators; }

}  // namespace reflexarc::torch
