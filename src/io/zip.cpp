#include "io/zip.h"

#include <utility>

#include "io/bytes.h"
#include "io/crc.h"
#include "io/inflate.h"

namespace reflexarc {
namespace {

constexpr uint64_t kLocalHeader = 0x04034b50;
constexpr uint64_t kDescriptor = 0x08074b50;
constexpr uint64_t kDirectoryEntry = 0x02014b50;
constexpr uint64_t kZip64End = 0x06064b50;
constexpr uint64_t kZip64Locator = 0x07064b50;
constexpr uint64_t kEnd = 0x06054b50;
constexpr size_t kLocalHeaderBytes = 30;
constexpr size_t kDirectoryEntryBytes = 46;
constexpr uint64_t kEncryptedFlag = 1;
constexpr uint64_t kDescriptorFlag = 8;
constexpr uint64_t kDeflateMethod = 8;

class GzipReader : public Reader {
 public:
  GzipReader(ReadBudget& budget, Reader& inner) : budget_(budget), inner_(inner) { ++budget_.inflating; }
  GzipReader(const GzipReader&) = delete;
  GzipReader& operator=(const GzipReader&) = delete;
  ~GzipReader() override { --budget_.inflating; }

  /// A file may be several members, one after the other. Whatever else follows one is ignored, as gzip does.
  void feed(Bytes chunk) override {
    while (!chunk.empty() && !isInPadding_) {
      if (!stream_) {
        if (!takeHeader(chunk)) return;
        stream_ = std::make_unique<DeflateStream>(budget_);
      }
      for (Bytes output = stream_->next(chunk); !output.empty(); output = stream_->next(chunk)) {
        crc_ = crc32(output, crc_);
        inner_.feed(output);
      }
      if (!gather(trailer_, chunk, 8)) return;
      if (littleEndian(asBytes(trailer_).first(4)) != std::exchange(crc_, 0))
        fail(ErrorCode::Checksum, "it fails its gzip CRC-32 check");
      stream_.reset();
      header_.clear();
      trailer_.clear();
    }
  }

  void finish() override {
    if (!header_.empty() && !isInPadding_) failCutShort("its gzip stream");
    inner_.finish();
  }

 private:
  /// After ten bytes come, if flagged, a sized extra field, two zero-ended strings and a CRC-16.
  bool takeHeader(Bytes& chunk) {
    isInPadding_ = header_.empty() && chunk[0] != 0x1f;
    if (isInPadding_) return false;
    size_t size = 10;
    if (!gather(header_, chunk, size)) return false;
    const char flags = header_[3];
    if ((flags & 4) != 0) {
      if (!gather(header_, chunk, size + 2)) return false;
      size += 2 + static_cast<size_t>(littleEndian(asBytes(header_).subspan(size, 2)));
    }
    for (const int flag : {8, 16}) {
      for (bool isOpen = (flags & flag) != 0; isOpen; isOpen = header_[size - 1] != 0) {
        if (!gather(header_, chunk, ++size)) return false;
        if (size > 1 << 17) fail(ErrorCode::Format, "the gzip header does not end");
      }
    }
    return gather(header_, chunk, size + (flags & 2));
  }

  ReadBudget& budget_;
  std::unique_ptr<DeflateStream> stream_;
  Reader& inner_;
  std::string header_;
  std::string trailer_;
  bool isInPadding_ = false;
  uint32_t crc_ = 0;
};

class TextReader : public Reader {
 public:
  explicit TextReader(std::string& text) : text_(text) { text.clear(); }
  void feed(Bytes chunk) override { text_ += asText(chunk); }
  void finish() override {}

