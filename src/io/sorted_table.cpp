#include "io/sorted_table.h"

#include "core/error.h"
#include "io/bytes.h"
#include "io/crc.h"
#include "io/protobuf.h"

namespace reflexarc {
namespace {

constexpr uint64_t kMagic = 0xdb4775248b80fb57;
constexpr size_t kFooterBytes = 48;
constexpr size_t kBlockBytes = 4096;

[[noreturn]] void failDamaged() { fail(ErrorCode::Format, "the index table is damaged"); }

std::string decodeSnappy(Bytes input, ReadBudget& budget) {
  const uint64_t size = takeVarint(input);
  budget.limits.check(size, "a compressed block");
  budget.countInflated(static_cast<size_t>(size));
  std::string output;
  while (!input.empty() && output.size() <= size) {
    const uint64_t tag = takeLittleEndian(input, 1);
    uint64_t length = (tag >> 2) + 1;
    if (tag % 4 == 0) {
      if (length > 60) length = takeLittleEndian(input, static_cast<size_t>(length - 60)) + 1;
      output += asText(takeBytes(input, length));
      continue;
    }
    uint64_t distance = takeLittleEndian(input, size_t{1} << (tag % 4 - 1));
    if (tag % 4 == 1) {
      length = (tag >> 2) % 8 + 4;
      distance |= tag >> 5 << 8;
    }
    if (distance == 0 || distance > output.size()) failDamaged();
    for (; length > 0; --length) output += output[output.size() - static_cast<size_t>(distance)];
  }
  if (output.size() != size) failDamaged();
  return output;
}

/// Adds the rows of the block whose handle starts `handle`. Gives where it ends.
uint64_t readBlock(Bytes file, Bytes& handle, uint64_t earliest, ReadBudget& budget, SortedTable& rows) {
  const uint64_t offset = takeVarint(handle);
  const uint64_t size = takeVarint(handle);
  if (offset < earliest) failDamaged();
  takeBytes(file, offset);
  Bytes block = takeBytes(file, size);
  const Bytes compression = takeBytes(file, 1);
  if (maskCrc(crc32c(compression, crc32c(block))) != takeLittleEndian(file, 4)) {
    fail(ErrorCode::Checksum, "the index block at byte {} fails its CRC32C check", offset);
  }
  if (compression[0] > 1)
    fail(ErrorCode::Unsupported, "index compression {} is not supported", compression[0]);
  std::string inflated;
  if (compression[0] == 1) {
    inflated = decodeSnappy(block, budget);
    block = asBytes(inflated);
  }

  if (block.size() < 4) failDamaged();
  const uint64_t restartBytes = 4 * (littleEndian(block.last(4)) + 1);
  if (restartBytes > block.size()) failDamaged();
  block = block.first(block.size() - static_cast<size_t>(restartBytes));
  std::string key;
  while (!block.empty()) {
    const uint64_t shared = takeVarint(block);
    const uint64_t added = takeVarint(block);
    const uint64_t valueBytes = takeVarint(block);
    if (shared > key.size()) failDamaged();
    key.resize(static_cast<size_t>(shared));
    key += asText(takeBytes(block, added));
    budget.countKeyBytes(key.size());
    if (!rows.empty() && key <= rows.rbegin()->first) failDamaged();
    rows[key] = asText(takeBytes(block, valueBytes));
  }
  return offset + size;
}

/// Shares no prefix with the row before, so one restart point serves a whole block.
void putRow(std::string& block, std::string_view key, std::string_view value) {
  putVarint(block, 0);
  putVarint(block, key.size());
  putVarint(block, value.size());
  block += key;
  block += value;
}

/// Gives the block's handle.
std::string putBlock(std::string& file, std::string block) {
  putLittleEndian(block, 0, 4);
  putLittleEndian(block, 1, 4);
  std::string handle;
  putVarint(handle, file.size());
  putVarint(handle, block.size());
  block += '\0';
  file += block;
  putLittleEndian(file, maskCrc(crc32c(asBytes(block))), 4);
  return handle;
}

}  // namespace

uint32_t maskCrc(uint32_t crc) { return std::rotr(crc, 15) + 0xa282ead8; }

bool startsLikeTensorFlowIndex(Bytes head) {
  // The first row has the empty key, and a value that starts with the shard count. Snappy puts a length of
  // 1 to 3 bytes and a literal's tag of 1 to 3 bytes in front.
  const auto hasFirstRow = [&](size_t at) {
    return head.size() > at + 3 && head[at] == 0 && head[at + 1] == 0 && head[at + 2] >= 2 &&
           head[at + 3] == 8;
  };
  if (hasFirstRow(0)) return true;
  size_t at = 0;
  while (at < 3 && at < head.size() && head[at] >= 0x80) ++at;
  ++at;
  if (at >= head.size() || head[at] % 4 != 0) return false;
  return hasFirstRow(at + 1 + (head[at] / 4 >= 60 ? head[at] / 4 - 59 : 0));
}

SortedTable readSortedTable(Bytes file, ReadBudget& budget) {
  if (file.size() < kFooterBytes || littleEndian(file.last(8)) != kMagic) failCutShort("the index table");
  Bytes footer = file.last(kFooterBytes);
  SortedTable unused;
  SortedTable blocks;
  SortedTable rows;
  readBlock(file, footer, 0, budget, unused);
  readBlock(file, footer, 0, budget, blocks);
  uint64_t end = 0;
  for (const auto& block : blocks) {
    Bytes handle = asBytes(block.second);
    end = readBlock(file, handle, end, budget, rows);
  }
  return rows;
}

std::string writeSortedTable(const SortedTable& table) {
  // TensorFlow scans a block from its restart point, so small blocks keep its look-ups quick.
  std::string file;
  std::string block;
  std::string index;
  size_t left = table.size();
  for (const auto& [key, value] : table) {
    putRow(block, key, value);
    if (--left > 0 && block.size() < kBlockBytes) continue;
    putRow(index, key, putBlock(file, block));
    block.clear();
  }
  std::string footer = putBlock(file, {});
  footer += putBlock(file, index);
  footer.resize(kFooterBytes - 8);
  putLittleEndian(footer, kMagic, 8);
  return file + footer;
}

}  // namespace reflexarc
