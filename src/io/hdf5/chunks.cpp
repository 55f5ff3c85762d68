#include "io/hdf5/chunks.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>

#include "core/error.h"
#include "io/hdf5/containers.h"

namespace reflexarc::hdf5 {
namespace {

enum Index : uint8_t { kOldTree, kSingle, kImplicit, kFixedArray, kExtensibleArray, kRecordTree };
constexpr size_t kMaskBytes = 4;

/// The entry of a chunk, by its number; none if it was never written.
using Entries = std::function<std::optional<Cursor>(uint64_t)>;

uint64_t dividedUp(uint64_t count, uint64_t size) { return count == 0 ? 0 : (count - 1) / size + 1; }

uint64_t powerOfTwo(uint64_t exponent) {
  if (exponent > 32) failDamaged("an index of chunks is wrong");
  return uint64_t{1} << exponent;
}

/// A block of entries. A long one is cut into pages, each with a checksum and a bit that says if it exists.
struct Block {
  size_t entryBytes = 0;
  uint64_t pageEntries = 0;

  uint64_t pagesFor(uint64_t count) const { return count > pageEntries ? dividedUp(count, pageEntries) : 0; }

  Cursor entry(Cursor entries, uint64_t index) const {
    return entries.skip(index * entryBytes).part(entryBytes);
  }

  std::optional<Cursor> pagedEntry(Cursor pages, Cursor bitmap, uint64_t firstBit, uint64_t index) const {
    const uint64_t page = index / pageEntries;
    const uint64_t bit = firstBit + page;
    if ((bitmap.skip(bit / 8).byte() << bit % 8 & 0x80) == 0) return std::nullopt;
    return entry(pages.skip((page + 1) * kChecksumBytes), index);
  }
};

/// Behind a block's version, its client and the address of its header.
Cursor bodyOf(Image& image, Address address, std::string_view signature) {
  return image.at(address, signature).skip(2 + image.addressBytes);
}

Entries fixedArray(Image& image, Address address) {
  Cursor header = image.at(address, "FAHD").skip(2);
  const Block block{header.byte(), powerOfTwo(header.byte())};
  const uint64_t pages = block.pagesFor(header.length());
  const Address data = header.address();
  return [=, &image](uint64_t index) -> std::optional<Cursor> {
    if (data == kUndefined) return std::nullopt;
    Cursor body = bodyOf(image, data, "FADB");
    if (pages == 0) return block.entry(body, index);
    const Cursor bitmap = body.part(dividedUp(pages, 8));
    return block.pagedEntry(body, bitmap, 0, index);
  };
}

/// The first entries lie in the index block. Later ones are in levels of data blocks, whose count and size
/// double in turns; the index block points at those of the first levels, and at a list for each later level.
class ExtensibleArray {
 public:
  ExtensibleArray(Image& image, Address address) : image_(&image) {
    Cursor header = image.at(address, "EAHD").skip(2);
    block_.entryBytes = header.byte();
    offsetBytes_ = dividedUp(header.byte(), 8);
    firstEntries_ = header.byte();
    smallestBlock_ = header.byte();
    smallestList_ = header.byte();
    block_.pageEntries = powerOfTwo(header.byte());
    indexBlock_ = header.skip(6 * image.lengthBytes).address();
    if (smallestBlock_ == 0 || smallestList_ == 0) failDamaged("an index of chunks is wrong");
  }

  std::optional<Cursor> operator()(uint64_t index) const {
    if (indexBlock_ == kUndefined) return std::nullopt;
    Cursor pointers = bodyOf(*image_, indexBlock_, "EAIB");
    if (index < firstEntries_) return block_.entry(pointers, index);
    pointers.skip(firstEntries_ * block_.entryBytes);
    index -= firstEntries_;

    uint64_t level = 0;
    uint64_t blocksBefore = 0;
    for (; index / entriesAt(level) >= blocksAt(level); ++level) {
      index -= entriesAt(level) * blocksAt(level);
      blocksBefore += blocksAt(level);
    }
    const uint64_t which = index / entriesAt(level);
    const uint64_t pages = block_.pagesFor(entriesAt(level));
    const uint64_t directLevels = 2 * std::countr_zero(smallestList_);
    Cursor bitmap = image_->over({});
    if (level >= directLevels) {
      const Address list = addressAt(pointers, 2 * (smallestList_ - 1) + level - directLevels);
      if (list == kUndefined) return std::nullopt;
      pointers = bodyOf(*image_, list, "EASB").skip(offsetBytes_);
      bitmap = pointers.part(blocksAt(level) * dividedUp(pages, 8));
      blocksBefore = 0;
    }
    const Address data = addressAt(pointers, blocksBefore + which);
    if (data == kUndefined) return std::nullopt;
    const Cursor entries = bodyOf(*image_, data, "EADB").skip(offsetBytes_);
    index %= entriesAt(level);
    return pages == 0 ? block_.entry(entries, index)
                      : block_.pagedEntry(entries, bitmap, which * pages, index);
  }

 private:
  static uint64_t blocksAt(uint64_t level) { return powerOfTwo(level / 2); }
  uint64_t entriesAt(uint64_t level) const { return powerOfTwo((level + 1) / 2) * smallestBlock_; }
  Address addressAt(Cursor list, uint64_t index) const {
    return list.skip(index * image_->addressBytes).address();
  }

