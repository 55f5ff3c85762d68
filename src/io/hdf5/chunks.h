#pragma once

#include "io/hdf5/array_type.h"

namespace reflexarc::hdf5 {

struct Chunk {
  /// Where it starts in the dataset.
  Vector<uint64_t> origin;
  Address address = kUndefined;
  uint64_t storedBytes = 0;
  /// A bit for each filter that it did not go through.
  uint64_t skippedFilters = 0;
};

/// How a chunked dataset is cut up. Chunks at an edge are stored whole, and those never written are left out.
struct Chunks {
  /// `layout` stands behind the version and the class of the layout message.
  Chunks(Cursor layout, uint8_t version, const ArrayType& array, bool isFiltered);

  Shape shape;
  /// Of one chunk, with its filters undone.
  size_t byteCount = 0;
  bool filtersEdges = true;
  Vector<Chunk> written;
};

}  // namespace reflexarc::hdf5
