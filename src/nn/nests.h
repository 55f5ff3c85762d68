#pragma once

#include "core/nest.h"

// Nests whose leaves are nests, as a container's outputs and state are.
namespace reflexarc::nn {

/// `outer` with `parts[i]` in the place of its leaf i.
Structure grafted(const Structure& outer, const Structure*& parts);

template <class T>
Nest<T> graft(const Structure& outer, const Vector<Nest<T>>& parts) {
  Vector<Structure> structures;
  Vector<T> leaves;
  for (const Nest<T>& part : parts) {
    structures.push_back(part.structure);
    for (const T& leaf : part.leaves) leaves.push_back(leaf);
  }
  const Structure* next = structures.data();
  return {grafted(outer, next), std::move(leaves)};
}

/// The top level of a list or map, with a leaf for each child.
Structure topLevelOf(const Structure& structure);

}  // namespace reflexarc::nn
