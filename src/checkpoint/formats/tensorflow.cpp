#include <algorithm>

#include "checkpoint/formats/extents.h"
#include "checkpoint/formats/readers.h"
#include "checkpoint/formats/tensorflow_records.h"
#include "checkpoint/formats/writers.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/crc.h"
#include "io/json.h"
#include "io/protobuf.h"
#include "io/sorted_table.h"

namespace reflexarc {
namespace {

enum HeaderField : uint8_t { kShardCountField = 1, kEndiannessField = 2 };

constexpr int64_t kComplex64Dtype = 8;
constexpr int64_t kComplex128Dtype = 18;
constexpr int64_t kVariantDtype = 21;
constexpr int64_t kMaxShards = 99'999;
constexpr size_t kMaxSlices = 4096;
constexpr std::string_view kIndexSuffix = ".index";

class TensorFlowReader : public Reader {
 public:
  TensorFlowReader(Collector& collector, std::string_view prefix) : collector_(collector), prefix_(prefix) {
    collector.bytesInLaterFiles = kUnknown;
  }

  void feed(Bytes chunk) override {
    if (shard_ >= 0) return data_.feed(chunk);
    buffer_ += asText(chunk);
  }

  void finish() override {
    if (shard_ >= 0) return data_.finish();
    readIndex(readSortedTable(asBytes(buffer_), collector_));
    buffer_ = std::string();
  }

  std::optional<std::string> nextFile() override {
    while (++shard_ < std::ssize(shards_)) {
      Vector<Extent>& extents = shards_[static_cast<size_t>(shard_)];
      if (extents.empty()) continue;
      for (const Extent& extent : extents) collector_.bytesInLaterFiles -= extent.size;
      data_.start(collector_, std::move(extents),
                  [this](const Extent& extent, int64_t at, Bytes bytes) { receive(extent, at, bytes); });
      return shardName(prefix_, shard_, std::ssize(shards_));
    }
    return std::nullopt;
  }

 private:
  /// A whole tensor, or one box of a sliced one.
  struct Box {
    Dims start;
    Shape shape;
    uint32_t maskedCrc = 0;
    bool isWanted = false;
  };

  void readIndex(const SortedTable& rows) {
    if (rows.empty() || !rows.begin()->first.empty()) fail(ErrorCode::Format, "the index has no header");
    for (ProtoReader field(asBytes(rows.begin()->second)); field.next();) {
      if (field.number() == kShardCountField) {
        if (field.integer() < 0 || field.integer() > kMaxShards) {
          fail(ErrorCode::Limit, "{} shards are past the limit of {}", field.integer(), kMaxShards);
        }
        shards_.resize(static_cast<size_t>(field.integer()));
      } else if (field.number() == kEndiannessField && field.integer() != 0) {
        fail(ErrorCode::Unsupported, "big-endian TensorFlow checkpoints are not supported");
      }
    }
    collector_.bytesInLaterFiles = 0;
    for (const auto& [key, record] : rows) {
      if (!key.empty() && key[0] != '\0') addTensor(rows, key, decodeBundleEntry(asBytes(record)));
    }
    collector_.checkSupported();
  }

  void addTensor(const SortedTable& rows, const std::string& key, const BundleEntry& stored) {
    // The state of a dataset iterator, say: no variable holds such a thing.
    if (stored.dtype == kVariantDtype) return;
    const auto* code = std::find(std::begin(kTensorFlowDtypes), std::end(kTensorFlowDtypes), stored.dtype);
    const bool isKnown = code != std::end(kTensorFlowDtypes);
    const Dtype dtype = isKnown ? static_cast<Dtype>(code - kTensorFlowDtypes) : Dtype::Uint8;
    const size_t index = collector_.add(key, {dtype, stored.shape});
    StoredTensor& entry = collector_.entry(index);
    const bool hasGraph = rows.contains(kObjectGraphKey);
    if (hasGraph) {
      entry.path = pathOfTensorFlowKey(key);
      entry.isBookkeeping = key == kObjectGraphKey || key.ends_with(".ATTRIBUTES/OBJECT_CONFIG_JSON");
    } else {
      std::replace(entry.path.begin(), entry.path.end(), '/', '.');
    }
    if (!isKnown) {
      const bool isComplex = stored.dtype == kComplex64Dtype || stored.dtype == kComplex128Dtype;
      return collector_.noteUnsupported(key,
                                        isComplex ? "complex numbers" : format("dtype {}", stored.dtype));
    }
    const bool isWanted = key == kObjectGraphKey || collector_.wants(index, hasGraph);
    if (stored.slices.empty()) return addBox(index, stored, Dims(stored.shape.size()), isWanted);
    if (dtype == Dtype::String) return collector_.noteUnsupported(key, "sliced strings");
    addSlices(rows, index, stored, isWanted);
  }

