// The public Fourier transforms. A complex number is a last axis of 2, which `dim` does not count.
#include <array>
#include <cmath>

#include "api/named/op_call.h"
#include "graph/fourier.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using Call = const OpCall&;

int64_t positive(Call call, const char* name, int64_t fallback) {
  if (call[name].isNull()) return fallback;
  const int64_t value = call[name].integerOr(0);
  if (value < 1 || value > INT32_MAX) fail(ErrorCode::Shape, "{} must be positive, got {}", name, value);
  return value;
}

Value complexOperand(Call call, size_t leastRank) {
  if (call.x().rank() < leastRank || !compatible({call.x().dim(-1)}, {2})) {
    fail(ErrorCode::Shape, "expected {} axes or more, the last holding real and imaginary parts, got {}",
         leastRank, call.x().shape());
  }
  return asFloat(call.x());
}

/// The transform, divided by the length to that power.
Value scaledTransform(const Value& signal, const Transform& transform, double power) {
  return fourier(signal, transform) * std::pow(static_cast<double>(transform.length), -power);
}

Value realTransform(Call call, const Value& x, bool isInverse) {
  const int64_t axis = normalizeAxis(call.dim(-1), x.rank() - 1);
  const int64_t points = x.dim(axis);
  const int64_t length = positive(call, "n", isInverse && points != kUnknown ? 2 * points - 2 : points);
  const std::string norm = call["norm"].stringOr("backward");
  if (norm != "backward" && norm != "forward" && norm != "ortho")
    fail(ErrorCode::Structure, "norm is 'backward', 'forward' or 'ortho', got \"{}\"", norm);
  const double power = norm == "ortho" ? 0.5 : (norm == "backward") == isInverse ? 1 : 0;
  return moveAxis(scaledTransform(moveAxis(x, axis, -2), {length, isInverse, true}, power), -2, axis);
}

/// What `stft` and `istft` share.
struct Framing {
  Framing(Call call, Dtype dtype)
      : length(positive(call, "nFft", 0)),
        hop(positive(call, "hopLength", length / 4)),
        margin(call["center"].boolOr(true) ? length / 2 : 0),
        power(call["normalized"].boolOr(false) ? 0.5 : 0) {
    if (length == 0) fail(ErrorCode::Structure, "nFft is missing");
    const int64_t size = positive(call, "winLength", length);
    window = call.operands[1] ? cast(call.beside(1, dtype), dtype) : full({size}, 1, dtype);
    if (size > length || !compatible(window.shape(), {size})) {
      fail(ErrorCode::Shape, "expected a window of winLength {}, at most nFft {}, got {}", size, length,
           window.shape());
    }
    window = pad(window, {(length - size) / 2}, {(length - size + 1) / 2});
  }

  int64_t length;
  int64_t hop;
  int64_t margin;
  double power;
  Value window;
};

Value stft(Call call) {
  const Value x = asFloat(call.x());
  if (x.rank() != 1 && x.rank() != 2)
    fail(ErrorCode::Shape, "expected [samples] or [batch, samples], got {}", x.shape());
  const Framing framing(call, x.dtype());
  const PadMode mode = call.padMode("padMode", "reflect");
  const Value padded =
      pad(x.rank() == 1 ? unsqueeze(x, 0) : x, {0, framing.margin}, {0, framing.margin}, mode);
  const Value windowed =
      frames(unsqueeze(padded, 2), framing.length, framing.hop) * unsqueeze(framing.window, 1);
  const Transform transform{.length = framing.length, .isOneSided = call["onesided"].boolOr(true)};
  const Value spectra = transpose(scaledTransform(windowed, transform, framing.power), 1, 2);
  return x.rank() == 1 ? squeeze(spectra, {0}) : spectra;
}

Value istft(Call call) {
  const Value x = complexOperand(call, 3);
  const Framing framing(call, x.dtype());
  const bool isOneSided = call["onesided"].boolOr(x.dim(-3) != framing.length);
  const int64_t bins = isOneSided ? framing.length / 2 + 1 : framing.length;
  if (x.rank() > 4 || !compatible({x.dim(-3)}, {bins}) || x.dim(-2) == 0)
    fail(ErrorCode::Shape, "expected [{}, frames, 2], or a batch of those, got {}", bins, x.shape());
  const Value spectra = transpose(x.rank() == 3 ? unsqueeze(x, 0) : x, 1, 2);
  const Value parts = select(scaledTransform(spectra, {framing.length, true, true}, 1 - framing.power), 3, 0);
  const Value weights = overlapAdd(broadcastLike(square(framing.window), slice(parts, 0, 0, 1)), framing.hop);
  // No window reaches a sample whose weight is zero.
  Value signal = overlapAdd(parts * framing.window, framing.hop) / where(lt(weights, 1e-11), 1.0, weights);
  const int64_t length = positive(call, "length", 0);
  if (length > 0) {
    signal = slice(pad(signal, {0, 0}, {0, length}), 1, framing.margin, framing.margin + length);
    signal = reshape(signal, {-1, length});
  } else if (framing.margin > 0) {
    signal = slice(signal, 1, framing.margin, -framing.margin);
  }
  return x.rank() == 3 ? squeeze(signal, {0}) : signal;
}

constexpr std::array kOps = std::to_array<NamedOp>({
    {"rfft", "x n dim norm", [](Call c) { return realTransform(c, unsqueeze(c.x(), -1), false); }},
    {"irfft", "x n dim norm",
     [](Call c) { return squeeze(realTransform(c, complexOperand(c, 2), true), {-1}); }},
    {"stft", "x nFft hopLength winLength window center padMode normalized onesided", stft},
    {"istft", "x nFft hopLength winLength window center normalized onesided length", istft},
});

}  // namespace

std::span<const NamedOp> signalOps() { return kOps; }

}  // namespace reflexarc
