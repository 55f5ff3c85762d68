#pragma once

#include "graph/ops.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/stages.h"

// What the operator families share.
namespace reflexarc::ops {

Types sameAsInput(const Node& node);
Types broadcastInputs(const Node& node);

/// The batching rule of every operation that treats leading axes alike and broadcasts its inputs.
Values batchElementwise(const Batched& batched);

/// The dtype that `numbers`, written without one, take beside a tensor of dtype `other`.
Dtype dtypeBeside(Dtype other, const Tensor& numbers);
/// Both operands in one dtype.
Values promoted(const Operand& a, const Operand& b);
Values promoted(Values values);
/// Integers and bools as float32.
Value asFloat(const Value& x);

Value zerosLike(const Value& x);
/// A composite of one value.
Value composite1(const char* name, const Value& x, std::function<Value(const Value&)> build);

/// Ascending, without repeats.
Dims normalizeAxes(const Dims& axes, size_t rank);

/// A tensor seen as [outer, size, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, size_t axis);
  size_t outer;
  size_t size;
  size_t inner;
};

/// Reads one value of any dtype as a double or an int64, and writes it back.
union Wide {
  double real;
  int64_t integer;
};
void loadWide(Dtype dtype, const void* base, ptrdiff_t offset, ptrdiff_t stride, size_t count, Wide* out);
void storeWide(const Wide* values, bool areReal, size_t count, Dtype dtype, void* base, size_t offset);

/// The arithmetic of a binary primitive, for reductions and scatters. Floats are computed in double, which
/// rounds to the same float32 for + - * / and is more exact for the rest.
struct Arithmetic {
  double (*real)(double, double);
  int64_t (*integer)(int64_t, int64_t);

  Wide apply(bool isReal, Wide a, Wide b) const {
    return isReal ? Wide{.real = real(a.real, b.real)} : Wide{.integer = integer(a.integer, b.integer)};
  }
};
const Arithmetic& arithmeticOf(Combine combine);

/// An elementwise kernel for a node of one or two inputs.
Kernel elementwiseKernel(const Node& node, Arithmetic arithmetic);

}  // namespace reflexarc::ops
