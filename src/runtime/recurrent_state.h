#pragma once

#include "runtime/callable_definition.h"

namespace reflexarc {

/// The tensors that a callable carries from one call to the next.
class RecurrentState {
 public:
  explicit RecurrentState(Nest<CarriedState> declared);

  size_t count() const { return declared_.leaves.size(); }
  /// Empty until the state is sized.
  const std::vector<Tensor>& tensors() const { return tensors_; }

  /// Sizes the state for inputs of these shapes; true if its tensors moved. Once it holds something, another
  /// size throws `shape`.
  bool fit(const std::vector<Shape>& inputs);
  /// Throws unless a plan's next state has the type of the present one.
  void checkNext(size_t index, const TensorType& type) const;
  void store(size_t index, const void* next);

  /// Zeroes everything, which also frees the batch size.
  void reset();
  /// Takes row numbers, or one boolean a row.
  void reset(const Dynamic& rows);
  /// A nest of tensors; Null until the state is sized.
  Dynamic get() const;
  /// Moves the tensors.
  void set(const Dynamic& values, bool allowDowncast);

 private:
  std::string nameOf(size_t index) const { return declared_.structure.paths("state")[index]; }

  Nest<CarriedState> declared_;
  std::vector<Tensor> tensors_;
  bool isBlank_ = true;
};

}  // namespace reflexarc
