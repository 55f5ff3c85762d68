#pragma once

#include "runtime/callable_definition.h"

namespace reflexarc {

/// The tensors that a callable carries from one call to the next.
class RecurrentState {
 public:
  explicit RecurrentState(Nest<CarriedState> declared);

  size_t count() const { return declared_.leaves.size(); }
  const Structure& structure() const { return declared_.structure; }
  std::string nameOf(size_t index) const { return structure().paths("state")[index]; }
  const CarriedState& declared(size_t index) const { return declared_.leaves[index]; }
  const TensorType& declaredType(size_t index) const { return declared_.leaves[index].current.type(); }
  /// kUnknown while any size would do. Throws `shape` if a tensor has no batch axis.
  int64_t batchSize() const;
  /// Empty until the state is sized.
  const Vector<Tensor>& tensors() const { return tensors_; }

  /// The same declarations, as before any call.
  RecurrentState blank() const { return RecurrentState(declared_); }
  TensorType typeFor(size_t index, const Vector<Shape>& inputs) const;
  /// Sizes the state for inputs of these shapes, which may move its tensors. Once it holds something, another
  /// size throws `shape`.
  void fit(const Vector<Shape>& inputs);
  /// A tensor that is declared as an empty vector takes its shape from the first value that it is given.
  bool isSizedByNext(size_t index) const { return declaredType(index).shape == Shape{0}; }
  /// Whether it is such a tensor, and holds nothing yet.
  bool awaitsSize(size_t index) const {
    return isSizedByNext(index) && (isBlank_ || tensors_[index].size() == 0);
  }
  /// Makes such a tensor zeros of this shape.
  void resize(size_t index, const Shape& shape);
  /// Frees tensors that only a call's shapes gave a size, and nothing has written.
  void releaseIfBlank() noexcept;
  /// Reports that a plan has written the tensors.
  void markWritten() { isBlank_ = false; }

  /// Starts everything afresh, which also frees the batch size.
  void reset();
  void reset(const Dims& rows);
  /// Row i becomes the old row `rows[i]`, or a fresh one for -1. Moves the tensors.
  void reindex(const Dims& rows);
  /// Takes over tensors of the declared types. Throws `shape` if they differ in their batch.
  void set(Vector<Tensor> tensors);

 private:
  /// Puts the initial value in `count` elements of a tensor, from `first` on.
  void restart(size_t index, size_t first, size_t count);

  Nest<CarriedState> declared_;
  Vector<Tensor> tensors_;
  bool isBlank_ = true;
};

}  // namespace reflexarc
