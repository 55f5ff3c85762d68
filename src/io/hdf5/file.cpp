#include "io/hdf5/file.h"

#include <algorithm>

#include "core/error.h"
#include "io/bytes.h"
#include "io/hdf5/chunks.h"
#include "io/hdf5/filters.h"

namespace reflexarc::hdf5 {
namespace {

enum LayoutClass : uint8_t { kCompact, kContiguous, kChunked };
constexpr uint8_t kFirstLayoutVersion = 3;
constexpr uint8_t kLastLayoutVersion = 5;

std::string unsupportedStorage(const Header& header) {
  Cursor layout = header.get(MessageType::Layout);
  const uint8_t version = layout.byte();
  if (version < kFirstLayoutVersion || version > kLastLayoutVersion)
    return format("HDF5 layout version {}", version);
  if (layout.byte() > kChunked || header.find(MessageType::ExternalFiles)) return "data in other files";
  return Filters(header.find(MessageType::Filters)).unsupported();
}

/// Gives every element the value of those that were never written.
void fill(const Header& header, size_t elementBytes, const Tensor& data) {
  std::fill_n(data.data(), data.size(), 0);
  std::optional<Cursor> message = header.find(MessageType::FillValue);
  if (!message) return;
  const bool hasValue = message->byte() < 3 ? message->skip(2).byte() != 0 : (message->byte() & 0x20) != 0;
  if (!hasValue || message->number(4) != elementBytes) return;
  const Bytes value = message->bytes(elementBytes);
  for (size_t at = 0; at < data.size(); at += elementBytes)
    std::copy(value.begin(), value.end(), data.data() + at);
}

/// How much of a chunk lies inside its dataset, along each axis.
Shape extentOf(const Chunk& chunk, const Shape& chunkShape, const Shape& shape) {
  Shape extent;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto start = static_cast<int64_t>(std::min<uint64_t>(chunk.origin[axis], shape[axis]));
    extent.push_back(std::min(chunkShape[axis], shape[axis] - start));
  }
  return extent;
}

}  // namespace

File::File(Tensor bytes, ReadLimits limits)
    : bytes_(std::move(bytes)), limits_(limits), image_(bytes_.bytes()) {
  std::vector<Address> ancestors;
  visit("", image_.root, ancestors);
}

void File::visit(const std::string& path, Address address, std::vector<Address>& ancestors) {
  // A group may link to one above it.
  if (std::find(ancestors.begin(), ancestors.end(), address) != ancestors.end()) return;
  if (ancestors.size() > kMaxNesting)
    fail(ErrorCode::Limit, "its groups are nested deeper than {}", kMaxNesting);
  image_.spend(path.size() + sizeof(Dataset));
  const auto [place, isNew] = objects_.emplace(path, Header(image_, address));
  if (!isNew) failDamaged(format("\"{}\" occurs twice", path));
  const Header& header = place->second;
  if (header.find(MessageType::Layout)) {
    const ArrayType array = typeOf(path);
    datasets_.push_back(
        {path, array.type, array.unsupported != nullptr ? array.unsupported : unsupportedStorage(header)});
    return;
  }
  ancestors.push_back(address);
  for (const Link& link : header.links())
    visit(path.empty() ? link.name : format("{}/{}", path, link.name), link.target, ancestors);
  ancestors.pop_back();
}

const Header& File::datasetAt(const std::string& path) const {
  const auto found = objects_.find(path);
  if (found == objects_.end() || !found->second.find(MessageType::Layout))
    fail(ErrorCode::Format, "it has no dataset \"{}\"", path);
  return found->second;
}

ArrayType File::typeOf(const std::string& path) {
  const Header& header = datasetAt(path);
  ArrayType array(header.get(MessageType::Datatype), header.get(MessageType::Dataspace));
  // NumPy has no bfloat16, so Keras stores its bits and says so beside them.
  if (array.isOpaque && array.elementBytes == 2 && join(textAttribute(path, "dtype")) == "bfloat16") {
    array.type.dtype = Dtype::Bfloat16;
  }
  return array;
}

