#pragma once

#include "core/error.h"
#include "io/read_budget.h"

namespace reflexarc {

class Inflater;

/// One DEFLATE stream, counted against the budget's limit.
class DeflateStream {
 public:
  explicit DeflateStream(ReadBudget& budget);
  DeflateStream(const DeflateStream&) = delete;
  DeflateStream& operator=(const DeflateStream&) = delete;
  ~DeflateStream();

  /// The next output; empty once `input` is used up or the stream has ended.
  Bytes next(Bytes& input);
  bool hasEnded() const;

 private:
  ReadBudget& budget_;
  std::unique_ptr<Inflater> inflater_;
};

/// Inflates a gzip file into `inner`, which must outlive it.
std::unique_ptr<Reader> makeGzipReader(ReadBudget& budget, Reader& inner);

/// Not a folder, and not the shadow that macOS adds for each file when it zips one.
bool isFileEntry(std::string_view name);
/// Keeps an entry in `text`, which must outlive it.
std::unique_ptr<Reader> makeTextReader(std::string& text);

/// Reads a zip from front to back, by its local headers, and checks every CRC and then the directory.
class ZipReader : public Reader {
 public:
  void feed(Bytes chunk) override;
  void finish() override;

 protected:
  explicit ZipReader(ReadBudget& budget) : budget_(budget) {}

  /// Gives a reader for an entry, or null to pass it by. `size` is kUnknown where it follows the data.
  virtual std::unique_ptr<Reader> open(const std::string& name, int64_t size) = 0;

  ReadBudget& budget_;

 private:
  enum class Part : uint8_t { Record, Stored, StoredToDescriptor, Deflated, Descriptor, End };

  // Each says whether its part is complete.
  bool takeRecord(Bytes& chunk);
  bool takeEntry(Bytes& chunk);
  bool takeUntilDescriptor(Bytes& chunk);
  bool takeDescriptor(Bytes& chunk);

  void startEntry();
  void emit(Bytes bytes);
  void endEntry();
  uint64_t recordField(size_t offset, size_t width) const;
  size_t descriptorBytes() const { return isZip64_ ? 24 : 16; }
  bool mayBeDescriptor(Bytes bytes, uint64_t size) const;

  Part part_ = Part::Record;
  std::string record_;
  /// The CRCs of the entries' names and data, less those in the directory.
  uint32_t balance_ = 0;

  std::string name_;
  bool hasDescriptor_ = false;
  bool isZip64_ = false;
  uint32_t declaredCrc_ = 0;
  uint64_t declaredSize_ = 0;
  uint32_t crc_ = 0;
  uint64_t size_ = 0;
  std::unique_ptr<Reader> entry_;
  std::optional<Error> entryError_;
  std::unique_ptr<DeflateStream> deflated_;
};

}  // namespace reflexarc
