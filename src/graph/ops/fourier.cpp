#include "graph/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "graph/ops/rules.h"
#include "kernels/fourier.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

constexpr int64_t kLongestTransform = int64_t{1} << 22;

/// exp(-2 pi i k / period) for each k, as [count, 2].
Value rootsOfUnity(const Dims& powers, int64_t period, Dtype dtype) {
  Vector<double> parts;
  for (const int64_t power : powers) {
    const double angle =
        -2 * std::numbers::pi * static_cast<double>(power % period) / static_cast<double>(period);
    parts.push_back(std::cos(angle));
    // Exactly zero at half a turn, so that the spectrum of a real signal ends in a real number.
    parts.push_back(2 * power % period == 0 ? 0 : std::sin(angle));
  }
  return constant(Tensor::fromReals(dtype, {static_cast<int64_t>(powers.size()), 2}, parts));
}

/// The powers row * column of a root, as [rows, columns, 2].
Value rootTable(int64_t rows, int64_t columns, int64_t period, Dtype dtype) {
  Dims powers;
  for (int64_t at = 0; at < rows * columns; ++at) powers.push_back(at / columns * (at % columns));
  return reshape(rootsOfUnity(powers, period, dtype), {rows, columns, 2});
}

Value timesI(const Value& z) { return flip(z, -1) * cast(integers({-1, 1}), z.dtype()); }

/// `a` may be real.
Value complexProduct(const Value& a, const Value& b) {
  const Value real = slice(a, -1, 0, 1) * b;
  return a.dim(-1) == 1 ? real : real + slice(a, -1, 1, 2) * timesI(b);
}

/// The largest factor of `length` that one stage can take.
int64_t radixOf(int64_t length) {
  int64_t radix = kernels::kLargestRadix;
  while (length % radix != 0) --radix;
  return radix;
}

bool splitsIntoStages(int64_t length) {
  while (radixOf(length) > 1) length /= radixOf(length);
  return length == 1;
}

Value inStages(const Value& signal, int64_t length, const prim::Spectrum& wanted) {
  const Value roots = rootsOfUnity(dimRange(0, std::max<int64_t>(length, 1)), length, signal.dtype());
  return applyOne(prim::kFourier, {signal, roots}, {wanted});
}

/// Bluestein's algorithm: the transform is a convolution with a chirp, which can have any longer length.
Value asConvolution(const Value& signal, int64_t length, const prim::Spectrum& wanted) {
  const int64_t given = signal.dim(-2);
  const int64_t points = wanted.points;
  const int64_t period = wanted.isInverse ? -2 * length : 2 * length;
  const auto chirp = [&](int64_t begin, int64_t end, int64_t sign) {
    Dims squares = dimRange(begin, end);
    for (int64_t& index : squares) index *= index;
    return rootsOfUnity(squares, sign * period, signal.dtype());
  };
  const auto size = static_cast<int64_t>(std::bit_ceil(static_cast<uint32_t>(given + points - 1)));
  const Value filter =
      inStages(chirp(1 - given, points, -1), size, {size, 2, false}) / static_cast<double>(size);
  const Value spectrum = inStages(complexProduct(signal, chirp(0, given, 1)), size, {size, 2, false});
  const Value convolved = inStages(complexProduct(spectrum, filter), size, {given + points - 1, 2, true});
  const Value result = complexProduct(slice(convolved, -2, given - 1, INT32_MAX), chirp(0, points, 1));
  return slice(result, -1, 0, wanted.parts);
}

Types inferFourier(const Node& node) {
  const Value& signal = node.inputs[0];
  const auto& wanted = node.as<prim::Spectrum>();
  return {{signal.dtype(),
           joinDims(subDims(signal.shape(), 0, signal.rank() - 2), {wanted.points, wanted.parts})}};
}

/// The transpose of a transform is the one in the other direction.
Values fourierGradient(const Backward& b) {
  const prim::Spectrum wanted{b.input().dim(-2), b.input().dim(-1), !b.node.as<prim::Spectrum>().isInverse};
  return {applyOne(prim::kFourier, {b.gradient(), b.input(1)}, {wanted}), {}};
}

