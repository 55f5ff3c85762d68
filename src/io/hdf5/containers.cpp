#include "io/hdf5/containers.h"

#include <bit>

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc::hdf5 {
namespace {

/// A version and a type.
constexpr size_t kNodePrefixBytes = 2;

void addLeaves(Image& image, Address address, size_t keyBytes, size_t levelAbove, Vector<TreeLeaf>& leaves) {
  Cursor node = image.at(address, "TREE");
  const size_t level = node.skip(1).byte();
  if (level >= levelAbove) failDamaged("a B-tree has a cycle");
  const uint64_t count = node.number(2);
  image.spend(count * keyBytes);
  node.skip(2 * image.addressBytes);
  for (uint64_t at = 0; at < count; ++at) {
    const TreeLeaf leaf{node.part(keyBytes), node.address()};
    if (level == 0) {
      leaves.push_back(leaf);
    } else {
      addLeaves(image, leaf.child, keyBytes, level, leaves);
    }
  }
}

size_t bytesToCount(uint64_t most) { return (std::bit_width(most | 1) + 7) / 8; }

class RecordTree {
 public:
  RecordTree(Image& image, Address address) : image_(image) {
    Cursor header = image.at(address, "BTHD").skip(kNodePrefixBytes);
    const uint64_t nodeBytes = header.number(4);
    recordBytes_ = header.number(2);
    const uint64_t depth = header.number(2);
    const Address root = header.skip(2).address();
    if (recordBytes_ == 0 || depth > kMaxNesting) failDamaged("a B-tree's header is wrong");

    // The widths of the counts in a pointer follow from how many records fit below it.
    constexpr uint64_t kFrameBytes = 10;
    uint64_t mostBelow = (nodeBytes - kFrameBytes) / recordBytes_;
    countBytes_ = bytesToCount(mostBelow);
    while (totalBytes_.size() < depth) {
      const uint64_t pointerBytes = image.addressBytes + countBytes_ + totalBytes_.back();
      const uint64_t most = (nodeBytes - kFrameBytes - pointerBytes) / (recordBytes_ + pointerBytes);
      mostBelow = (most + 1) * mostBelow + most;
      totalBytes_.push_back(bytesToCount(mostBelow));
    }
    if (root != kUndefined) add(root, header.number(2), static_cast<size_t>(depth));
  }

  Vector<Cursor> records;

 private:
  void add(Address address, uint64_t count, size_t depth) {
    Cursor node = image_.at(address, depth == 0 ? "BTLF" : "BTIN").skip(kNodePrefixBytes);
    for (uint64_t at = 0; at < count; ++at) {
      image_.spend(sizeof(Cursor));
      records.push_back(node.part(recordBytes_));
    }
    for (uint64_t at = 0; depth > 0 && at <= count; ++at) {
      const Address child = node.address();
      add(child, node.number(countBytes_), depth - 1);
      node.skip(totalBytes_[depth - 1]);
    }
  }

  Image& image_;
  uint64_t recordBytes_ = 0;
  size_t countBytes_ = 0;
  /// For a pointer to a node of each depth.
  Vector<size_t> totalBytes_{0};
};

/// An object too large for the heap's blocks lies on its own, and a tree finds it by number.
Cursor hugeObject(Image& image, Address tree, Cursor id) {
  if (id.rest().size() >= image.addressBytes + image.lengthBytes) return image.at(id.address());
  const uint64_t number = id.number(id.rest().size());
  for (Cursor record : recordsOfTree(image, tree)) {
    const Address address = record.address();
    if (record.skip(image.lengthBytes).length() == number) return image.at(address);
  }
  failDamaged("a heap lacks an object");
}

}  // namespace

Vector<TreeLeaf> leavesOfTree(Image& image, Address root, size_t keyBytes) {
  Vector<TreeLeaf> leaves;
  addLeaves(image, root, keyBytes, kMaxNesting, leaves);
  return leaves;
}

Vector<Cursor> recordsOfTree(Image& image, Address header) { return RecordTree(image, header).records; }

Cursor fractalHeapObject(Image& image, Address address, Cursor id) {
  enum Kind : uint8_t { kManaged, kHuge };
  Cursor header = image.at(address, "FRHP").skip(3);
  if (header.number(2) != 0) fail(ErrorCode::Unsupported, "compressed HDF5 groups are not supported");
  const Address hugeTree = header.skip(5 + image.lengthBytes).address();
  const uint64_t width = header.skip(9 * image.lengthBytes + image.addressBytes).number(2);
  const uint64_t firstBlockBytes = header.length();
  const uint64_t largestDirectBytes = header.length();
  const auto offsetBytes = static_cast<size_t>((header.number(2) + 7) / 8);
  Address block = header.skip(2).address();
  bool isIndirect = header.number(2) > 0;
  if (width == 0 || firstBlockBytes == 0) failDamaged("a heap's header is wrong");

  const int kind = id.byte() >> 4;
  if (kind == kHuge) return hugeObject(image, hugeTree, id);
  if (kind != kManaged) return id;
  // An indirect block is a table whose first two rows hold blocks of the first size; each later row doubles
  // it.
  uint64_t offset = id.number(offsetBytes);
  while (isIndirect) {
    uint64_t row = 0;
    uint64_t blockBytes = firstBlockBytes;
    for (; offset / blockBytes >= width; ++row) {
      offset -= blockBytes * width;
      if (row > 0) blockBytes *= 2;
      if (blockBytes == 0) failDamaged("a heap's offset is wrong");
    }
    Cursor table = image.at(block, "FHIB").skip(1 + image.addressBytes + offsetBytes);
    block = table.skip((row * width + offset / blockBytes) * image.addressBytes).address();
    offset %= blockBytes;
    isIndirect = blockBytes > largestDirectBytes;
  }
  image.at(block, "FHDB");
  return image.at(block).skip(offset);
}

Bytes globalHeapObject(Image& image, Address collection, uint64_t index) {
  Cursor objects = image.at(collection, "GCOL").skip(4 + image.lengthBytes);
  // Object 0 is the free space at the end.
  for (uint64_t found = objects.number(2); found != 0; found = objects.number(2)) {
    image.spend(1);
    const uint64_t size = objects.skip(6).length();
    if (found == index) return objects.bytes(size);
    objects.skip(paddedToEight(size));
  }
  failDamaged("a heap lacks a string");
}

}  // namespace reflexarc::hdf5
