#include "io/flatbuffers.h"

#include "core/error.h"

namespace reflexarc {
namespace {

constexpr size_t kOffsetBytes = 4;
constexpr size_t kEntryBytes = 2;
/// A vtable begins with its own size and that of its table.
constexpr size_t kVtableHeaderBytes = 4;

/// The integer of `width` bytes at `at`, which may have wrapped below zero.
uint64_t flexInteger(Bytes buffer, uint64_t at, size_t width) {
  takeBytes(buffer, at);
  return takeLittleEndian(buffer, width);
}

}  // namespace

FlatTable FlatTable::root(Bytes file) { return {file, 0}; }

FlatTable::FlatTable(Bytes file, uint64_t reference) : file_(file) {
  start_ = reference + load<uint32_t>(reference);
  const int64_t vtable = static_cast<int64_t>(start_) - load<int32_t>(start_);
  if (vtable < 0 || load<uint16_t>(vtable) < kVtableHeaderBytes) {
    fail(ErrorCode::Format, "the table at byte {} is malformed", start_);
  }
  fieldOffsets_ = range(vtable, load<uint16_t>(vtable)).subspan(kVtableHeaderBytes);
}

Bytes FlatTable::range(uint64_t offset, uint64_t size) const {
  if (offset > file_.size() || size > file_.size() - offset) {
    fail(ErrorCode::Truncated, "the file is cut short or damaged: it points past its {} bytes", file_.size());
  }
  return file_.subspan(offset, size);
}

uint64_t FlatTable::placeOf(size_t field) const {
  if (field >= fieldOffsets_.size() / kEntryBytes) return 0;
  const auto offset = loadAs<uint16_t>(&fieldOffsets_[field * kEntryBytes]);
  return offset == 0 ? 0 : start_ + offset;
}

FlatTable FlatTable::table(size_t field) const {
  const uint64_t at = placeOf(field);
  return at == 0 ? FlatTable() : FlatTable(file_, at);
}

Bytes FlatTable::elements(size_t field, size_t width) const {
  const uint64_t at = placeOf(field);
  if (at == 0) return {};
  const uint64_t vector = at + load<uint32_t>(at);
  return range(vector + kOffsetBytes, uint64_t{load<uint32_t>(vector)} * width);
}

Vector<FlatTable> FlatTable::tables(size_t field) const {
  const Bytes references = elements(field, kOffsetBytes);
  Vector<FlatTable> all;
  for (size_t at = 0; at < references.size(); at += kOffsetBytes) {
    all.push_back(FlatTable(file_, &references[at] - file_.data()));
  }
  return all;
}

Vector<std::string_view> flexStrings(Bytes buffer) {
  constexpr uint64_t kStringType = 5;
  constexpr uint64_t kVectorType = 10;
  // A packed type has the logarithm of its value's width in the low two bits.
  const auto widthOf = [](uint64_t packed, uint64_t expected) {
    if (packed >> 2 != expected) fail(ErrorCode::Format, "expected a FlexBuffer of strings");
    return size_t{1} << (packed & 3);
  };
  const uint64_t end = buffer.size();
  const size_t rootWidth = flexInteger(buffer, end - 1, 1);
  const size_t width = widthOf(flexInteger(buffer, end - 2, 1), kVectorType);
  if (rootWidth > sizeof(uint64_t)) fail(ErrorCode::Format, "a FlexBuffer's root is too wide");
  const uint64_t root = end - 2 - rootWidth;
  const uint64_t vector = root - flexInteger(buffer, root, rootWidth);
  const uint64_t count = flexInteger(buffer, vector - width, width);

  Vector<std::string_view> strings;
  for (uint64_t at = 0; at < count; ++at) {
    const size_t lengthWidth = widthOf(flexInteger(buffer, vector + count * width + at, 1), kStringType);
    const uint64_t item = vector + at * width;
    Bytes rest = buffer;
    takeBytes(rest, item - flexInteger(buffer, item, width) - lengthWidth);
    strings.push_back(asText(takeBytes(rest, takeLittleEndian(rest, lengthWidth))));
  }
  return strings;
}

}  // namespace reflexarc
