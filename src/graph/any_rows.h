#pragma once

#include "graph/node.h"

// One plan for every batch size.
//
// The graph is lowered with a large prime as its batch size. Sizes, strides and offsets are sums and products
// of sizes, so each comes out as `fixed + perRow * kAnyRows`, and both parts can be read off it. That is
// exact as long as nothing is decided by how many rows there are, which every node is checked for as it is
// built:
// - A shape has at most one axis that follows the batch, and that is a whole multiple of it.
// - A node that is given such an axis gives one, so nothing sums over rows or picks among them.
// - Shape arithmetic folds to kSizes leaves, and must agree with itself at both ends of the range of sizes.
//   It may decide a shape, and may not become data.
namespace reflexarc {

/// Far above every real size, with room in 64 bits for 40 million elements a row.
inline constexpr int64_t kAnyRows = 12'884'901'893;

struct Affine {
  int64_t fixed;
  int64_t perRow;

  static Affine of(int64_t number);
  int64_t at(int64_t rows) const { return fixed + perRow * rows; }
};

inline bool followsRows(int64_t size) { return size > kAnyRows / 2; }
bool followsRows(const Shape& shape);
int64_t sizeAt(int64_t size, int64_t rows);
Shape shapeAt(Shape shape, int64_t rows);

/// Thrown when a graph needs a plan for each batch size. It is no Error, so that no lowering takes it for a
/// reason to try another way.
struct RowsMatter {};

/// What a lowering for any rows has learnt.
struct AnyRows {
  int64_t fewest = 1;
};

/// Checks a new node. Gives what it folds to if it is shape arithmetic, and else nothing.
Value admitForAnyRows(const Node& node, AnyRows& rows);

/// The numbers of a kSizes leaf, as int64, for a shape.
Tensor demandSizes(const Node& sizes);

/// For a lowering that would do something else if this size were 1, such as dropping its axis.
void noteNotOne(int64_t size);

}  // namespace reflexarc
