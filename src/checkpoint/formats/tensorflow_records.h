#pragma once

#include "checkpoint/stored.h"

// The records inside a TensorFlow checkpoint, both ways.
namespace reflexarc {

/// TensorFlow's number for each Dtype.
inline constexpr uint8_t kTensorFlowDtypes[] = {1, 2, 6, 4, 3, 9, 10, 5, 17, 22, 23, 19, 14, 7};

/// One row of the index.
struct BundleEntry {
  int64_t dtype = 0;
  Shape shape;
  int64_t shard = 0;
  int64_t offset = 0;
  int64_t size = 0;
  uint32_t maskedCrc = 0;
  /// For each piece of a sliced tensor, a start and a length on each axis; -1 is the whole axis.
  Vector<Dims> slices;
};

BundleEntry decodeBundleEntry(Bytes record);
/// Leaves out slices.
std::string encodeBundleEntry(const BundleEntry& entry);
/// The key of the row that holds one piece of the tensor `key`.
std::string sliceKey(std::string_view key, const Dims& slice);

Vector<StoredNode> decodeObjectGraph(Bytes record);
std::string encodeObjectGraph(const Vector<StoredNode>& nodes);

/// Each also gives the CRC32C that the index holds for the tensor.
Vector<std::string> decodeStrings(Bytes data, int64_t count, uint32_t& crc);
std::string encodeStrings(const Vector<std::string>& strings, uint32_t& crc);

/// As in `ckpt.data-00001-of-00004`.
std::string shardName(std::string_view prefix, int64_t shard, int64_t shardCount);

}  // namespace reflexarc
