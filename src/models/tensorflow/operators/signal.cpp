// Complex numbers and Fourier transforms.
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

const Item& complexInput(const Call& call, size_t input = 0) { return call.item(input, Item::Kind::Complex); }

Term pairsOf(const Item& z) { return stack({z.value, z.imaginary}, -1); }

Term squaredMagnitude(const Item& z) { return z.value * z.value + z.imaginary * z.imaginary; }

Item conjugate(const Item& z) { return Item::complex(z.value, -z.imaginary); }

Item times(const Item& a, const Item& b) {
  return Item::complex(a.value * b.value - a.imaginary * b.imaginary,
                       a.value * b.imaginary + a.imaginary * b.value);
}

/// Over an axis counted from the end of the numbers, which have a last axis of 1 or 2. `length` may be empty.
Term transform(const Term& numbers, int64_t axis, const Term& length, bool isInverse, bool isOneSided) {
  return op("DFT", {numbers, length, numbers.sibling(numbers.builder().integer(axis - 1))},
            {{"inverse", isInverse}, {"onesided", isOneSided}});
}

bool isPlanar(const Call& call) { return call.node.op.ends_with("2D"); }

Item complexTransform(Call& call) {
  const bool isInverse = call.node.op.starts_with('I');
  const Term rows = transform(pairsOf(complexInput(call)), -1, {}, isInverse, false);
  return Item::fromPairs(isPlanar(call) ? transform(rows, -2, {}, isInverse, false) : rows);
}

Item realTransform(Call& call) {
  const Term lengths = call[1].asSizes();
  const Term rows = transform(call[0].unsqueeze(-1), -1, lengths.select(0, -1), false, true);
  return Item::fromPairs(isPlanar(call) ? transform(rows, -2, lengths.select(0, 0), false, false) : rows);
}

Item inverseRealTransform(Call& call) {
  const Term lengths = call[1].asSizes();
  Term pairs = pairsOf(complexInput(call));
  if (isPlanar(call)) pairs = transform(pairs, -2, lengths.select(0, 0), true, false);
  return transform(pairs, -1, lengths.select(0, -1), true, true).select(-1, 0);
}

Item fromParts(Call& call) {
  return Item::complex(op("Expand", {call[0], call[1].shape()}), op("Expand", {call[1], call[0].shape()}));
}

constexpr Operator kOperators[] = {
    {"Angle",
     [](Call& call) -> Item { return atan2(complexInput(call).imaginary, complexInput(call).value); }},
    {"Complex", fromParts},
    {"ComplexAbs", [](Call& call) -> Item { return op("Sqrt", {squaredMagnitude(complexInput(call))}); }},
    {"Conj", [](Call& call) { return conjugate(complexInput(call)); }},
    {"FFT FFT2D IFFT IFFT2D", complexTransform},
    {"IRFFT IRFFT2D", inverseRealTransform},
    {"Imag", [](Call& call) -> Item { return complexInput(call).imaginary; }},
    {"RFFT RFFT2D", realTransform},
    {"Real", [](Call& call) -> Item { return complexInput(call).value; }},
};

}  // namespace

Operators signalOperators() { return kOperators; }

Item complexArithmetic(Call& call) {
  const Item& a = complexInput(call);
  if (call.node.op == "Exp") {
    const Term magnitude = op("Exp", {a.value});
    return Item::complex(magnitude * op("Cos", {a.imaginary}), magnitude * op("Sin", {a.imaginary}));
  }
  const Item& b = complexInput(call, 1);
  if (call.node.op == "Mul") return times(a, b);
  const Item scaled = times(a, conjugate(b));
  const Term divisor = squaredMagnitude(b);
  return Item::complex(scaled.value / divisor, scaled.imaginary / divisor);
}

}  // namespace reflexarc::tensorflow
