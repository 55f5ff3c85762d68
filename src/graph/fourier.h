#pragma once

#include "graph/primitive.h"

// Discrete Fourier transforms. A signal is [..., points, parts]: one part if it is real, and two if complex.
namespace reflexarc::prim {

/// How much of a transform is kept, from the start.
struct Spectrum {
  int64_t points;
  int64_t parts;
  bool isInverse;
  void spell(Spelling& spelling) const { spelling.add(points, parts, isInverse); }
};
/// (signal, roots [length, 2]): the unscaled transform of the signal, which is padded with zeros. roots[k] is
/// exp(-2 pi i k / length), and no prime factor of the length is above kernels::kLargestRadix.
extern const Primitive kFourier;

}  // namespace reflexarc::prim

namespace reflexarc::ops {

struct Transform {
  /// The signal is cut or padded with zeros to this many points.
  int64_t length;
  bool isInverse = false;
  /// From a real signal to the first half of its spectrum, or if inverse, back.
  bool isOneSided = false;
};

/// Unscaled in both directions, and O(n log n) at every length.
Value fourier(const Value& signal, const Transform& transform);

/// From a signal [batch, points, parts] to [batch, frames, length, parts].
Value frames(const Value& signal, int64_t length, int64_t hop);
/// From [batch, frames, length] to [batch, points]: the frames added up, each `hop` after the one before.
Value overlapAdd(const Value& frames, int64_t hop);

}  // namespace reflexarc::ops
