#pragma once

#include <map>

#include "checkpoint/stored.h"
#include "core/error.h"
#include "io/read_budget.h"

namespace reflexarc {

/// A strided window on stored elements, as PyTorch and NumPy have them. All counts are in elements.
struct StridedView {
  int64_t offset = 0;
  Dims strides;
};

/// Where element `index`, counted row by row through `shape`, lies under `strides`.
int64_t stridedOffset(int64_t index, const Shape& shape, const Dims& strides);

/// What all readers of one checkpoint share: the result so far, and the bounds that they keep to.
class Collector : public ReadBudget {
 public:
  explicit Collector(ReadLimits limits = {}, KeyFilter keep = {});

  /// Lists a value and gives its number. Throws for a bad shape or a repeated key.
  size_t add(std::string key, TensorType type);
  StoredTensor& entry(size_t index) { return checkpoint.tensors[index]; }
  bool has(const std::string& key) const { return keys_.contains(key); }
  bool wants(size_t index, bool hasObjectGraph = false);

  /// Remembers a feature for `checkSupported`, which throws `unsupported` with all of them.
  void noteUnsupported(std::string_view key, std::string_view feature);
  void checkSupported() const;

  /// Gives an entry its values from `storage`: shared if they are in order there, else copied by `work`.
  void setView(size_t index, const Tensor& storage, StridedView view);
  /// Does a few milliseconds of that copying, and says whether any is left.
  bool work();

  StoredCheckpoint checkpoint;
  /// Whether a value that cannot be read is listed as such, and fails only whoever needs it.
  bool defersUnsupported = false;

 private:
  struct Copy {
    size_t index = 0;
    Tensor storage;
    StridedView view;
    int64_t done = 0;
  };

  KeyFilter keep_;
  std::map<std::string, size_t> keys_;
  Vector<std::string> unsupported_;
  Vector<Copy> copies_;
  /// From the address of a storage to the first entry that shares it.
  std::map<uint64_t, size_t> firstViews_;
  uint64_t viewedBytes_ = 0;
  uint64_t copiedBytes_ = 0;
};

/// Throws `unsupported`, with all of them, if any value could not be read.
void refuseUnsupported(const StoredCheckpoint& checkpoint);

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

}  // namespace reflexarc
