#include "io/hdf5/file.h"

#include <algorithm>

#include "core/error.h"
#include "io/bytes.h"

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
void fill(const Header& header, const ArrayType& array, const Tensor& data) {
  const size_t elementBytes = array.elementBytes;
  std::fill_n(data.data(), data.size(), 0);
  std::optional<Cursor> message = header.find(MessageType::FillValue);
  if (!message) return;
  const bool hasValue = message->byte() < 3 ? message->skip(2).byte() != 0 : (message->byte() & 0x20) != 0;
  if (!hasValue || message->number(4) != elementBytes) return;
  const Bytes value = message->bytes(elementBytes);
  for (size_t at = 0; at < data.size(); at += elementBytes)
    std::copy(value.begin(), value.end(), data.data() + at);
  array.decode(data.data(), data.size());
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
  Vector<Address> ancestors;
  visit("", image_.root, ancestors);
}

void File::visit(const std::string& path, Address address, Vector<Address>& ancestors) {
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
    return {array.type.dtype, array.type.shape, readBytes(path, array).storage()};
  } catch (const Error& error) {
    throw error.within(path);
  }
}

Vector<std::string> File::readStrings(const std::string& path) {
  const ArrayType array = typeOf(path);
  const Tensor data = readBytes(path, array);
  while (work()) {
  }
  return array.strings(image_.over(data.bytes()));
}

void File::countDecoded(uint64_t bytes) {
  decodedBytes_ += bytes;
  // Chunks are counted on top of the datasets that they fill.
  limits_.check(decodedBytes_ / 2, "its data");
}

Tensor File::takeStored(Bytes stored, const ArrayType& array) const {
  const auto offset = static_cast<size_t>(stored.data() - bytes_.data());
  if (array.isNative() && !stored.empty() && offset % array.elementBytes == 0)
    return {Dtype::Uint8, {std::ssize(stored)}, Storage(bytes_.storage(), bytes_.data() + offset)};
  Tensor data = joinBytes({stored});
  array.decode(data.data(), data.size());
  return data;
}

Tensor File::readBytes(const std::string& path, const ArrayType& array) {
  const Header& header = datasetAt(path);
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
  if (kind == kCompact) return takeStored(layout.skip(2).bytes(size), array);
  if (kind == kContiguous) {
    if (const Address start = layout.address(); start != kUndefined)
      return takeStored(image_.at(start).bytes(size), array);
  }
  Tensor data(Dtype::Uint8, {static_cast<int64_t>(size)});
  fill(header, array, data);
  if (kind == kChunked && size > 0) {
    const Filters filters(header.find(MessageType::Filters));
    unpackings_.push_back({path, array, filters, Chunks(layout, version, array, !filters.isEmpty()), data});
  }
  return data;
}

bool File::work() {
  constexpr uint64_t kBytesPerTurn = 1 << 19;
  constexpr uint64_t kBytesPerChunk = 256;
  for (uint64_t done = 0; done < kBytesPerTurn && !unpackings_.empty();) {
    Unpacking& dataset = unpackings_.front();
    if (dataset.chunks.written.empty()) {
      unpackings_.pop_front();
      continue;
    }
    try {
      unpack(dataset, dataset.chunks.written.back());
    } catch (const Error& error) {
      throw error.within(dataset.path);
    }
    dataset.chunks.written.pop_back();
    done += dataset.chunks.byteCount + kBytesPerChunk;
  }
  return !unpackings_.empty();
}

void File::unpack(const Unpacking& dataset, const Chunk& chunk) {
  const Chunks& chunks = dataset.chunks;
  const Shape& shape = dataset.array.type.shape;
  const size_t elementBytes = dataset.array.elementBytes;
  const Shape extent = extentOf(chunk, chunks.shape, shape);
  const int64_t count = elementCount(extent);
  if (count == 0) return;
  countDecoded(std::max<uint64_t>(chunks.byteCount, std::min<uint64_t>(chunk.storedBytes, bytes_.size())));
  const uint64_t skipped = chunks.filtersEdges || extent == chunks.shape ? chunk.skippedFilters : UINT64_MAX;
  std::string data = dataset.filters.undo(image_.at(chunk.address).bytes(chunk.storedBytes), skipped,
                                          chunks.byteCount, elementBytes);
  dataset.array.decode(reinterpret_cast<uint8_t*>(data.data()), data.size());
  const Dims toStrides = stridesOf(shape);
  const Dims fromStrides = stridesOf(chunks.shape);
  for (int64_t first = 0; first < count; first += extent.back()) {
    int64_t from = 0;
    int64_t to = 0;
    int64_t rest = first;
    for (size_t axis = shape.size(); axis-- > 0; rest /= extent[axis]) {
      from += rest % extent[axis] * fromStrides[axis];
      to += (static_cast<int64_t>(chunk.origin[axis]) + rest % extent[axis]) * toStrides[axis];
    }
    std::memcpy(dataset.data.data() + to * elementBytes, data.data() + from * elementBytes,
                extent.back() * elementBytes);
  }
}

Vector<std::string> File::textAttribute(const std::string& path, std::string_view name) {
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
