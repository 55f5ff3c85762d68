#include "io/hdf5/array_type.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/limits.h"
#include "io/bytes.h"
#include "io/hdf5/containers.h"

namespace reflexarc::hdf5 {
namespace {

enum Class : uint8_t {
  kInteger,
  kFloat,
  kTime,
  kString,
  kBits,
  kOpaque,
  kCompound,
  kReference,
  kEnum,
  kVariable
};

}  // namespace

ArrayType::ArrayType(Cursor datatype, Cursor dataspace) {
  readDatatype(datatype);
  readDataspace(dataspace);
}

void ArrayType::readDatatype(Cursor message) {
  int kind = message.byte() & 15;
  uint64_t flags = message.number(3);
  elementBytes = static_cast<size_t>(message.number(4));
  if (elementBytes == 0) failDamaged("an element has no size");
  bool isBool = false;
  if (kind == kEnum) {
    // h5py writes bool as the enumeration FALSE, TRUE. Any other is the integer that it is based on.
    const bool isPair = flags == 2;
    kind = message.byte() & 15;
    flags = message.number(3);
    isBool = isPair && elementBytes == 1 && message.skip(8).text() == "FALSE";
  }
  isInHeap_ = kind == kVariable && (flags & 15) == 1;
  isOpaque = kind == kOpaque;
  isBigEndian_ = !isOpaque && kind != kString && !isInHeap_ && (flags & 1) != 0;
  if (kind == kString || isInHeap_) {
    type.dtype = Dtype::String;
  } else if (kind > kOpaque || kind == kTime) {
    unsupported = "compound, complex and ragged elements";
  } else if (!std::has_single_bit(elementBytes) || elementBytes > 8 ||
             (kind == kFloat && elementBytes == 1)) {
    unsupported = "numbers of an unusual width";
  } else if (kind == kFloat) {
    const bool hasWideExponent = message.skip(5).byte() == 8;
    type.dtype = elementBytes == 8 ? Dtype::Float64 : Dtype::Float32;
    if (elementBytes == 2) type.dtype = hasWideExponent ? Dtype::Bfloat16 : Dtype::Float16;
  } else {
    constexpr Dtype kSigned[] = {Dtype::Int8, Dtype::Int16, Dtype::Int32, Dtype::Int64};
    constexpr Dtype kUnsigned[] = {Dtype::Uint8, Dtype::Uint16, Dtype::Uint32, Dtype::Uint64};
    const bool isSigned = kind == kInteger && (flags & 8) != 0;
    type.dtype = isBool ? Dtype::Bool : (isSigned ? kSigned : kUnsigned)[std::countr_zero(elementBytes)];
  }
}

void ArrayType::readDataspace(Cursor message) {
  constexpr uint8_t kNull = 2;
  const uint8_t version = message.byte();
  const size_t rank = message.byte();
  const bool canGrow = (message.byte() & 1) != 0;
  const bool isNull = message.byte() == kNull && version > 1;
  message.skip(version == 1 ? 4 : 0);
  for (size_t axis = 0; axis < rank; ++axis) {
    maxShape.push_back(message.length());
    if (maxShape.back() > INT64_MAX) failDamaged("a size is negative");
    type.shape.push_back(static_cast<int64_t>(maxShape.back()));
  }
  for (size_t axis = 0; canGrow && axis < rank; ++axis)
    maxShape[axis] = std::max(maxShape[axis], message.length());
  if (!isNull) return;
  type.shape = {0};
  maxShape = {0};
}

size_t ArrayType::byteCount() const {
  return reflexarc::byteCount(Dtype::Uint8, {elementCount(type.shape), static_cast<int64_t>(elementBytes)});
}

void ArrayType::decode(uint8_t* data, size_t size) const {
  uint8_t* const end = data + size;
  for (uint8_t* next = data; isBigEndian_ && next != end; next += elementBytes)
    std::reverse(next, next + elementBytes);
  for (uint8_t* next = data; type.dtype == Dtype::Bool && next != end; ++next) *next = *next != 0 ? 1 : 0;
}

Vector<std::string> ArrayType::strings(Cursor data) const {
  Image& image = data.image();
  Vector<std::string> strings;
  for (int64_t left = elementCount(type.shape); left > 0; --left) {
    image.spend(1);
    Cursor element = data.part(elementBytes);
    if (isInHeap_ && element.number(4) != 0) {
      const Address collection = element.address();
      element = image.over(globalHeapObject(image, collection, element.number(4)));
    } else if (isInHeap_) {
      element = image.over({});
    }
    strings.emplace_back(element.text());
  }
  return strings;
}

}  // namespace reflexarc::hdf5