 private:
  std::string& text_;
};

}  // namespace

bool isFileEntry(std::string_view name) { return !name.ends_with('/') && !name.starts_with("__MACOSX/"); }

std::unique_ptr<Reader> makeTextReader(std::string& text) { return std::make_unique<TextReader>(text); }

std::unique_ptr<Reader> makeGzipReader(ReadBudget& budget, Reader& inner) {
  return std::make_unique<GzipReader>(budget, inner);
}

DeflateStream::DeflateStream(ReadBudget& budget) : budget_(budget), inflater_(std::make_unique<Inflater>()) {
  ++budget_.inflating;
}

DeflateStream::~DeflateStream() { --budget_.inflating; }

Bytes DeflateStream::next(Bytes& input) {
  const Bytes output = inflater_->inflate(input);
  budget_.countInflated(output.size());
  return output;
}

bool DeflateStream::hasEnded() const { return inflater_->hasEnded(); }

void ZipReader::feed(Bytes chunk) {
  for (bool isComplete = true; isComplete && part_ != Part::End;) {
    if (part_ == Part::Record) {
      isComplete = takeRecord(chunk);
      continue;
    }
    try {
      isComplete = takeEntry(chunk);
    } catch (const Error& error) {
      throw error.within(name_);
    }
  }
}

void ZipReader::finish() {
  if (part_ != Part::End) failCutShort(part_ == Part::Record ? "the zip's records" : name_);
  if (balance_ != 0) fail(ErrorCode::Checksum, "the zip's directory does not match its entries");
}

uint64_t ZipReader::recordField(size_t offset, size_t width) const {
  return littleEndian(asBytes(record_).subspan(offset, width));
}

bool ZipReader::takeRecord(Bytes& chunk) {
  const auto has = [&](uint64_t size) { return gather(record_, chunk, size); };
  if (!has(4)) return false;
  switch (recordField(0, 4)) {
    case kLocalHeader:
      if (!has(kLocalHeaderBytes) || !has(kLocalHeaderBytes + recordField(26, 2) + recordField(28, 2)))
        return false;
      startEntry();
      break;
    case kDirectoryEntry: {
      if (!has(kDirectoryEntryBytes)) return false;
      const auto nameBytes = static_cast<size_t>(recordField(28, 2));
      if (!has(kDirectoryEntryBytes + nameBytes + recordField(30, 2) + recordField(32, 2))) return false;
      balance_ -= crc32(asBytes(record_).subspan(kDirectoryEntryBytes, nameBytes),
                        static_cast<uint32_t>(recordField(16, 4)));
      break;
    }
    case kZip64End:
      if (!has(12) || !has(12 + recordField(4, 2))) return false;
      break;
    case kZip64Locator:
      if (!has(20)) return false;
      break;
    case kEnd:
      if (!has(22) || !has(22 + recordField(20, 2))) return false;
      part_ = Part::End;
      break;
    default:
      fail(ErrorCode::Format, "the zip is damaged after \"{}\"", name_);
  }
  record_.clear();
  return true;
}

void ZipReader::startEntry() {
  Bytes rest = asBytes(record_).subspan(kLocalHeaderBytes);
  name_ = asText(takeBytes(rest, recordField(26, 2)));
  const uint64_t flags = recordField(6, 2);
  const uint64_t method = recordField(8, 2);
  if ((flags & kEncryptedFlag) != 0) fail(ErrorCode::Unsupported, "\"{}\" is encrypted", name_);
  if (method != 0 && method != kDeflateMethod) {
    fail(ErrorCode::Unsupported, "\"{}\" has zip compression {}; only deflate is supported", name_, method);
  }
  hasDescriptor_ = (flags & kDescriptorFlag) != 0;
  declaredCrc_ = static_cast<uint32_t>(recordField(14, 4));
  declaredSize_ = recordField(22, 4);
  isZip64_ = false;
  while (rest.size() >= 4) {
    const uint64_t id = takeLittleEndian(rest, 2);
    Bytes extra = takeUpTo(rest, takeLittleEndian(rest, 2));
    isZip64_ |= id == 1;
    if (id == 1 && declaredSize_ == UINT32_MAX) declaredSize_ = takeLittleEndian(extra, 8);
  }
  crc_ = 0;
  size_ = 0;
  part_ = hasDescriptor_ ? Part::StoredToDescriptor : Part::Stored;
  if (method == kDeflateMethod) {
    part_ = Part::Deflated;
    deflated_ = std::make_unique<DeflateStream>(budget_);
  }
  if (!hasDescriptor_) budget_.expectBytes(declaredSize_, name_);
  entry_ = open(name_, hasDescriptor_ ? kUnknown : static_cast<int64_t>(declaredSize_));
}

void ZipReader::emit(Bytes bytes) {
  if (bytes.empty()) return;
  crc_ = crc32(bytes, crc_);
  size_ += bytes.size();
  if (!hasDescriptor_ && size_ > declaredSize_ && !entryError_) {
    entryError_.emplace(ErrorCode::Format, "it is longer than it declares");
  }
  if (!entry_ || entryError_) return;
  try {
    entry_->feed(bytes);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Limit) throw;
    // Damage is the likelier cause, and the CRC will tell.
    entryError_ = error;
  }
}

