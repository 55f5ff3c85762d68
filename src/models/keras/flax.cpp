#include "models/keras/flax.h"

#include <algorithm>

#include "io/bytes.h"
#include "io/msgpack.h"
#include "io/scanning.h"

namespace reflexarc::keras {
namespace {

using Kind = MsgpackHead::Kind;

enum Extension : uint8_t { kArray = 1, kScalar = 3 };
constexpr uint64_t kMaxTextBytes = 1 << 16;

/// An array is an extension that holds the MessagePack of `[shape, dtype, bytes]`. Values of other kinds,
/// such as Python's own numbers, are passed by.
class FlaxReader : public Reader {
 public:
  explicit FlaxReader(Collector& collector) : collector_(collector) {}

  void feed(Bytes chunk) override {
    while (takeContent(chunk)) {
      const std::optional<MsgpackHead> head = decoder_.takeHead(chunk);
      if (!head) return;
      read(*head);
    }
  }

  void finish() override {
    if (expected_ != Part::End) failCutShort(open_.empty() ? "its first value" : format("\"{}\"", path()));
  }

 private:
  enum class Part : uint8_t {
    Key,
    KeyText,
    Value,
    Passed,
    Triple,
    Shape,
    Size,
    Dtype,
    DtypeText,
    Data,
    DataBytes,
    End
  };

  struct Container {
    bool isMap = false;
    uint64_t count = 0;
    uint64_t done = 0;
    /// Of the item that is being read.
    std::string key;
  };

  std::string path() const {
    std::string joined;
    for (const Container& container : open_) joined = joinPath(joined, container.key);
    return joined;
  }

  /// Takes what is left of a string or of data, and says whether a head comes next.
  bool takeContent(Bytes& chunk) {
    if (expected_ == Part::KeyText || expected_ == Part::DtypeText) {
      const bool isKey = expected_ == Part::KeyText;
      if (!gather(isKey ? open_.back().key : dtype_, chunk, left_)) return false;
      expected_ = isKey ? Part::Value : Part::Data;
    } else if (expected_ == Part::Passed || expected_ == Part::DataBytes) {
      const Bytes part = takeUpTo(chunk, left_);
      if (expected_ == Part::DataBytes)
        std::copy(part.begin(), part.end(), data_.data() + (data_.byteCount() - left_));
      left_ -= part.size();
      if (left_ > 0) return false;
      if (expected_ == Part::DataBytes && data_.dtype() == Dtype::Bool) {
        for (uint8_t& flag : std::span(data_.data(), data_.size())) flag = flag != 0 ? 1 : 0;
      }
      endValue();
    }
    return true;
  }

  void read(const MsgpackHead& head) {
    switch (expected_) {
      case Part::Key:
        return readKey(head);
      case Part::Value:
        return readValue(head);
      case Part::Triple:
        expect(head.kind == Kind::Array && head.length == 3);
        expected_ = Part::Shape;
        return;
      case Part::Shape:
        expect(head.kind == Kind::Array);
        if (head.length > kMaxRank) fail(ErrorCode::Limit, "\"{}\" has over {} axes", path(), kMaxRank);
        shape_.clear();
        left_ = head.length;
        expected_ = left_ > 0 ? Part::Size : Part::Dtype;
        return;
      case Part::Size:
        expect(head.kind == Kind::Integer);
        shape_.push_back(head.integer);
        if (--left_ == 0) expected_ = Part::Dtype;
        return;
      case Part::Dtype:
        dtype_.clear();
        return startText(head, Part::DtypeText);
      case Part::Data:
        return startData(head);
      default:
        fail(ErrorCode::Format, "there are bytes after the last value");
    }
  }

  void expect(bool isRight) const {
    if (!isRight) fail(ErrorCode::Format, "\"{}\" is not as Flax writes it", path());
  }

  void startText(const MsgpackHead& head, Part part) {
    expect((head.kind == Kind::String || head.kind == Kind::Binary) && head.length <= kMaxTextBytes);
    left_ = head.length;
    expected_ = part;
  }

  void readKey(const MsgpackHead& head) {
    open_.back().key = head.kind == Kind::Integer ? format("{}", head.integer) : "";
    expected_ = Part::Value;
    if (head.kind != Kind::Integer) startText(head, Part::KeyText);
  }

  void readValue(const MsgpackHead& head) {
    if (head.kind == Kind::Map || head.kind == Kind::Array) {
      if (open_.size() == kMaxNesting) fail(ErrorCode::Limit, "it is nested deeper than {}", kMaxNesting);
      open_.push_back({head.kind == Kind::Map, head.length});
      return startItem();
    }
    left_ = head.length;
    const bool isArray = head.kind == Kind::Extension && (head.integer == kArray || head.integer == kScalar);
    expected_ = isArray ? Part::Triple : Part::Passed;
  }

  void startData(const MsgpackHead& head) {
    expect(head.kind == Kind::Binary || head.kind == Kind::String);
    left_ = head.length;
    expected_ = Part::Passed;
    if (indexOfWord("float32 float64 float16 bfloat16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool",
                    dtype_) < 0) {
      return collector_.noteUnsupported(path(), "dtype " + dtype_);
    }
    const TensorType type{parseDtype(dtype_), shape_};
    const size_t entry = collector_.add(path(), type);
    expect(type.byteCount() == left_);
    if (!collector_.wants(entry)) return;
    collector_.expectBytes(left_, "a tensor");
    collector_.entry(entry).tensor = data_ = Tensor(type.dtype, type.shape);
    expected_ = Part::DataBytes;
  }

  void endValue() {
    expected_ = Part::End;
    if (open_.empty()) return;
    ++open_.back().done;
    startItem();
  }

  void startItem() {
    Container& container = open_.back();
    if (container.done == container.count) {
      open_.pop_back();
      return endValue();
    }
    container.key = container.isMap ? "" : format("{}", container.done);
    expected_ = container.isMap ? Part::Key : Part::Value;
  }

  Collector& collector_;
  MsgpackDecoder decoder_;
  Vector<Container> open_;
  Part expected_ = Part::Value;
  /// Bytes of a string or of data, or sizes of a shape.
  uint64_t left_ = 0;
  Shape shape_;
  std::string dtype_;
  Tensor data_;
};

}  // namespace

std::unique_ptr<Reader> makeFlaxReader(Collector& collector) {
  return std::make_unique<FlaxReader>(collector);
}

}  // namespace reflexarc::keras