  Image* image_;
  Block block_;
  uint64_t offsetBytes_ = 0;
  uint64_t firstEntries_ = 0;
  uint64_t smallestBlock_ = 0;
  uint64_t smallestList_ = 0;
  Address indexBlock_ = kUndefined;
};

/// An address and then, if there are filters, a size and a mask.
Chunk readEntry(Cursor entry, size_t plainBytes) {
  Chunk chunk{.address = entry.address(), .storedBytes = plainBytes};
  if (entry.rest().size() <= kMaskBytes) return chunk;
  chunk.storedBytes = entry.number(entry.rest().size() - kMaskBytes);
  chunk.skippedFilters = entry.number(kMaskBytes);
  return chunk;
}

/// Chunks are numbered row by row through the largest size that the dataset may take, an unlimited axis
/// first.
void addNumbered(Chunks& chunks, Image& image, const ArrayType& array,
                 const std::function<Chunk(uint64_t)>& chunkAt) {
  const size_t rank = chunks.shape.size();
  Dims order = dimRange(0, static_cast<int64_t>(rank));
  const auto unlimited =
      std::find(array.maxShape.begin(), array.maxShape.end(), kUndefined) - array.maxShape.begin();
  if (unlimited < std::ssize(order)) order = insertDim(eraseDim(order, unlimited), 0, unlimited);
  Shape grid;
  for (size_t axis = 0; axis < rank; ++axis) {
    grid.push_back(static_cast<int64_t>(dividedUp(array.type.shape[axis], chunks.shape[axis])));
  }
  const int64_t count = elementCount(grid);
  image.spend(count);
  const Dims strides = stridesOf(grid);
  for (int64_t place = 0; place < count; ++place) {
    Vector<uint64_t> origin(rank);
    uint64_t number = 0;
    for (const int64_t axis : order) {
      const int64_t position = place / strides[axis] % grid[axis];
      origin[axis] = position * chunks.shape[axis];
      number = number * dividedUp(array.maxShape[axis], chunks.shape[axis]) + position;
    }
    Chunk chunk = chunkAt(number);
    chunk.origin = std::move(origin);
    if (chunk.address != kUndefined) chunks.written.push_back(std::move(chunk));
  }
}

void addFromOldTree(Chunks& chunks, Image& image, Address root) {
  const size_t rank = chunks.shape.size();
  for (TreeLeaf leaf : leavesOfTree(image, root, 8 * (rank + 2))) {
    Chunk chunk{.address = leaf.child,
                .storedBytes = leaf.key.number(4),
                .skippedFilters = leaf.key.number(kMaskBytes)};
    while (chunk.origin.size() < rank) chunk.origin.push_back(leaf.key.number(8));
    chunks.written.push_back(std::move(chunk));
  }
}

void addFromRecordTree(Chunks& chunks, Image& image, Address header) {
  for (Cursor record : recordsOfTree(image, header)) {
    Chunk chunk = readEntry(record.part(record.rest().size() - 8 * chunks.shape.size()), chunks.byteCount);
    for (const int64_t size : chunks.shape) chunk.origin.push_back(record.number(8) * size);
    chunks.written.push_back(std::move(chunk));
  }
}

}  // namespace

Chunks::Chunks(Cursor layout, uint8_t version, const ArrayType& array, bool isFiltered) {
  Image& image = layout.image();
  const bool isOld = version == 3;
  filtersEdges = isOld || (layout.byte() & 1) == 0;
  const size_t rank = array.type.shape.size();
  // The size of an element counts as a last axis.
  if (layout.byte() != rank + 1 || rank == 0) failDamaged("a chunk's rank is not its dataset's");
  Address address = isOld ? layout.address() : kUndefined;
  const size_t sizeBytes = isOld ? 4 : layout.byte();
  while (shape.size() < rank) {
    shape.push_back(static_cast<int64_t>(layout.number(sizeBytes)));
    if (shape.back() <= 0) failDamaged("a chunk has no size");
  }
  layout.skip(sizeBytes);
  byteCount =
      reflexarc::byteCount(Dtype::Uint8, {elementCount(shape), static_cast<int64_t>(array.elementBytes)});

  const uint8_t index = isOld ? uint8_t{kOldTree} : layout.byte();
  if (index > kRecordTree) fail(ErrorCode::Unsupported, "HDF5 chunk index {} is not supported", index);
  Chunk single{Vector<uint64_t>(rank), kUndefined, byteCount};
  if (index == kSingle && isFiltered) {
    single.storedBytes = layout.length();
    single.skippedFilters = layout.number(kMaskBytes);
  }
  // An index's own header repeats its settings.
  constexpr size_t kSettingBytes[] = {0, 0, 0, 1, 5, 6};
  if (!isOld) address = layout.skip(kSettingBytes[index]).address();
  if (address == kUndefined) return;

  if (index == kOldTree) {
    addFromOldTree(*this, image, address);
  } else if (index == kRecordTree) {
    addFromRecordTree(*this, image, address);
  } else if (index == kSingle) {
    single.address = address;
    written.push_back(single);
  } else if (index == kImplicit) {
    addNumbered(*this, image, array, [&](uint64_t number) {
      return Chunk{{}, address + number * byteCount, byteCount};
    });
  } else {
    const Entries entries =
        index == kFixedArray ? fixedArray(image, address) : ExtensibleArray(image, address);
    addNumbered(*this, image, array, [&](uint64_t number) {
      const std::optional<Cursor> entry = entries(number);
      return entry ? readEntry(*entry, byteCount) : Chunk{};
    });
  }
}

}  // namespace reflexarc::hdf5
