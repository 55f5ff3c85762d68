#include <algorithm>

#include "checkpoint/formats/extents.h"
#include "checkpoint/formats/readers.h"
#include "checkpoint/formats/writers.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/json.h"

namespace reflexarc {
namespace {

/// In the order of Dtype.
constexpr std::string_view kDtypeNames = "F32 F64 I8 U8 I32 I64 BOOL I16 U16 U32 U64 F16 BF16";
constexpr const char* kMetadataKey = "__metadata__";
constexpr size_t kLengthBytes = 8;
/// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

class SafetensorsReader : public Reader {
 public:
  explicit SafetensorsReader(Collector& collector) : collector_(collector) {}

  void feed(Bytes chunk) override {
    if (!hasHeader_) {
      if (!gather(header_, chunk, kLengthBytes)) return;
      const uint64_t length = littleEndian(asBytes(header_).first(kLengthBytes));
      if (!gather(header_, chunk, kLengthBytes + 1)) return;
      if (header_[kLengthBytes] != '{') fail(ErrorCode::Format, "not a safetensors file");
      if (length > kMaxHeaderBytes) fail(ErrorCode::Limit, "the header is over {} bytes", kMaxHeaderBytes);
      collector_.expectBytes(length, "the header");
      if (!gather(header_, chunk, kLengthBytes + length)) return;
      readHeader();
    }
    data_.feed(chunk);
    if (data_.position() > data_.end()) fail(ErrorCode::Format, "there are bytes after the last tensor");
  }

  void finish() override {
    if (!hasHeader_) failCutShort("the header");
    data_.finish();
  }

 private:
  void readHeader() {
    Json header;
    try {
      header = parseJson(std::string_view(header_).substr(kLengthBytes));
    } catch (const Error& error) {
      // All of the header is here, so one that ends early is wrong and not cut.
      if (error.code() != ErrorCode::Truncated) throw;
      fail(ErrorCode::Format, "the header is not complete JSON");
    }
    header_ = std::string();
    Vector<Extent> extents;
    for (const auto& [key, value] : header.asMap()) {
      if (key == kMetadataKey) {
        if (value.is(Json::Kind::Map)) collector_.checkpoint.metadata = value;
        continue;
      }
      const std::string name = value["dtype"].asString();
      const int dtype = indexOfWord(kDtypeNames, name);
      const Dims range = value["data_offsets"].asDims();
      const bool isRange = range.size() == 2 && range[0] >= 0 && range[1] >= range[0];
      // The bytes of an unknown dtype are only passed over.
      const TensorType type = dtype < 0 ? TensorType{Dtype::Uint8, {isRange ? range[1] - range[0] : 0}}
                                        : TensorType{static_cast<Dtype>(dtype), value["shape"].asDims()};
      const size_t entry = collector_.add(key, type);
      if (dtype < 0) collector_.noteUnsupported(key, "dtype " + name);
      const auto size = static_cast<int64_t>(type.byteCount());
      if (!isRange || range[1] - range[0] != size) {
        fail(ErrorCode::Format, "\"{}\" is {}, which does not fill its offsets {}", key, type.text(), range);
      }
      extents.push_back({range[0], size, entry, dtype >= 0 && collector_.wants(entry)});
    }
    collector_.checkSupported();
    data_.start(collector_, std::move(extents), [this](const Extent& extent, int64_t at, Bytes bytes) {
      if (extent.tag != 0) fillEntry(collector_.entry(extent.entry), at, bytes);
    });
    hasHeader_ = true;
  }

  Collector& collector_;
  std::string header_;
  bool hasHeader_ = false;
  ExtentSplitter data_;
};

class ShardIndexReader : public Reader {
 public:
  explicit ShardIndexReader(Collector& collector) : collector_(collector) {
    collector.bytesInLaterFiles = kUnknown;
  }

