// These draw from the session's random numbers, whatever seeds the file has.
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

Term draw(const char* type, const Call& call, Dtype dtype) {
  return op(type, {op("ConstantOfShape", {call[0]})}, {{"dtype", dtype}});
}

/// The bounds are the last two inputs, behind whatever seeds there are.
Item uniformIntegers(Call& call) {
  const Term low = call[call.inputs.size() - 2];
  const Term span = call[call.inputs.size() - 1].cast(Dtype::Float64) - low.cast(Dtype::Float64);
  return op("CastLike", {op("Floor", {draw("RandomUniformLike", call, Dtype::Float64) * span}), low}) + low;
}

/// Draws again where a number is beyond two deviations. About one in five million is still so, and is
/// clipped.
Item truncatedNormal(Call& call) {
  constexpr int kDraws = 5;
  Term x = draw("RandomNormalLike", call, call.dtype("dtype"));
  for (int count = 1; count < kDraws; ++count) {
    x = where(less(op("Abs", {x}), 2.0), x, draw("RandomNormalLike", call, call.dtype("dtype")));
  }
  return clip(x, -2.0, 2.0);
}

Item multinomial(Call& call) {
  return op("Multinomial", {call[0]},
            {{"dtype", call.dtype("output_dtype", call.translation.indexDtype)},
             call[1].asAttribute("sample_size")});
}

constexpr Operator kOperators[] = {
    {"Multinomial StatelessMultinomial", multinomial},
    {"RandomStandardNormal StatelessRandomNormal StatelessRandomNormalV2",
     [](Call& call) -> Item { return draw("RandomNormalLike", call, call.dtype("dtype")); }},
    {"RandomUniform StatelessRandomUniform StatelessRandomUniformV2",
     [](Call& call) -> Item { return draw("RandomUniformLike", call, call.dtype("dtype")); }},
    {"RandomUniformInt StatelessRandomUniformInt StatelessRandomUniformIntV2", uniformIntegers},
    {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg",
     [](Call& call) { return call.outputs(Terms(3, call.term(call.builder.integer(0)))); }, false,
     "key counter alg"},
    {"TruncatedNormal StatelessTruncatedNormal StatelessTruncatedNormalV2", truncatedNormal},
};

}  // namespace

Operators randomOperators() { return kOperators; }

}  // namespace reflexarc::tensorflow
