#include "nn/distributions.h"

#include <cmath>
#include <numbers>

#include "graph/ops.h"
#include "graph/stages.h"
#include "nn/nests.h"

namespace reflexarc::nn {
namespace {

constexpr double kHalfLogTwoPi = 0.9189385332046727;
constexpr std::string_view kCategorical = "Categorical";

enum class Family : uint8_t { Normal, SquashedNormal, Categorical, Beta };

/// A distribution taken apart. A categorical has only `first`; `min` and `max` may be empty.
struct Parts {
  explicit Parts(const Distribution& distribution) {
    const std::string& tag = distribution.structure.tag();
    const auto optional = [&](const char* key) {
      return distribution.has(key) ? distribution.field(key).leaf() : Value();
    };
    min = optional("min");
    max = optional("max");
    if (tag.starts_with(kCategorical)) {
      family = Family::Categorical;
      first = distribution.field("logits").leaf();
      if (tag.size() > kCategorical.size()) dtype = parseDtype(tag.substr(kCategorical.size() + 1));
      return;
    }
    if (tag != "Normal" && tag != "SquashedNormal" && tag != "Beta") {
      fail(ErrorCode::Structure, "expected a distribution, got {}", distribution.structure.text());
    }
    family = tag == "Normal" ? Family::Normal : tag == "Beta" ? Family::Beta : Family::SquashedNormal;
    first = distribution.field(family == Family::Beta ? "concentration1" : "loc").leaf();
    second = distribution.field(family == Family::Beta ? "concentration0" : "scale").leaf();
  }

  // Between [0, 1] and the bounds. Rounding must not carry a value past them.
  Value fromUnit(const Value& x) const { return min ? ops::clamp(min + (max - min) * x, min, max) : x; }
  Value toUnit(const Value& x) const { return min ? (x - min) / (max - min) : x; }
  Value squashed(const Value& x) const {
    return min ? ops::clamp((min + max) * 0.5 + (max - min) * 0.5 * ops::tanh(x), min, max) : ops::tanh(x);
  }
  Value fromClass(const Value& index) const { return ops::cast(min ? index + min : index, dtype); }

