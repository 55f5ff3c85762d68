#pragma once

#include <span>

#include "kernels/layout.h"

namespace reflexarc::kernels {

/// What one link of a chain computes from its operands `a` and `b`, which are float32 unless it says so.
enum class Operation : uint8_t {
  Copy,
  Neg,
  Abs,
  Sign,
  Floor,
  Ceil,
  Round,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Erf,
  Tanh,
  Sigmoid,
  Relu,
  Softplus,
  Silu,
  /// Zero for a magnitude below 2^-100.
  FlushTiny,
  /// `a` is uint8 or bool.
  FromBytes,
  // The rest read `b` too.
  Elu,
  /// `a` where positive, else `a * b`.
  Prelu,
  Add,
  Sub,
  Mul,
  Div,
  Pow,
  Maximum,
  Minimum,
  /// `b` where the bool `a` is true; elsewhere the output stays as it is.
  Overwrite,
  // These give bools.
  Equal,
  Less,
  LessEqual,
};

/// The columns of `output` are adjacent; those of an operand are adjacent or all the same element.
/// An operand may be the output. The end of a row goes through the same vector code as the rest.
using PlaneKernel = void (*)(int rows, int columns, const Plane& output, const Plane& a, const Plane& b);

PlaneKernel planeKernel(Operation operation);

struct Link {
  PlaneKernel kernel = nullptr;
  Strided a;
  Strided b;
};

/// Runs the links in turn on one block of the output after another, so that it stays in cache.
void runChain(const Grid& grid, std::span<const Link> links, const Strided& output, void* const* buffers);

}  // namespace reflexarc::kernels