  void addSlices(const SortedTable& rows, size_t index, const BundleEntry& whole, bool isWanted) {
    const std::string& key = collector_.entry(index).key;
    if (whole.slices.size() > kMaxSlices)
      fail(ErrorCode::Limit, "\"{}\" has over {} slices", key, kMaxSlices);
    const size_t rank = whole.shape.size();
    const size_t firstBox = boxes_.size();
    int64_t missing = elementCount(whole.shape);
    for (const Dims& slice : whole.slices) {
      const auto row = rows.find(sliceKey(key, slice));
      if (row == rows.end()) fail(ErrorCode::Format, "a slice of \"{}\" is missing", key);
      const BundleEntry piece = decodeBundleEntry(asBytes(row->second));
      bool fits = slice.size() == 2 * rank && piece.shape.size() == rank && piece.dtype == whole.dtype;
      Dims start;
      for (size_t axis = 0; fits && axis < rank; ++axis) {
        start.push_back(slice[2 * axis]);
        fits = start[axis] >= 0 && piece.shape[axis] >= 0 &&
               piece.shape[axis] <= whole.shape[axis] - start[axis];
      }
      for (size_t other = firstBox; fits && other < boxes_.size(); ++other) {
        fits = !overlaps(boxes_[other], start, piece.shape);
      }
      if (!fits) fail(ErrorCode::Format, "a slice of \"{}\" does not fit it", key);
      missing -= elementCount(piece.shape);
      addBox(index, piece, std::move(start), isWanted);
    }
    if (missing != 0) fail(ErrorCode::Format, "the slices of \"{}\" do not cover it", key);
  }

  static bool overlaps(const Box& box, const Dims& start, const Shape& shape) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t end = std::min(box.start[axis] + box.shape[axis], start[axis] + shape[axis]);
      if (end <= std::max(box.start[axis], start[axis])) return false;
    }
    return true;
  }

  void addBox(size_t index, const BundleEntry& stored, Dims start, bool isWanted) {
    const StoredTensor& entry = collector_.entry(index);
    const auto bytes = static_cast<int64_t>(byteCount(entry.type.dtype, stored.shape));
    if (stored.shard < 0 || stored.shard >= std::ssize(shards_) ||
        (entry.type.dtype == Dtype::String ? stored.size < bytes : stored.size != bytes)) {
      fail(ErrorCode::Format, "\"{}\" has a wrong size or shard", entry.key);
    }
    collector_.limits.check(stored.size, entry.key);
    collector_.bytesInLaterFiles += stored.size;
    shards_[static_cast<size_t>(stored.shard)].push_back({stored.offset, stored.size, index, boxes_.size()});
    boxes_.push_back({std::move(start), stored.shape, stored.maskedCrc, isWanted});
  }

  void receive(const Extent& extent, int64_t at, Bytes bytes) {
    StoredTensor& entry = collector_.entry(extent.entry);
    const Box& box = boxes_[extent.tag];
    const bool isString = entry.type.dtype == Dtype::String;
    if (isString) {
      buffer_ += asText(bytes);
    } else {
      crc_ = crc32c(bytes, at == 0 ? 0 : crc_);
      if (box.isWanted) place(entry, box, at, bytes);
    }
    if (at + std::ssize(bytes) < extent.size) return;

    Vector<std::string> strings;
    if (isString) strings = decodeStrings(asBytes(buffer_), elementCount(box.shape), crc_);
    buffer_.clear();
    if (maskCrc(crc_) != box.maskedCrc) fail(ErrorCode::Checksum, "\"{}\" fails its CRC32C check", entry.key);
    if (entry.key == kObjectGraphKey && strings.size() == 1) {
      collector_.checkpoint.objectGraph = decodeObjectGraph(asBytes(strings[0]));
    }
    if (box.isWanted) entry.strings = std::move(strings);
  }

  /// Writes the bytes of a box straight into the whole tensor, run by run.
  static void place(StoredTensor& entry, const Box& box, int64_t at, Bytes bytes) {
    const Shape& whole = entry.type.shape;
    if (box.shape == whole || bytes.empty()) return fillEntry(entry, at, bytes);
    const auto width = static_cast<int64_t>(itemSize(entry.type.dtype));
    const Dims strides = stridesOf(whole);
    int64_t origin = 0;
    int64_t run = 0;
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      origin += box.start[axis] * strides[axis];
      if (box.shape[axis] != whole[axis]) run = box.shape[axis] * strides[axis] * width;
    }
    while (!bytes.empty()) {
      const Bytes part = takeUpTo(bytes, run - at % run);
      fillEntry(entry, (origin + stridedOffset(at / width, box.shape, strides)) * width + at % width, part);
      at += std::ssize(part);
    }
  }

  Collector& collector_;
  std::string prefix_;
  /// The index, and later the string tensor that is arriving.
  std::string buffer_;
  Vector<Box> boxes_;
  Vector<Vector<Extent>> shards_;
  int64_t shard_ = -1;
  ExtentSplitter data_;
  uint32_t crc_ = 0;
};