/// One step of Cooley and Tukey's algorithm, with the small transforms as a matrix product.
Values decomposeFourier(const Node& node) {
  const Value& signal = node.inputs[0];
  const auto& wanted = node.as<prim::Spectrum>();
  const int64_t length = node.inputs[1].dim(0);
  const int64_t radix = radixOf(length);
  const int64_t rest = length / radix;
  const int64_t sign = wanted.isInverse ? -1 : 1;
  const int64_t rows = elementCount(signal.shape(), 0, signal.rank() - 2);
  Value x = reshape(signal, {rows, signal.dim(-2), signal.dim(-1)});
  x = pad(x, {0, 0, 0}, {0, length - x.dim(1), 2 - x.dim(2)});
  const Value small = rootTable(radix, radix, sign * radix, x.dtype());
  x = matmul(flatten(transpose(reshape(x, {rows, radix, rest, 2}), 1, 2), 2),
             reshape(stack({small, timesI(small)}, 1), {2 * radix, 2 * radix}));
  if (rest > 1) {
    x = complexProduct(reshape(x, {rows, rest, radix, 2}), rootTable(rest, radix, sign * length, x.dtype()));
    x = transpose(inStages(transpose(x, 1, 2), rest, {rest, 2, wanted.isInverse}), 1, 2);
  }
  x = slice(slice(reshape(x, {rows, length, 2}), 1, 0, wanted.points), 2, 0, wanted.parts);
  return {reshape(x, node.type().shape)};
}

/// Each point of half a spectrum also stands for its mirror image, unless it is its own.
Value withMirrorImages(const Value& half, int64_t length) {
  Dims counts;
  for (int64_t at = 0; at < half.dim(-2); ++at) counts.push_back(2 * at % length == 0 ? 1 : 2);
  return half * unsqueeze(integers(counts), 1);
}

}  // namespace

const Primitive prim::kFourier{
    .name = "fourier",
    .infer = inferFourier,
    .gradient = fourierGradient,
    .batch = batchElementwise,
    .decompose = decomposeFourier,
};

namespace ops {

Value fourier(const Value& signal, const Transform& transform) {
  const auto [length, isInverse, isOneSided] = transform;
  if (signal.rank() < 2 || signal.dim(-1) == 0 || signal.dim(-1) > 2)
    fail(ErrorCode::Shape, "expected a last axis of real and imaginary parts, got {}", signal.shape());
  if (length < 1 && (length != kUnknown || isLowering()))
    fail(ErrorCode::Shape, "cannot transform {} points", length);
  if (length > kLongestTransform)
    fail(ErrorCode::Limit, "a transform has at most {} points, got {}", kLongestTransform, length);
  const int64_t half = length == kUnknown ? kUnknown : length / 2 + 1;
  const bool fromHalf = isOneSided && isInverse;
  const prim::Spectrum wanted{isOneSided && !isInverse ? half : length, fromHalf ? 1 : 2, isInverse};
  // While recording, only the type counts.
  if (!isLowering()) return inStages(asFloat(signal), 1, wanted);
  Value x = slice(asFloat(signal), -2, 0, fromHalf ? half : length);
  if (fromHalf) x = withMirrorImages(x, length);
  if (x.dim(-2) == 0) return full(inStages(x, 1, wanted).shape(), 0, x.dtype());
  return (splitsIntoStages(length) ? inStages : asConvolution)(x, length, wanted);
}

Value frames(const Value& signal, int64_t length, int64_t hop) {
  return permute(unfold(transpose(signal), {{length}, {hop}}), {0, 3, 2, 1});
}

Value overlapAdd(const Value& frames, int64_t hop) {
  const prim::Sliding sliding{
      .window = Window{{frames.dim(2)}, {hop}}.completed(1),
      .image = {frames.dim(1) == kUnknown ? kUnknown : (frames.dim(1) - 1) * hop + frames.dim(2)}};
  return squeeze(applyOne(prim::kFold, {unsqueeze(transpose(frames), 1)}, {sliding}), {1});
}

}  // namespace ops
}  // namespace reflexarc