Tensor File::readNumbers(const std::string& path) {
  const ArrayType array = typeOf(path);
  if (array.type.dtype == Dtype::String) fail(ErrorCode::Format, "\"{}\" holds text, not numbers", path);
  try {
    return array.numbers(readBytes(datasetAt(path), array));
  } catch (const Error& error) {
    throw error.within(path);
  }
}

std::vector<std::string> File::readStrings(const std::string& path) {
  const ArrayType array = typeOf(path);
  return array.strings(image_.over(readBytes(datasetAt(path), array).bytes()));
}

void File::countDecoded(uint64_t bytes) {
  decodedBytes_ += bytes;
  // Chunks are counted on top of the datasets that they fill.
  limits_.check(decodedBytes_ / 2, "its data");
}

Tensor File::readBytes(const Header& header, const ArrayType& array) {
  const std::string unsupported =
      array.unsupported != nullptr ? array.unsupported : unsupportedStorage(header);
  if (!unsupported.empty()) fail(ErrorCode::Unsupported, "not supported: {}", unsupported);
  checkRank(array.type.shape);
  const size_t size = array.byteCount();
  limits_.check(size, "a dataset");
  countDecoded(size);
  Cursor layout = header.get(MessageType::Layout);
  const uint8_t version = layout.byte();
  const uint8_t kind = layout.byte();
  if (kind == kCompact) return joinBytes({layout.skip(2).bytes(size)});
  if (kind == kContiguous) {
    if (const Address start = layout.address(); start != kUndefined)
      return joinBytes({image_.at(start).bytes(size)});
  }
  Tensor data(Dtype::Uint8, {static_cast<int64_t>(size)});
  fill(header, array.elementBytes, data);
  if (kind == kChunked && size > 0) readChunks(header, array, layout, version, data.data());
  return data;
}

void File::readChunks(const Header& header, const ArrayType& array, Cursor layout, uint8_t version,
                      uint8_t* out) {
  const Filters filters(header.find(MessageType::Filters));
  const Chunks chunks(layout, version, array, !filters.isEmpty());
  const Shape& shape = array.type.shape;
  const Dims toStrides = stridesOf(shape);
  const Dims fromStrides = stridesOf(chunks.shape);
  for (const Chunk& chunk : chunks.written) {
    const Shape extent = extentOf(chunk, chunks.shape, shape);
    const int64_t count = elementCount(extent);
    if (count == 0) continue;
    countDecoded(std::max<uint64_t>(chunks.byteCount, std::min<uint64_t>(chunk.storedBytes, bytes_.size())));
    const uint64_t skipped =
        chunks.filtersEdges || extent == chunks.shape ? chunk.skippedFilters : UINT64_MAX;
    const std::string data = filters.undo(image_.at(chunk.address).bytes(chunk.storedBytes), skipped,
                                          chunks.byteCount, array.elementBytes);
    for (int64_t first = 0; first < count; first += extent.back()) {
      int64_t from = 0;
      int64_t to = 0;
      int64_t rest = first;
      for (size_t axis = shape.size(); axis-- > 0; rest /= extent[axis]) {
        from += rest % extent[axis] * fromStrides[axis];
        to += (static_cast<int64_t>(chunk.origin[axis]) + rest % extent[axis]) * toStrides[axis];
      }
      std::memcpy(out + to * array.elementBytes, data.data() + from * array.elementBytes,
                  extent.back() * array.elementBytes);
    }
  }
}

std::vector<std::string> File::textAttribute(const std::string& path, std::string_view name) {
  const auto found = objects_.find(path);
  if (found == objects_.end()) return {};
  for (Cursor message : found->second.attributes()) {
    const uint8_t version = message.byte();
    const bool hasSharedType = (message.byte() & 1) != 0 && version > 1;
    Cursor sizes = message.part(version < 3 ? 6 : 7);
    const auto field = [&] {
      return message.part(version == 1 ? paddedToEight(sizes.number(2)) : sizes.number(2));
    };
    if (field().text() != name) continue;
    const Cursor datatype = field();
    const ArrayType array(hasSharedType ? Header::sharedMessage(datatype, MessageType::Datatype) : datatype,
                          field());
    if (array.type.dtype == Dtype::String) return array.strings(message);
  }
  return {};
}

}  // namespace reflexarc::hdf5
