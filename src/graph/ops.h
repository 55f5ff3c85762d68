#pragma once

#include "graph/node.h"
#include "graph/window.h"
#include "kernels/operations.h"

// Operators that build nodes, with PyTorch's meaning and NumPy's broadcasting. All take unknown sizes and
// negative axes. Code that computes with `shape()` itself belongs inside `composite` (see stages.h).
namespace reflexarc::ops {

/// A value, or a number that takes the dtype of the other operand. It borrows the value, so it is only ever a
/// parameter.
struct Operand {
  Operand(const Value& tensor) : value(tensor) {}
  Operand(double scalar) : value(kNone), number(scalar) {}
  const Value& value;
  double number = 0;

 private:
  static const Value kNone;
};

// Constants.
Value scalar(double value, Dtype dtype = Dtype::Float32);
/// An int64 vector.
Value integers(const Dims& values);
Value full(const Shape& shape, double value, Dtype dtype = Dtype::Float32);
Value fullLike(const Value& x, double value);
/// 0, 1, ..., count - 1.
Value arange(int64_t count, Dtype dtype = Dtype::Int64);
/// The size of an axis, as an int64 scalar.
Value sizeOf(const Value& x, int64_t axis);

// Elementwise. Mixed dtypes promote, and the functions of analysis take integers as float32.
Value cast(const Value& x, Dtype dtype);
Value identity(const Value& x);
Value stopGradient(const Value& x);
Value unary(kernels::Operation operation, const Value& x);
// neg, abs, exp, tanh and the others of kernels/operations.h.
#define REFLEXARC_OPERATOR(Name, name, form, slope) Value name(const Value& x);
REFLEXARC_UNARY_OPERATIONS(REFLEXARC_OPERATOR)
#undef REFLEXARC_OPERATOR
Value square(const Value& x);
Value isNan(const Value& x);
Value isInf(const Value& x);
Value logicalNot(const Value& x);

Value add(const Operand& a, const Operand& b);
Value sub(const Operand& a, const Operand& b);
Value mul(const Operand& a, const Operand& b);
/// True division: integers give float32.
Value div(const Operand& a, const Operand& b);
/// Integers stay integers, rounded toward zero; dividing one by zero gives zero.
Value truncDiv(const Operand& a, const Operand& b);
Value pow(const Operand& a, const Operand& b);
Value maximum(const Operand& a, const Operand& b);
Value minimum(const Operand& a, const Operand& b);
/// With the sign of `a`.
Value fmod(const Operand& a, const Operand& b);
/// With the sign of `b`.
Value remainder(const Operand& a, const Operand& b);
Value eq(const Operand& a, const Operand& b);
Value ne(const Operand& a, const Operand& b);
Value lt(const Operand& a, const Operand& b);
Value le(const Operand& a, const Operand& b);
Value gt(const Operand& a, const Operand& b);
Value ge(const Operand& a, const Operand& b);
Value logicalAnd(const Operand& a, const Operand& b);
Value logicalOr(const Operand& a, const Operand& b);
Value logicalXor(const Operand& a, const Operand& b);
Value where(const Value& condition, const Operand& a, const Operand& b);
/// Unlike with `maximum` and `minimum`, `x` gets the whole gradient at a bound.
Value atLeast(const Value& x, const Operand& low);
Value atMost(const Value& x, const Operand& high);
Value clamp(const Value& x, const Operand& low, const Operand& high);

// Activations.
Value elu(const Value& x, double alpha = 1);
Value celu(const Value& x, double alpha = 1);
Value selu(const Value& x);
Value leakyRelu(const Value& x, const Operand& slope = 0.01);
Value softsign(const Value& x);
Value logSigmoid(const Value& x);
Value silu(const Value& x);
Value mish(const Value& x);
Value gelu(const Value& x, bool tanhApproximation = false);
Value hardSigmoid(const Value& x, double slope = 1.0 / 6, double offset = 0.5);
Value hardSwish(const Value& x);
Value softmax(const Value& x, int64_t axis = -1);
Value logSoftmax(const Value& x, int64_t axis = -1);

// Shapes.
/// One size may be -1.
Value reshape(const Value& x, const Shape& shape);
/// Merges the axes from `first` to `last`, both included.
Value flatten(const Value& x, int64_t first = 0, int64_t last = -1);
Value unsqueeze(const Value& x, int64_t axis);
Value squeeze(const Value& x, const Dims& axes);
Value broadcastTo(const Value& x, const Shape& shape);
/// `x` broadcast to the shape of `like`.
Value broadcastLike(const Value& x, const Value& like);
/// Undoes a broadcast from `shape`.
Value sumTo(const Value& x, const Shape& shape);
Value permute(const Value& x, const Dims& order);
Value transpose(const Value& x, int64_t a = -2, int64_t b = -1);
Value moveAxis(const Value& x, int64_t from, int64_t to);
/// Python's `x[start:end:step]` along one axis, clamping included.
Value slice(const Value& x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
/// Python's `x[index]` along one axis; throws `index`.
Value select(const Value& x, int64_t axis, int64_t index);
Value flip(const Value& x, int64_t axis);
Values split(const Value& x, const Dims& sizes, int64_t axis);
/// Equal parts; the size must divide.
Values chunk(const Value& x, int64_t count, int64_t axis);
Value concat(const Values& parts, int64_t axis);
Value stack(const Values& parts, int64_t axis);
/// One count an axis.
Value tile(const Value& x, const Dims& repeats);
enum class PadMode : uint8_t { Constant, Reflect, Edge, Wrap };
/// One amount an axis; negative ones crop.
Value pad(const Value& x, const Dims& before, const Dims& after, PadMode mode = PadMode::Constant,
          const Operand& fill = 0.0);
/// Zeroes what is above (`upper` false) or below the diagonal of the last two axes.
Value triangle(const Value& x, bool upper, const Operand& diagonal = 0.0);

// Indexing. An index out of range fails the call with `index`.
enum class Combine : uint8_t { Replace, Add, Multiply, Max, Min };
enum class Negatives : uint8_t { Wrap, Refuse };
/// NumPy's `take`: x[:axis] + indices + x[axis + 1:].
Value take(const Value& x, const Value& indices, int64_t axis, Negatives negatives = Negatives::Wrap);
/// PyTorch's `gather`, ONNX's GatherElements.
Value takeAlong(const Value& x, const Value& indices, int64_t axis);
/// PyTorch's `scatter`, ONNX's ScatterElements.
Value putAlong(const Value& x, const Value& indices, const Value& updates, int64_t axis, Combine combine);
Value gatherNd(const Value& x, const Value& indices, int64_t batchRank = 0);
Value scatterNd(const Value& x, const Value& indices, const Value& updates, Combine combine,
                Negatives negatives = Negatives::Wrap);
/// Along a new last axis. An index outside [0, depth) gives a row of zeros.
Value oneHot(const Value& indices, int64_t depth, Dtype dtype = Dtype::Float32);

// Reductions keep their dtype, but for a sum of bools (int64) and a mean of integers (float32).
Dims allAxes(const Value& x);
Value sum(const Value& x, const Dims& axes, bool keepDims = false);
Value prod(const Value& x, const Dims& axes, bool keepDims = false);
Value max(const Value& x, const Dims& axes, bool keepDims = false);
Value min(const Value& x, const Dims& axes, bool keepDims = false);
Value mean(const Value& x, const Dims& axes, bool keepDims = false);
Value variance(const Value& x, const Dims& axes, bool keepDims = false, double correction = 0);
/// Its gradient is 0 where the variance is.
Value deviation(const Value& x, const Dims& axes, bool keepDims = false, double correction = 0);
Value logSumExp(const Value& x, const Dims& axes, bool keepDims = false);
/// int64; the first of equals, and NaN beats every number.
Value argMax(const Value& x, int64_t axis, bool keepDims = false);
Value argMin(const Value& x, int64_t axis, bool keepDims = false);
Value cumSum(const Value& x, int64_t axis);
/// Stable, with NaN as the largest.
Value argSort(const Value& x, int64_t axis, bool descending);
/// {values, indices}, sorted.
Values topK(const Value& x, int64_t k, int64_t axis, bool largest = true);

// Products and layers. An empty `bias` or `weight` is left out.
Value matmul(const Value& a, const Value& b);
/// x @ weight.T + bias.
Value linear(const Value& x, const Value& weight, const Value& bias = {});
/// Over the last `axisCount` axes.
Value layerNorm(const Value& x, size_t axisCount, const Value& weight, const Value& bias, double epsilon);
/// Channels first, with any count of spatial axes.
Value conv(const Value& x, const Value& weight, const Value& bias, Window window, int64_t groups = 1);
/// Padding crops the result; output padding is a smaller, or negative, `padAfter`.
Value convTranspose(const Value& x, const Value& weight, const Value& bias, Window window,
                    int64_t groups = 1);
Value maxPool(const Value& x, const Window& window);
Value sumPool(const Value& x, const Window& window);
Value avgPool(const Value& x, const Window& window, bool countPadding);
/// [N, C, in...] to [N, C, taps, out...].
Value unfold(const Value& x, const Window& window, double fill = 0);
/// {h, c} from gates in the order i f g o.
Values lstmCell(const Value& gates, const Value& c);
/// The next h from both projections, biases included, in the order r z n.
Value gruCell(const Value& fromInput, const Value& fromState, const Value& h);

// Random numbers are a function of a key.
/// A key that differs between calls, between uses and between the rows of `vectorize`. Take it while
/// recording, outside any `composite`.
Value randomKey();
Value mixKey(const Value& key, const Operand& salt);
/// In [0, 1).
Value uniform(const Value& key, const Shape& shape, Dtype dtype = Dtype::Float32);
Value normal(const Value& key, const Shape& shape, Dtype dtype = Dtype::Float32);
Value uniformLike(const Value& key, const Value& like);
Value normalLike(const Value& key, const Value& like);
/// An int64 class for each row of logits along the last axis.
Value categorical(const Value& key, const Value& logits);

}  // namespace reflexarc::ops

namespace reflexarc {

Value operator-(const Value& x);
Value operator+(const Value& a, const Value& b);
Value operator+(const Value& a, double b);
Value operator+(double a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator-(const Value& a, double b);
Value operator-(double a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator*(const Value& a, double b);
Value operator*(double a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator/(const Value& a, double b);
Value operator/(double a, const Value& b);

}  // namespace reflexarc