  Family family = Family::Normal;
  Value first, second, min, max;
  Dtype dtype = Dtype::Int64;
};

/// Parameters get one shape and dtype, so that each has the batch axes that containers expect.
Distribution continuous(const char* tag, const char* firstKey, const char* secondKey, Values parameters) {
  if (!parameters[2] != !parameters[3])
    fail(ErrorCode::Structure, "{}: give both min and max, or neither", tag);
  if (!parameters[2]) parameters.resize(2);
  Value like = parameters[0];
  for (const Value& parameter : parameters) like = like + parameter;
  const Dtype dtype = isFloat(like.dtype()) ? like.dtype() : Dtype::Float32;
  const char* keys[] = {firstKey, secondKey, "min", "max"};
  Vector<std::pair<std::string, Nest<Value>>> entries;
  for (size_t i = 0; i < parameters.size(); ++i) {
    entries.emplace_back(keys[i], ops::broadcastLike(ops::cast(parameters[i], dtype), like));
  }
  return Distribution::map(entries, tag);
}

Value precise(const Value& x) { return ops::cast(x, Dtype::Float64); }

/// The series below are good to 1e-9 from here on.
constexpr int kSeriesStart = 7;

Value logGamma(const Value& x) {
  Value product = x;
  for (int i = 1; i < kSeriesStart; ++i) product = product * (x + i);
  const Value z = x + kSeriesStart;
  const Value w = 1 / (z * z);
  const Value series = (1.0 / 12 - w * (1.0 / 360 - w / 1260)) / z;
  return (z - 0.5) * ops::log(z) - z + kHalfLogTwoPi + series - ops::log(product);
}

Value digamma(const Value& x) {
  const Value z = x + kSeriesStart;
  const Value w = 1 / (z * z);
  Value result = ops::log(z) - 0.5 / z - w * (1.0 / 12 - w * (1.0 / 120 - w / 252));
  for (int i = 0; i < kSeriesStart; ++i) result = result - 1 / (x + i);
  return result;
}

Value logBeta(const Value& a, const Value& b) { return logGamma(a) + logGamma(b) - logGamma(a + b); }

/// `weight * log(x)`, which is zero for a zero weight even at x = 0.
Value weightedLog(const Value& weight, const Value& x) {
  return weight * ops::log(ops::where(ops::logicalAnd(ops::eq(weight, 0.0), ops::eq(x, 0.0)), 1, x));
}

/// The log of a gamma variate, by Marsaglia and Tsang's method on `concentration + 1`. Each try is accepted
/// 95 times in 100 or more, so a fixed number of them stands in for the loop.
Value logGammaSample(const Value& concentration) {
  constexpr int kTries = 6;
  const Value d = concentration + 2.0 / 3;
  const Value c = 1 / ops::sqrt(9 * d);
  const Value key = ops::randomKey();
  Value root = ops::fullLike(d, 1);
  for (int i = 0; i < kTries; ++i) {
    const Value x = ops::normalLike(ops::mixKey(key, 2 * i), d);
    const Value candidate = 1 + c * x;
    const Value bound = 0.5 * x * x + d * (1 - candidate * candidate * candidate + 3 * ops::log(candidate));
    // A negative candidate makes the bound NaN, which refuses it.
    root = ops::where(ops::lt(ops::log(ops::uniformLike(ops::mixKey(key, 2 * i + 1), d)), bound), candidate,
                      root);
  }
  const Value boost = ops::log1p(-ops::uniformLike(ops::mixKey(key, 2 * kTries), d)) / concentration;
  return ops::log(d) + 3 * ops::log(root) + boost;
}

Value normalLogProb(const Parts& parts, const Value& x) {
  return -0.5 * ops::square((x - parts.first) / parts.second) - ops::log(parts.second) - kHalfLogTwoPi;
}

Value squashedLogProb(const Parts& parts, const Value& x) {
  const double edge = parts.first.dtype() == Dtype::Float32 ? 1 - 0x1p-24 : 1 - 0x1p-53;
  const Value unit = parts.min ? 2 * parts.toUnit(x) - 1 : x;
  const Value inside = ops::clamp(unit, -edge, edge);
  const Value raw = 0.5 * (ops::log1p(inside) - ops::log1p(-inside));
  const Value density = normalLogProb(parts, raw) - 2 * (std::numbers::ln2 - raw - ops::softplus(-2 * raw));
  const Value scaled = parts.min ? density - ops::log((parts.max - parts.min) * 0.5) : density;
  return ops::where(ops::gt(ops::abs(unit), 1 + 1e-6), -INFINITY, scaled);
}

Value categoricalLogProb(const Parts& parts, const Value& x) {
  const Value index = ops::cast(parts.min ? x - parts.min : x, Dtype::Int64);
  return composite("logProb", {ops::logSoftmax(parts.first), index}, [](const Values& in) {
    const Value row = ops::unsqueeze(ops::broadcastLike(in[1], ops::sum(in[0], {-1}) + in[1]), -1);
    // A negative class must be refused, not counted from the end.
    const Value refused = ops::take(ops::arange(in[0].dim(-1)), row, 0, ops::Negatives::Refuse);
    return ops::squeeze(ops::takeAlong(ops::broadcastLike(in[0], in[0] + row), refused, -1), {-1});
  });
}

}  // namespace

Distribution normal(const Value& loc, const Value& scale) {
  return continuous("Normal", "loc", "scale", {loc, scale, {}, {}});
}

Distribution squashedNormal(const Value& loc, const Value& scale, const Value& min, const Value& max) {
  return continuous("SquashedNormal", "loc", "scale", {loc, scale, min, max});
}

Distribution beta(const Value& concentration1, const Value& concentration0, const Value& min,
                  const Value& max) {
  return continuous("Beta", "concentration1", "concentration0", {concentration1, concentration0, min, max});
}

Distribution categorical(const Value& logits, Dtype dtype, const Value& min) {
  if (logits.rank() == 0) fail(ErrorCode::Shape, "Categorical: logits need an axis of classes");
  if (!isFloat(logits.dtype()))
    fail(ErrorCode::Dtype, "Categorical: expected float logits, got {}", logits.dtype());
  Vector<std::pair<std::string, Nest<Value>>> entries{{"logits", logits}};
  if (min)
    entries.emplace_back("min", ops::broadcastLike(ops::cast(min, Dtype::Int64), ops::sum(logits, {-1})));
  // The dtype of the classes is no tensor, so it travels in the tag.
  return Distribution::map(entries, format(dtype == Dtype::Int64 ? "{}" : "{} {}", kCategorical, dtype));
}

Value mode(const Distribution& distribution) {
  const Parts parts(distribution);
  const Value& a = parts.first;
  const Value& b = parts.second;
  if (parts.family == Family::Normal) return a;
  if (parts.family == Family::SquashedNormal) return parts.squashed(a);
  if (parts.family == Family::Categorical) return parts.fromClass(ops::argMax(a, -1));
  const Value hasPeak = ops::logicalAnd(ops::gt(a, 1), ops::gt(b, 1));
  const Value peak = (a - 1) / ops::where(hasPeak, a + b - 2, 1);
  return parts.fromUnit(ops::where(hasPeak, peak, ops::cast(ops::ge(a, b), a.dtype())));
}

Value sample(const Distribution& distribution) {
  const Parts parts(distribution);
  if (parts.family == Family::Categorical)
    return parts.fromClass(ops::categorical(ops::randomKey(), parts.first));
  if (parts.family == Family::Beta) {
    const Value forOne = logGammaSample(parts.first);
    const Value unit = ops::sigmoid(forOne - logGammaSample(parts.second));
    // At exactly 0 or 1 the density may be infinite.
    return parts.fromUnit(ops::clamp(unit, 0x1p-126, 1 - 0x1p-24));
  }
  const Value raw = parts.first + parts.second * ops::normalLike(ops::randomKey(), parts.first);
  return parts.family == Family::Normal ? raw : parts.squashed(raw);
}

Value logProb(const Distribution& distribution, const Value& x) {
  const Parts parts(distribution);
  if (parts.family == Family::Categorical) return categoricalLogProb(parts, x);
  if (parts.family == Family::Normal) return normalLogProb(parts, x);
  if (parts.family == Family::SquashedNormal) return squashedLogProb(parts, x);
  const Value a = precise(parts.first);
  const Value b = precise(parts.second);
  const Value unit = precise(parts.toUnit(x));
  Value density = weightedLog(a - 1, unit) + weightedLog(b - 1, 1 - unit) - logBeta(a, b);
  if (parts.min) density = density - ops::log(parts.max - parts.min);
  const Value isOutside = ops::logicalOr(ops::lt(unit, 0.0), ops::gt(unit, 1));
  return ops::cast(ops::where(isOutside, -INFINITY, density), parts.first.dtype());
}

Value entropy(const Distribution& distribution) {
  const Parts parts(distribution);
  if (parts.family == Family::Normal) return ops::log(parts.second) + (0.5 + kHalfLogTwoPi);
  if (parts.family == Family::SquashedNormal) {
    fail(ErrorCode::Unsupported, "a SquashedNormal has no entropy in closed form: use -logProb(sample())");
  }
  if (parts.family == Family::Categorical) {
    const Value logs = ops::logSoftmax(parts.first);
    return -ops::sum(ops::exp(logs) * ops::where(ops::isInf(logs), 0.0, logs), {-1});
  }
  const Value a = precise(parts.first);
  const Value b = precise(parts.second);
  Value result = logBeta(a, b) - (a - 1) * digamma(a) - (b - 1) * digamma(b) + (a + b - 2) * digamma(a + b);
  if (parts.min) result = result + ops::log(parts.max - parts.min);
  return ops::cast(result, parts.first.dtype());
}

Nest<Value> actionsOf(const Nest<Value>& nest, bool sampling) {
  if (nest.isLeaf()) return nest;
  if (!nest.structure.tag().empty()) return sampling ? sample(nest) : mode(nest);
  Vector<Nest<Value>> children;
  for (size_t i = 0; i < nest.childCount(); ++i) children.push_back(actionsOf(nest.child(i), sampling));
  return graft(topLevelOf(nest.structure), children);
}

}  // namespace reflexarc::nn
