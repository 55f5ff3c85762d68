#include "checkpoint/formats/numpy.h"

#include <algorithm>

#include "checkpoint/formats/pickled_tensors.h"
#include "checkpoint/formats/readers.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/json.h"

namespace reflexarc {
namespace {

/// In the order of Dtype.
constexpr std::string_view kTypeCodes = "f4 f8 i1 u1 i4 i8 b1 i2 u2 u4 u8 f2";
constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint64_t kMaxHeaderBytes = 1 << 20;
constexpr int64_t kMaxStrings = 1 << 22;

std::string stringItem(const NumpyType& type, Bytes item) {
  std::string text;
  while (!item.empty()) {
    if (type.letter == 'S') {
      text += asText(takeUpTo(item, item.size()));
    } else {
      putUtf8(text, static_cast<uint32_t>(std::min<uint64_t>(takeLittleEndian(item, 4), 0x10ffff)));
    }
  }
  text.resize(text.find_last_not_of('\0') + 1);
  return text;
}

Dims stridesInOrder(const Shape& shape, bool isFortran) {
  Dims strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    strides.push_back(isFortran ? elementCount(shape, 0, axis) : elementCount(shape, axis + 1, shape.size()));
  }
  return strides;
}

PickledArray arrayOf(const Pickled& dtype, Shape shape, bool isFortran, const Pickled& data) {
  Dims strides = stridesInOrder(shape, isFortran);
  return {NumpyType(dtype), std::move(shape), std::move(strides), false, &data};
}

/// Protocol 5 keeps an array's memory as it is, with the permutation of its axes if they are in neither
/// order.
PickledArray arrayFromBuffer(const Pickled& call) {
  PickledArray array =
      arrayOf(call.argument(1), call.argument(2).integers(), call.argument(3).text == "F", call.argument(0));
  if (call.argument(4).isNone()) return array;
  const Dims order = call.argument(4).integers();
  const Dims axes = dimRange(0, std::ssize(array.shape));
  if (!std::is_permutation(order.begin(), order.end(), axes.begin(), axes.end())) {
    fail(ErrorCode::Format, "an array has the invalid order of axes {}", order);
  }
  array.shape = pickDims(array.shape, order);
  array.strides = pickDims(array.strides, order);
  return array;
}

class NpyReader : public Reader {
 public:
  NpyReader(Collector& collector, std::string_view key) : collector_(collector), key_(key) {}

  void feed(Bytes chunk) override {
    if (!type_ && !takeHeader(chunk)) return;
    if (pickle_) return pickle_->feed(chunk);
    // More arrays may follow, from repeated saves to one file; NumPy loads the first too.
    const Bytes part = takeUpTo(chunk, size_ - received_);
    const int64_t width = type_->letter == 'U' ? 4 : std::max<int64_t>(type_->itemBytes, 1);
    const int64_t unswapped = received_ - received_ % width;
    if (storage_) std::copy(part.begin(), part.end(), storage_.data() + received_);
    received_ += std::ssize(part);
    if (storage_)
      type_->fixByteOrder(storage_.data() + unswapped, static_cast<size_t>(received_ - unswapped));
  }

  void finish() override {
    if (!type_) failCutShort("the header of an array");
    if (received_ < size_) failCutShort(format("an array, after {} of {} bytes", received_, size_));
    if (storage_) setNumpyEntry(collector_, index_, *type_, strides_, storage_);
    if (!pickle_) return;
    pickle_->finish();
    PickledTensors(collector_).list(*pickle_, key_);
  }

 private:
  bool takeHeader(Bytes& chunk) {
    if (!gather(header_, chunk, kMagic.size() + 2)) return false;
    if (!header_.starts_with(kMagic)) fail(ErrorCode::Format, "not an npy file");
    const size_t lengthBytes = header_[kMagic.size()] == 1 ? 2 : 4;
    const size_t start = kMagic.size() + 2 + lengthBytes;
    if (!gather(header_, chunk, start)) return false;
    const uint64_t length = littleEndian(asBytes(header_).first(start).last(lengthBytes));
    if (length > kMaxHeaderBytes) fail(ErrorCode::Limit, "the header is over {} bytes", kMaxHeaderBytes);
    if (!gather(header_, chunk, start + length)) return false;
    std::replace(header_.begin(), header_.end(), '"', '\'');
    readHeader();
    return true;
  }

  /// The header is a Python dict.
  std::string_view valueOf(const char* key) const {
    std::string_view value = textAfter(textAfter(header_, key), ":");
    skipSpace(value);
    if (value.empty()) fail(ErrorCode::Format, "the header has no {}", key);
    return value;
  }

  void readHeader() {
    std::string_view description = valueOf("'descr'");
    type_.emplace(takePrefix(description, "'") ? textBefore(description, "'") : "record");
    const bool isFortran = valueOf("'fortran_order'").starts_with("True");
    Shape shape;
    std::string_view sizes = textBefore(textAfter(valueOf("'shape'"), "("), ")");
    for (skipSpace(sizes); !sizes.empty(); skipSpace(sizes)) {
      if (digitValue(sizes[0]) > 9) fail(ErrorCode::Format, "the header has an invalid shape");
      shape.push_back(takeDigits(sizes));
      sizes = textAfter(sizes, ",");
    }
    if (type_->isObject()) {
      pickle_ = std::make_unique<Pickle>(collector_);
    } else if (!type_->dtype) {
      collector_.noteUnsupported(key_, "NumPy dtype " + type_->text);
    } else {
      index_ = collector_.add(key_, {*type_->dtype, shape});
      strides_ = stridesInOrder(shape, isFortran);
      size_ = elementCount(shape) * type_->itemBytes;
      collector_.expectBytes(size_, "the array");
      if (collector_.wants(index_)) storage_ = Tensor(Dtype::Uint8, {size_});
    }
  }

