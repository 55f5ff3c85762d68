#pragma once

#include "graph/variable.h"

namespace reflexarc::nn {

/// How a variable gets its first value: `offset`, plus noise of this width.
struct Initializer {
  enum class Noise : uint8_t { None, Uniform, Normal, Orthogonal };

  static Initializer constant(double value) { return {Noise::None, 0, value}; }
  /// In [-bound, bound).
  static Initializer uniform(double bound) { return {Noise::Uniform, bound, 0}; }
  /// PyTorch's default for a layer with this many inputs to each unit.
  static Initializer forFanIn(int64_t fanIn);
  /// The last two axes are the fans; the others multiply both.
  static Initializer glorot(const Shape& shape);

  Noise noise = Noise::None;
  double width = 0;
  double offset = 0;
  /// For orthogonal noise: how many rows the elements are taken to be.
  size_t rows = 0;
};

/// A user's choice of first values for a weight, whose axes are [out, in, ...] unless it has its outputs
/// last.
using VariableMaker =
    std::function<VariablePtr(Context&, const std::string& name, const TensorType&, bool hasOutputsLast)>;

/// The seed is drawn now, and the values at the first read: a variable that is restored never draws any.
VariablePtr makeVariable(Context& context, std::string name, const TensorType& type, Initializer initializer,
                         bool trainable = true);

/// A variable whose value `first` gives at the first read. Throws `shape` for an unknown size.
VariablePtr lazyVariable(Context& context, std::string name, const TensorType& type,
                         Variable::Initializer first, bool trainable);

}  // namespace reflexarc::nn
