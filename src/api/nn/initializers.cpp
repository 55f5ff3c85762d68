#include "api/nn/initializers.h"

#include <cmath>
#include <numbers>

#include "api/nn/modules.h"
#include "api/options.h"

namespace reflexarc::nn {
namespace {

enum Scheme : uint8_t {
  kOrthogonal,
  kUniform,
  kNormal,
  kXavierUniform,
  kXavierNormal,
  kKaimingUniform,
  kKaimingNormal,
  kZeros,
  kOnes,
};
constexpr const char* kSchemes =
    "orthogonal uniform normal xavierUniform xavierNormal kaimingUniform kaimingNormal zeros ones";

/// As the functions of `torch.nn.init` draw.
Initializer initializerOf(size_t scheme, double gain, const Shape& shape, bool hasOutputsLast) {
  if (scheme >= kZeros) return Initializer::constant(scheme == kOnes ? gain : 0);
  const size_t rank = shape.size();
  const auto count = static_cast<double>(std::max<int64_t>(elementCount(shape), 1));
  const double outputs = rank < 2 ? 1 : static_cast<double>(shape[hasOutputsLast ? rank - 1 : 0]);
  const double inputs = rank < 2 ? 1 : static_cast<double>(shape[hasOutputsLast ? rank - 2 : 1]);
  const double fanIn = count / outputs;
  if (scheme == kOrthogonal) {
    if (rank < 2) fail(ErrorCode::Shape, "an orthogonal initializer needs two axes, got {}", shape);
    return {Initializer::Noise::Orthogonal, gain, 0, static_cast<size_t>(hasOutputsLast ? fanIn : outputs)};
  }
  const bool isUniform = scheme == kUniform || scheme == kXavierUniform || scheme == kKaimingUniform;
  const double fan = scheme < kKaimingUniform ? (fanIn + count / inputs) / 2 : fanIn;
  return {isUniform ? Initializer::Noise::Uniform : Initializer::Noise::Normal,
          scheme < kXavierUniform ? gain : gain * std::sqrt((isUniform ? 3 : 1) / fan)};
}

}  // namespace

bool isNamedInitializer(const Dynamic& initializer) {
  return initializer.is(Dynamic::Kind::String) ||
         (initializer.is(Dynamic::Kind::Map) && initializer.find("type") != nullptr);
}

VariableMaker variableMakerFrom(const Dynamic& initializer) {
  if (initializer.isNull()) return {};
  if (initializer.is(Dynamic::Kind::Function)) {
    return [initializer](Context& context, const std::string& name, const TensorType& type, bool /*unused*/) {
      return variableFrom(context, name,
                          Dynamic::map({{"shape", Dynamic::fromShape(type.shape)},
                                        {"dtype", dtypeName(type.dtype)},
                                        {"initializer", initializer}}));
    };
  }
  size_t scheme = kOnes;
  Dynamic gain = initializer;
  if (isNamedInitializer(initializer)) {
    const bool isBare = initializer.is(Dynamic::Kind::String);
    const Dynamic options = isBare ? Dynamic::map({{"type", initializer}}) : initializer;
    options.allowOnly("type gain");
    scheme = choiceOption(options, "type", kSchemes);
    gain = options["gain"];
  }
  const bool isKaiming = scheme == kKaimingUniform || scheme == kKaimingNormal;
  const double factor = gain.numberOr(isKaiming ? std::numbers::sqrt2 : 1);
  if (!std::isfinite(factor)) fail(ErrorCode::Structure, "an initializer cannot scale by {}", factor);
  return [scheme, factor](Context& context, const std::string& name, const TensorType& type,
                          bool hasOutputsLast) {
    return makeVariable(context, name, type, initializerOf(scheme, factor, type.shape, hasOutputsLast));
  };
}

}  // namespace reflexarc::nn