  Collector& collector_;
  std::string key_;
  std::string header_;
  std::optional<NumpyType> type_;
  Dims strides_;
  size_t index_ = 0;
  int64_t size_ = 0;
  int64_t received_ = 0;
  Tensor storage_;
  std::unique_ptr<Pickle> pickle_;
};

}  // namespace

NumpyType::NumpyType(std::string_view description) : text(description.substr(0, 40)) {
  isBigEndian = description.starts_with('>');
  if (description.find_first_of("<>|=") == 0) description.remove_prefix(1);
  if (description.empty()) return;
  const int index = indexOfWord(kTypeCodes, description);
  letter = description[0];
  description.remove_prefix(1);
  itemBytes = std::min<int64_t>(takeDigits(description), 1 << 28) * (letter == 'U' ? 4 : 1);
  if (index >= 0) dtype = static_cast<Dtype>(index);
  if (letter == 'U' || letter == 'S') dtype = Dtype::String;
}

NumpyType::NumpyType(const Pickled& dtype)
    : NumpyType(dtype.state()[1].text.substr(0, 1) + dtype.argument(0).text.substr(0, 40)) {}

void NumpyType::fixByteOrder(uint8_t* items, size_t bytes) const {
  const auto width = static_cast<size_t>(letter == 'U' ? 4 : itemBytes);
  if (!isBigEndian || letter == 'S') return;
  for (size_t at = 0; at + width <= bytes; at += width) std::reverse(items + at, items + at + width);
}

std::optional<PickledArray> PickledArray::of(const Pickled& object) {
  const bool isJax = object.name() == "jax._src.array._reconstruct_array";
  if (object.kind != Pickled::Kind::Call || !(isJax || object.name().starts_with("numpy.")))
    return std::nullopt;
  const std::string_view maker = lastPart(object.name(), '.');
  if (maker == "scalar")
    return PickledArray{NumpyType(object.argument(0)), {}, {}, true, &object.argument(1)};
  if (maker == "_frombuffer") return arrayFromBuffer(object);
  if (maker != "_reconstruct" && !isJax) return std::nullopt;
  const Pickled& state = isJax ? object.argument(2) : object.state();
  return arrayOf(state[2], state[1].integers(), state[3].number != 0, state[4]);
}

Tensor pickledBytes(const Pickled& object) {
  // Protocol 2 has no bytes: it holds text whose code points are the bytes.
  const bool isLatin1 = object.name() == "_codecs.encode";
  const Bytes source = asBytes(isLatin1 ? object.argument(0).text : object.text);
  Tensor bytes;
  if (isLatin1) {
    bytes = Tensor(Dtype::Uint8,
                   {std::count_if(source.begin(), source.end(), [](uint8_t byte) { return byte < 0xc0; })});
    uint8_t* next = bytes.data();
    uint8_t high = 0;
    for (const uint8_t byte : source) {
      if (byte < 0xc0) *next++ = byte < 0x80 ? byte : static_cast<uint8_t>(high << 6 | (byte & 0x3f));
      high = byte;
    }
  } else {
    bytes = joinBytes({source});
  }
  return bytes;
}

Tensor PickledArray::storage() const {
  Tensor bytes = pickledBytes(*data);
  type.fixByteOrder(bytes.data(), bytes.size());
  return bytes;
}

void setNumpyEntry(Collector& collector, size_t index, const NumpyType& type, Dims strides,
                   const Tensor& storage) {
  StoredTensor& entry = collector.entry(index);
  const Shape& shape = entry.type.shape;
  const int64_t count = elementCount(shape);
  if (count * type.itemBytes != static_cast<int64_t>(storage.size())) {
    fail(ErrorCode::Format, "\"{}\" is {} but has {} bytes", entry.key, entry.type.text(), storage.size());
  }

  if (entry.type.dtype != Dtype::String) return collector.setView(index, storage, {0, std::move(strides)});
  if (count > kMaxStrings) fail(ErrorCode::Limit, "\"{}\" has over {} strings", entry.key, kMaxStrings);
  const auto width = static_cast<size_t>(type.itemBytes);
  for (int64_t item = 0; item < count; ++item) {
    const auto place = static_cast<size_t>(stridedOffset(item, shape, strides));
    entry.strings.push_back(stringItem(type, storage.bytes().subspan(place * width, width)));
  }
}

Tensor pickledNumbers(const Pickled& object) {
  using Kind = Pickled::Kind;
  if (object.kind == Kind::Bool || object.kind == Kind::Integer || object.kind == Kind::Real) {
    return Tensor::full(Dtype::Float64, {}, object.number);
  }
  const std::optional<PickledArray> array = PickledArray::of(object);
  if (!array || !array->type.dtype || array->type.dtype == Dtype::String) {
    fail(ErrorCode::Format, "a pickle lacks numbers where they belong");
  }
  Collector scratch;
  scratch.add("an array", {*array->type.dtype, array->shape});
  setNumpyEntry(scratch, 0, array->type, array->strides, array->storage());
  while (scratch.work()) {
  }
  return scratch.entry(0).tensor;
}

std::unique_ptr<Reader> makeNpyReader(Collector& collector, std::string_view key) {
  return std::make_unique<NpyReader>(collector, key);
}

}  // namespace reflexarc
