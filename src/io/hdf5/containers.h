#pragma once

#include "io/hdf5/image.h"

// The trees and heaps in which HDF5 keeps links, attributes, strings and chunks.
namespace reflexarc::hdf5 {

struct TreeLeaf {
  Cursor key;
  Address child;
};

/// Of a version 1 B-tree, in order.
Vector<TreeLeaf> leavesOfTree(Image& image, Address root, size_t keyBytes);
/// Of a version 2 B-tree, in no order.
Vector<Cursor> recordsOfTree(Image& image, Address header);

/// The object that `id` names in the fractal heap at `header`, and perhaps bytes behind it.
Cursor fractalHeapObject(Image& image, Address header, Cursor id);
Bytes globalHeapObject(Image& image, Address collection, uint64_t index);

}  // namespace reflexarc::hdf5
