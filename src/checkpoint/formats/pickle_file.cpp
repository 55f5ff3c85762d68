#include <cmath>

#include "checkpoint/formats/pickled_tensors.h"
#include "checkpoint/formats/readers.h"
#include "core/error.h"
#include "io/bytes.h"

namespace reflexarc {
namespace {

/// 0x1950a86a20f9469cfc6c, to the precision of a double.
constexpr double kLegacyMagic = 0x1950a86a20f9469cfc6cp0;

/// The legacy format is five pickles and then each storage behind its count of elements.
class PickleFileReader : public Reader {
 public:
  explicit PickleFileReader(Collector& collector) : collector_(collector), tensors_(collector) {}

  void feed(Bytes chunk) override {
    while (part_ < Part::Storages) {
      if (!pickle_) pickle_ = std::make_unique<Pickle>(collector_);
      if (!pickle_->take(chunk)) return;
      endPickle();
    }
    while (part_ == Part::Storages && takeStorage(chunk)) {
    }
  }

  void finish() override {
    if (part_ != Part::End) failCutShort(part_ == Part::Storages ? "the data of a tensor" : "a pickle");
    tensors_.finish();
  }

 private:
  enum class Part : uint8_t { Magic, Version, System, Object, Keys, Storages, End };

  void endPickle() {
    const Pickled& root = pickle_->root();
    const bool isPlain = part_ == Part::Magic && !(std::abs(root.number / kLegacyMagic - 1) < 1e-12);
    if (part_ == Part::System && root.field("little_endian").number == 0) {
      fail(ErrorCode::Unsupported, "big-endian PyTorch files are not supported");
    }
    if (part_ == Part::Object || isPlain) {
      tensors_.declareStorages(*pickle_, {});
      tensors_.list(*pickle_);
      collector_.checkSupported();
    }
    part_ = isPlain ? Part::End : static_cast<Part>(static_cast<int>(part_) + 1);
    if (part_ != Part::Storages) pickle_.reset();
  }

  bool takeStorage(Bytes& chunk) {
    const Pickled& keys = pickle_->root();
    if (nextKey_ == keys.items.size()) {
      part_ = Part::End;
      return false;
    }
    if (count_.size() < 8) {
      if (!gather(count_, chunk, 8)) return false;
      PickledTensors::Storage& storage = tensors_.storages[keys[nextKey_].text];
      left_ = storage.bytes;
      if (left_ == kUnknown ||
          littleEndian(asBytes(count_)) != static_cast<uint64_t>(left_ / storage.itemBytes)) {
        fail(ErrorCode::Format, "storage \"{}\" has another size than its pickle gives", keys[nextKey_].text);
      }
      if (storage.isWanted) data_ = std::make_unique<StorageReader>(collector_, left_, storage.data);
    }
    const Bytes part = takeUpTo(chunk, left_);
    if (data_) data_->feed(part);
    left_ -= std::ssize(part);
    if (left_ > 0) return false;
    data_.reset();
    count_.clear();
    ++nextKey_;
    return true;
  }

  Collector& collector_;
  PickledTensors tensors_;
  Part part_ = Part::Magic;
  std::unique_ptr<Pickle> pickle_;
  size_t nextKey_ = 0;
  std::string count_;
  int64_t left_ = 0;
  std::unique_ptr<Reader> data_;
};

}  // namespace

std::unique_ptr<Reader> makePickleFileReader(Collector& collector) {
  return std::make_unique<PickleFileReader>(collector);
}

}  // namespace reflexarc