  void feed(Bytes chunk) override {
    if (next_ == 0) {
      text_ += asText(chunk);
      return;
    }
    // PyTorch's sharded files have the same index.
    if (!shard_) {
      if (!gather(text_, chunk, kLengthBytes)) return;
      shard_ =
          text_.starts_with("PK\3\4") ? makeArchiveReader(collector_) : makeSafetensorsReader(collector_);
      shard_->feed(asBytes(text_));
    }
    shard_->feed(chunk);
  }

  void finish() override {
    if (next_ == 0) return readIndex();
    if (!shard_) failCutShort("the header");
    shard_->finish();
    if (next_ < shards_.size()) return;
    const Json files = index_["weight_map"];
    for (const auto& [key, file] : files.asMap()) {
      if (!collector_.has(key)) fail(ErrorCode::Format, "\"{}\" is not in {}", key, file.asString());
    }
  }

  std::optional<std::string> nextFile() override {
    if (next_ == shards_.size()) return std::nullopt;
    shard_.reset();
    text_.clear();
    if (next_ + 1 == shards_.size()) collector_.bytesInLaterFiles = 0;
    return shards_[next_++];
  }

 private:
  void readIndex() {
    index_ = parseJson(decodeTextFile(text_));
    const Json files = index_["weight_map"];
    if (!files.is(Json::Kind::Map)) {
      fail(ErrorCode::Format, "a JSON file with no \"weight_map\" is not the index of a sharded model");
    }
    std::map<std::string, size_t> seen;
    for (const Json::Entry& entry : files.asMap()) seen.emplace(entry.second.asString(), 0);
    for (const auto& file : seen) shards_.push_back(file.first);
  }

  Collector& collector_;
  std::string text_;
  Json index_;
  Vector<std::string> shards_;
  size_t next_ = 0;
  std::unique_ptr<Reader> shard_;
};

std::string_view nameOf(Dtype dtype) {
  std::string_view names = kDtypeNames;
  for (auto index = static_cast<int>(dtype); index > 0; --index) names = textAfter(names, " ");
  return textBefore(names, " ");
}

}  // namespace

std::unique_ptr<Reader> makeSafetensorsReader(Collector& collector) {
  return std::make_unique<SafetensorsReader>(collector);
}

std::unique_ptr<Reader> makeShardIndexReader(Collector& collector) {
  return std::make_unique<ShardIndexReader>(collector);
}

WrittenFiles writeSafetensors(const StoredCheckpoint& checkpoint, const std::string& stem) {
  Vector<std::string> fields;
  if (!checkpoint.metadata.isNull()) {
    for (const auto& [key, value] : checkpoint.metadata.asMap()) {
      fields.push_back(format("{}:{}", quoteJson(key), quoteJson(value.asString())));
    }
    fields = {format("\"{}\":{}", kMetadataKey, '{' + join(fields, ",") + '}')};
  }
  Vector<Bytes> parts(1);
  uint64_t offset = 0;
  // Widest first, so that every tensor is aligned.
  for (size_t width = 8; width > 0; width /= 2) {
    for (const StoredTensor& entry : checkpoint.tensors) {
      if (entry.type.dtype == Dtype::String || entry.key == kMetadataKey) {
        fail(ErrorCode::Unsupported, "safetensors cannot hold \"{}\", {}", entry.key, entry.type.text());
      }
      if (itemSize(entry.type.dtype) != width) continue;
      parts.push_back(entry.tensor.bytes());
      const std::string record =
          format(R"("dtype":"{}","shape":{},"data_offsets":[{},{}])", nameOf(entry.type.dtype),
                 entry.type.shape, offset, offset + parts.back().size());
      fields.push_back(format("{}:{}", quoteJson(entry.key), '{' + record + '}'));
      offset += parts.back().size();
    }
  }
  std::string json = '{' + join(fields, ",") + '}';
  while (json.size() % 8 != 0) json += ' ';
  std::string header;
  putLittleEndian(header, json.size(), kLengthBytes);
  header += json;
  parts[0] = asBytes(header);
  return {{stem + ".safetensors", joinBytes(parts)}};
}

}  // namespace reflexarc
