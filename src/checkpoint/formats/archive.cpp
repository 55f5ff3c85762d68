#include <algorithm>

#include "checkpoint/formats/pickled_tensors.h"
#include "checkpoint/formats/readers.h"
#include "io/bytes.h"
#include "io/json.h"
#include "io/zip.h"

namespace reflexarc {
namespace {

/// Feeds a pickle that outlives the zip's entry.
class PickleEntryReader : public Reader {
 public:
  explicit PickleEntryReader(Pickle& pickle) : pickle_(pickle) {}
  void feed(Bytes chunk) override { pickle_.feed(chunk); }
  void finish() override { pickle_.finish(); }

 private:
  Pickle& pickle_;
};

/// A zip of arrays, or of a pickle and its storages, with its entries in any order.
class ArchiveReader : public ZipReader {
 public:
  explicit ArchiveReader(Collector& collector)
      : ZipReader(collector), collector_(collector), tensors_(collector) {}

  void finish() override {
    ZipReader::finish();
    if (byteOrder_ == "big") fail(ErrorCode::Unsupported, "big-endian PyTorch files are not supported");
    const size_t before = collector_.checkpoint.tensors.size();
    if (object_ && !isListed_) list();
    // Freezing a TorchScript module turns its weights into constants.
    if (constants_ && collector_.checkpoint.tensors.size() == before) {
      tensors_.declareStorages(*constants_, "constants/");
      tensors_.list(*constants_, "CONSTANTS");
    }
    tensors_.finish();
    if (object_ || hasArrays_ || firstName_.empty()) return;
    fail(ErrorCode::Format, "this zip, which starts with \"{}\", is not from torch.save or NumPy",
         firstName_);
  }

 private:
  std::unique_ptr<Reader> open(const std::string& name, int64_t size) override;

  std::unique_ptr<Reader> openPickle(std::unique_ptr<Pickle>& pickle) {
    if (pickle) fail(ErrorCode::Format, "the zip holds more than one PyTorch file");
    pickle = std::make_unique<Pickle>(collector_);
    return std::make_unique<PickleEntryReader>(*pickle);
  }

  std::unique_ptr<Reader> openStorage(std::string_view name, int64_t size) {
    // A plain torch.save has its pickle first, which tells what to keep and how large it is.
    if (object_ && !isListed_ && !isScript()) list();
    PickledTensors::Storage& storage = tensors_.storages[std::string(name)];
    if (isListed_ && !storage.isWanted) return nullptr;
    return std::make_unique<StorageReader>(collector_, size == kUnknown ? storage.bytes : size, storage.data);
  }

  bool isScript() {
    if (!isScript_) {
      isScript_ = std::any_of(object_->objects().begin(), object_->objects().end(),
                              [](const Pickled& object) { return object.name().starts_with("__torch__."); });
    }
    return *isScript_;
  }

  void list() {
    tensors_.declareStorages(*object_, "data/");
    tensors_.list(*object_);
    collector_.checkSupported();
    isListed_ = true;
  }

  Collector& collector_;
  PickledTensors tensors_;
  std::unique_ptr<Pickle> object_;
  std::unique_ptr<Pickle> constants_;
  std::optional<bool> isScript_;
  bool isListed_ = false;
  bool hasArrays_ = false;
  std::string byteOrder_;
  std::string firstName_;
};

/// Unpacks every file of a zip into memory.
class Unpacker : public ZipReader {
 public:
  Unpacker(Collector& collector, std::map<std::string, Tensor>& files)
      : ZipReader(collector), collector_(collector), files_(files) {}

 private:
  std::unique_ptr<Reader> open(const std::string& name, int64_t size) override {
    return isFileEntry(name) ? std::make_unique<StorageReader>(collector_, size, files_[name]) : nullptr;
  }

  Collector& collector_;
  std::map<std::string, Tensor>& files_;
};

class TorchSaveReader : public Reader {
 public:
  explicit TorchSaveReader(Collector& collector) : collector_(collector) {}

  void feed(Bytes chunk) override {
    if (!inner_ && chunk[0] == 'P') inner_ = std::make_unique<ArchiveReader>(collector_);
    if (!inner_) inner_ = makePickleFileReader(collector_);
    inner_->feed(chunk);
  }

  void finish() override {
    if (!inner_) fail(ErrorCode::Format, "it is empty");
    inner_->finish();
  }

 private:
  Collector& collector_;
  std::unique_ptr<Reader> inner_;
};

std::unique_ptr<Reader> ArchiveReader::open(const std::string& name, int64_t size) {
  if (!isFileEntry(name)) return nullptr;
  if (firstName_.empty()) firstName_ = name;
  if (name.ends_with(".npy")) {
    hasArrays_ = true;
    return makeNpyReader(collector_, std::string_view(name).substr(0, name.size() - 4));
  }
  // PyTorch keeps everything under one folder of any name, and whoever zips that again may add more.
  const std::string_view file = lastPart(name);
  const std::string_view folder = lastPart(std::string_view(name).substr(0, name.rfind('/')));
  if (file == "data.pkl") return openPickle(object_);
  if (file == "constants.pkl") return openPickle(constants_);
  if (file == "byteorder") return makeTextReader(byteOrder_);
  if (const size_t start = name.rfind("code/__torch__");
      start != std::string::npos && file.ends_with(".py")) {
    std::string module(textAfter(std::string_view(name).substr(start, name.rfind('.') - start), "/"));
    std::replace(module.begin(), module.end(), '/', '.');
    return makeTextReader(tensors_.scriptSources[module]);
  }
  const bool isStorage = (folder == "data" || folder == "constants") && file != name;
  return isStorage ? openStorage(format("{}/{}", folder, file), size) : nullptr;
}

}  // namespace

std::unique_ptr<Reader> makeArchiveReader(Collector& collector) {
  return std::make_unique<ArchiveReader>(collector);
}

std::unique_ptr<Reader> makeTorchSaveReader(Collector& collector) {
  return std::make_unique<TorchSaveReader>(collector);
}

std::unique_ptr<Reader> makeUnpacker(Collector& collector, std::map<std::string, Tensor>& files) {
  return std::make_unique<Unpacker>(collector, files);
}

}  // namespace reflexarc
