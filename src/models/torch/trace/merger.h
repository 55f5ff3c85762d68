#pragma once

#include "models/torch/trace/tracer.h"

namespace reflexarc::torch {

/// A copy of a value that holds what its tensors, lists and dicts contain now. A tensor has its elements in
/// `term`, and a list or dict its content in `items[0]`.
Value freeze(Tracer& tracer, const Value& value);
/// The same for what a cell holds.
Value freezeContent(Tracer& tracer, Cell& cell);

/// Makes one value of the frozen ones that two paths lead to. Where they differ, it has a new term.
class Merger {
 public:
  struct Choice {
    Term sides[2];
    Term result;
  };

  /// Cells born before `start` are the same on both paths. New terms belong to `home`, and `varies` tells
  /// whether data decides between the paths.
  Merger(Tracer& tracer, size_t start, Block& first, Block& second, Block& home, bool varies)
      : tracer_(tracer), start_(start), blocks_{&first, &second}, home_(home), varies_(varies) {}

  Value merge(const Value& a, const Value& b);
  /// To call once the merged values are in place.
  void noteAliases();

  Vector<Choice> choices;
  /// Whether a result is more general than the first side in a way that no choice shows.
  bool hasWidened = false;

 private:
  Value mergeSameKind(const Value& a, const Value& b);
  Value mergeOptional(const Value& a, const Value& b);
  Value mergePacked(const Value& a, const Value& b);
  Value mergeItems(const Value& a, const Value& b);
  Value giveUp(const Value& a, const Value& b);
  Term choose(Term a, Term b);
  /// A value of the same structure for a path that never reads it.
  Value standIn(const Value& value);

  Tracer& tracer_;
  size_t start_;
  Block* blocks_[2];
  Block& home_;
  bool varies_;
  Vector<std::pair<Value, Cell*>> aliases_;
};

}  // namespace reflexarc::torch