bool ZipReader::takeEntry(Bytes& chunk) {
  if (part_ == Part::Stored) {
    emit(takeUpTo(chunk, declaredSize_ - size_));
    if (size_ < declaredSize_) return false;
  } else if (part_ == Part::Deflated) {
    for (Bytes output = deflated_->next(chunk); !output.empty(); output = deflated_->next(chunk))
      emit(output);
    if (!deflated_->hasEnded()) return false;
    if (hasDescriptor_) part_ = Part::Descriptor;
  } else if (part_ == Part::StoredToDescriptor) {
    if (!takeUntilDescriptor(chunk)) return false;
    part_ = Part::Descriptor;
  }
  if (part_ == Part::Descriptor && !takeDescriptor(chunk)) return false;
  endEntry();
  return true;
}

/// Whether `bytes` agree, as far as they go, with the descriptor of a stored entry of `size` bytes.
bool ZipReader::mayBeDescriptor(Bytes bytes, uint64_t size) const {
  const size_t width = isZip64_ ? 8 : 4;
  for (size_t at = 0; at < bytes.size() && at < descriptorBytes(); ++at) {
    const uint64_t expected = at < 4 ? kDescriptor >> 8 * at : size >> 8 * (at % width);
    if (at / 4 != 1 && bytes[at] != static_cast<uint8_t>(expected)) return false;
  }
  return true;
}

/// Nothing but its descriptor marks the end of such an entry. `record_` holds back what may be its start.
bool ZipReader::takeUntilDescriptor(Bytes& chunk) {
  while (true) {
    while (!record_.empty()) {
      const bool isWhole = gather(record_, chunk, descriptorBytes());
      size_t start = 0;
      while (start < record_.size() && !mayBeDescriptor(asBytes(record_).subspan(start), size_ + start))
        ++start;
      if (start == 0) return isWhole;
      emit(asBytes(record_).first(start));
      record_.erase(0, start);
    }
    const std::string_view text = asText(chunk);
    size_t start = text.find('P');
    while (start != std::string_view::npos && !mayBeDescriptor(chunk.subspan(start), size_ + start)) {
      start = text.find('P', start + 1);
    }
    emit(takeUpTo(chunk, start));
    if (!gather(record_, chunk, 1)) return false;
  }
}

bool ZipReader::takeDescriptor(Bytes& chunk) {
  if (!gather(record_, chunk, 4)) return false;
  // The signature is optional.
  const size_t start = recordField(0, 4) == kDescriptor ? 4 : 0;
  if (!gather(record_, chunk, start + descriptorBytes() - 4)) return false;
  declaredCrc_ = static_cast<uint32_t>(recordField(start, 4));
  declaredSize_ = recordField(start + (isZip64_ ? 12 : 8), 4);
  record_.clear();
  return true;
}

void ZipReader::endEntry() {
  // PyTorch can be told to leave the CRC out, and then writes zero.
  const bool hasCrc = declaredCrc_ != 0 || !hasDescriptor_;
  if ((hasCrc && crc_ != declaredCrc_) || size_ != declaredSize_)
    fail(ErrorCode::Checksum, "it fails its CRC-32 check");
  if (entryError_) throw Error(*entryError_);
  if (entry_) entry_->finish();
  entry_.reset();
  deflated_.reset();
  balance_ += crc32(asBytes(name_), declaredCrc_);
  part_ = Part::Record;
}

}  // namespace reflexarc
