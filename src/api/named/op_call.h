#pragma once

#include <span>

#include "api/dynamic.h"
#include "graph/ops.h"

namespace reflexarc {

/// The arguments of a public operator, as its builder sees them.
struct OpCall {
  /// Empty where an optional one was left out.
  Values operands;
  /// Which operands were plain numbers. They are held as float64 until they meet another operand.
  Vector<bool> isPlain;
  /// The other parameters, by name.
  Dynamic options;
  const char* name = "";
  /// Shared by all the runs of one node's builder.
  std::shared_ptr<bool> hasWarned = std::make_shared<bool>();

  /// Plain numbers as float32.
  Value x(size_t index = 0) const { return beside(index, Dtype::Float32); }
  /// Plain numbers as int64, if they are whole.
  Value indices(size_t index) const { return beside(index, Dtype::Int64); }
  /// Plain numbers in the dtype that they take beside a tensor of dtype `other`.
  Value beside(size_t index, Dtype other) const;
  /// The operands from `first` on, with plain numbers following the others.
  Values together(size_t first = 0) const;
  /// For a loss: warns once, as PyTorch does, if its input and its target differ in shape.
  void warnIfBroadcast() const;
  /// The random key, which comes after the operands.
  const Value& key() const { return operands.back(); }

  Dynamic operator[](const char* option) const { return options[option]; }
  int64_t dim(int64_t fallback) const { return options["dim"].integerOr(fallback); }
  /// All axes if `dim` is left out.
  Dims dims() const;
  bool keepDims() const { return options["keepdim"].boolOr(false); }
  ops::PadMode padMode(const char* name, const char* fallback) const;
};

struct NamedOp {
  const char* name;
  /// In order: `x` is a tensor, `x?` an optional one, `xs` an array of tensors, `key` the random key, and
  /// any other word an option, given by position or in an object at the end. The options `window` and
  /// `training` are tensors, as are the symbolic sizes in the `shape` of an operator that has no other.
  const char* parameters;
  Value (*one)(const OpCall&) = nullptr;
  Values (*many)(const OpCall&) = nullptr;
};

std::span<const NamedOp> elementwiseOps();
std::span<const NamedOp> tensorOps();
std::span<const NamedOp> layerOps();
std::span<const NamedOp> lossOps();
std::span<const NamedOp> signalOps();

}  // namespace reflexarc