/// A string of protobuf's text format, from its opening quote.
std::string unquote(std::string_view text) {
  const char quote = text.empty() ? '\0' : text[0];
  if (quote != '"' && quote != '\'') fail(ErrorCode::Format, "model_checkpoint_path needs a path in quotes");
  std::string value;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == quote) return value;
    if (text[at] == '\\' && at + 3 < text.size() && digitValue(text[at + 1]) < 4 &&
        digitValue(text[at + 2]) < 8 && digitValue(text[at + 3]) < 8) {
      value += static_cast<char>(digitValue(text[at + 1]) * 64 + digitValue(text[at + 2]) * 8 +
                                 digitValue(text[at + 3]));
      at += 3;
      continue;
    }
    // A lone backslash is a Windows path that someone has typed.
    if (text[at] == '\\' && text.substr(at + 1).find_first_of("\\\"'") == 0) ++at;
    value += text[at] == '\\' ? '/' : text[at];
  }
  failCutShort("model_checkpoint_path");
}

class StateReader : public Reader {
 public:
  explicit StateReader(Collector& collector) : collector_(collector) {
    collector.bytesInLaterFiles = kUnknown;
  }

  void feed(Bytes chunk) override {
    if (bundle_) return bundle_->feed(chunk);
    text_ += asText(chunk);
  }

  void finish() override {
    if (bundle_) return bundle_->finish();
    const std::string text = decodeTextFile(text_);
    for (std::string_view rest = text; !rest.empty();) {
      skipSpace(rest);
      if (takePrefix(rest, "model_checkpoint_path")) {
        rest = textAfter(rest, ":");
        skipSpace(rest);
        if (rest.empty()) failCutShort("model_checkpoint_path");
        prefix_ = unquote(rest);
      }
      rest.remove_prefix(std::min(rest.find_first_of("\r\n"), rest.size()));
    }
    if (prefix_.empty()) fail(ErrorCode::Format, "it has no model_checkpoint_path");
    // An absolute path is from the machine that trained; the files have moved with this one.
    const bool isAbsolute = prefix_[0] == '/' || prefix_.find(":/") != std::string::npos;
    if (isAbsolute) prefix_ = std::string(lastPart(prefix_));
  }

  std::optional<std::string> nextFile() override {
    if (bundle_) return bundle_->nextFile();
    bundle_ = makeTensorFlowReader(collector_, prefix_);
    return prefix_ + std::string(kIndexSuffix);
  }

 private:
  Collector& collector_;
  std::string text_;
  std::string prefix_;
  std::unique_ptr<Reader> bundle_;
};

}  // namespace

std::unique_ptr<Reader> makeTensorFlowReader(Collector& collector, std::string_view prefix) {
  return std::make_unique<TensorFlowReader>(collector, prefix);
}

std::unique_ptr<Reader> makeTensorFlowStateReader(Collector& collector) {
  return std::make_unique<StateReader>(collector);
}

WrittenFiles writeTensorFlow(const StoredCheckpoint& checkpoint, const std::string& stem) {
  // One shard, written by version 1.
  SortedTable rows;
  rows[{}] = "\x08\x01\x1a\x02\x08\x01";
  Vector<Bytes> parts;
  Vector<Tensor> encodedStrings;
  BundleEntry stored;
  const auto put = [&](const StoredTensor& entry) {
    uint32_t crc = 0;
    if (entry.type.dtype == Dtype::String) {
      encodedStrings.push_back(joinBytes({asBytes(encodeStrings(entry.strings, crc))}));
      parts.push_back(encodedStrings.back().bytes());
    } else {
      parts.push_back(entry.tensor.bytes());
      crc = crc32c(parts.back());
    }
    stored.dtype = kTensorFlowDtypes[static_cast<size_t>(entry.type.dtype)];
    stored.shape = entry.type.shape;
    stored.offset += stored.size;
    stored.size = std::ssize(parts.back());
    stored.maskedCrc = maskCrc(crc);
    if (rows.contains(entry.key)) fail(ErrorCode::Structure, "the key \"{}\" is empty or taken", entry.key);
    rows[entry.key] = encodeBundleEntry(stored);
  };
  for (const StoredTensor& entry : checkpoint.tensors) {
    if (entry.key != kObjectGraphKey) put(entry);
  }
  if (!checkpoint.objectGraph.empty()) {
    StoredTensor graph;
    graph.key = kObjectGraphKey;
    graph.type.dtype = Dtype::String;
    graph.strings.push_back(encodeObjectGraph(checkpoint.objectGraph));
    put(graph);
  }
  return {{stem + std::string(kIndexSuffix), joinBytes({asBytes(writeSortedTable(rows))})},
          {shardName(stem, 0, 1), joinBytes(parts)}};
}

}  // namespace reflexarc
