#pragma once

#include <map>

#include "checkpoint/stored.h"
#include "core/error.h"
#include "io/reader.h"

namespace reflexarc {

/// A strided window on stored elements, as PyTorch and NumPy have them. All counts are in elements.
struct StridedView {
  int64_t offset = 0;
  Dims strides;
};

/// Where element `index`, counted row by row through `shape`, lies under `strides`.
int64_t stridedOffset(int64_t index, const Shape& shape, const Dims& strides);

/// What all readers of one checkpoint share: the result so far, and the bounds that they keep to.
class Collector {
 public:
  explicit Collector(ReadLimits limits = {}, KeyFilter keep = {});

  /// Lists a value and gives its number. Throws for a bad shape or a repeated key.
  size_t add(std::string key, TensorType type);
  StoredTensor& entry(size_t index) { return checkpoint.tensors[index]; }
  bool has(const std::string& key) const { return keys_.contains(key); }
  bool wants(size_t index, bool hasObjectGraph = false);

  /// To call before allocating for bytes that the current file only declares so far.
  void expectBytes(uint64_t count, std::string_view what) const;
  void countInflated(size_t count);
  /// Bounds the text of all keys, which prefixes and shared objects can multiply.
  void countKeyBytes(size_t count);

  /// Remembers a feature for `checkSupported`, which throws `unsupported` with all of them.
  void noteUnsupported(std::string_view key, std::string_view feature);
  void checkSupported() const;

  /// Gives an entry its values from `storage`: shared if they are in order there, else copied by `work`.
  void setView(size_t index, const Tensor& storage, StridedView view);
  /// Does a few milliseconds of that copying, and says whether any is left.
  bool work();

  ReadLimits limits;
  StoredCheckpoint checkpoint;
  /// The JSON that describes a Stable-Baselines3 agent; empty for any other file.
  std::string agentJson;

  /// Of the current file; kUnknown if the source does not tell. A server's figure is not exact.
  int64_t fileBytes = kUnknown;
  bool isFileSizeExact = false;
  int64_t fedBytes = 0;
  int64_t inflatedBytes = 0;
  /// Counts slow work, in the time that inflating one byte takes, so that whoever feeds knows when to pause.
  int64_t effort = 0;
  /// How many compressed streams are open.
  int inflating = 0;
  /// For progress: about how much the files after this one hold, or kUnknown.
  int64_t bytesInLaterFiles = 0;

 private:
  struct Copy {
    size_t index = 0;
    Tensor storage;
    StridedView view;
    int64_t done = 0;
  };

  KeyFilter keep_;
  std::map<std::string, size_t> keys_;
  std::vector<std::string> unsupported_;
  std::vector<Copy> copies_;
  uint64_t keyBytes_ = 0;
  uint64_t viewedBytes_ = 0;
  uint64_t copiedBytes_ = 0;
};

/// Keeps a file, or a part of one, as a uint8 tensor.
class StorageReader : public Reader {
 public:
  /// With a `size` of kUnknown the storage grows as needed.
  StorageReader(Collector& collector, int64_t size, Tensor& result);
  StorageReader(const StorageReader&) = delete;
  StorageReader& operator=(const StorageReader&) = delete;
  ~StorageReader() override;

  void feed(Bytes chunk) override;
  void finish() override;
  size_t bytesLeft() const { return result_.size() - filled_; }

 private:
  void resize(size_t capacity);

  Collector& collector_;
  Tensor& result_;
  bool isGrowing_;
  uint8_t* grown_ = nullptr;
  size_t capacity_ = 0;
  size_t filled_ = 0;
};

/// Whether it is an error about a wrong type, shape or index. From a file's content, that is a `format`
/// error.
inline bool isArgumentFault(const Error& error) { return error.code() <= ErrorCode::Index; }

[[noreturn]] void failCutShort(std::string_view place);

}  // namespace reflexarc
