#include <algorithm>

#include "checkpoint/formats/pickled_tensors.h"
#include "checkpoint/formats/readers.h"
#include "io/bytes.h"
#include "io/json.h"
#include "io/zip.h"

namespace reflexarc {
namespace {

class TextReader : public Reader {
 public:
  explicit TextReader(std::string& text) : text_(text) { text.clear(); }
  void feed(Bytes chunk) override { text_ += asText(chunk); }
  void finish() override {}

 private:
  std::string& text_;
};

/// Feeds a pickle that outlives the zip's entry.
class PickleEntryReader : public Reader {
 public:
  explicit PickleEntryReader(Pickle& pickle) : pickle_(pickle) {}
  void feed(Bytes chunk) override { pickle_.feed(chunk); }
  void finish() override { pickle_.finish(); }

 private:
  Pickle& pickle_;
};

/// Tells the kinds of zip apart by the names of their entries, in whatever order those come.
class ArchiveReader : public ZipReader {
 public:
  ArchiveReader(Collector& collector, bool isNested)
      : ZipReader(collector), isNested_(isNested), tensors_(collector) {}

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
    if (hasPolicy_) collector_.agentJson = std::move(agentJson_);
    if (object_ || hasPolicy_ || hasArrays_ || firstName_.empty()) return;
    fail(ErrorCode::Format,
         "this zip, which starts with \"{}\", is not from torch.save, NumPy or Stable-Baselines3{}",
         firstName_, hint_);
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

  bool isNested_;
  PickledTensors tensors_;
  std::unique_ptr<Pickle> object_;
  std::unique_ptr<Pickle> constants_;
  std::optional<bool> isScript_;
  bool isListed_ = false;
  bool hasArrays_ = false;
  bool hasPolicy_ = false;
  std::string byteOrder_;
  std::string agentJson_;
  std::string firstName_;
  const char* hint_ = "";
};

/// The `policy.pth` of an agent, in either format of torch.save.
class PolicyReader : public Reader {
 public:
  explicit PolicyReader(Collector& collector) : collector_(collector) {}

  void feed(Bytes chunk) override {
    if (!inner_ && chunk[0] == 'P') inner_ = std::make_unique<ArchiveReader>(collector_, true);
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
  // macOS adds a shadow of each file when it zips a folder.
  if (name.ends_with('/') || name.starts_with("__MACOSX/")) return nullptr;
  if (firstName_.empty()) firstName_ = name;
  if (name.ends_with(".npy")) {
    hasArrays_ = true;
    return makeNpyReader(collector_, std::string_view(name).substr(0, name.size() - 4));
  }
  // PyTorch keeps everything under one folder of any name.
  std::string_view inner = name.find('/') == std::string::npos ? name : textAfter(name, "/");
  if (inner == "data.pkl") return openPickle(object_);
  if (inner == "constants.pkl") return openPickle(constants_);
  if (inner == "byteorder") return std::make_unique<TextReader>(byteOrder_);
  if (inner.starts_with("data/") || inner.starts_with("constants/")) return openStorage(inner, size);
  if (inner.ends_with(".py") && takePrefix(inner, "code/")) {
    std::string module(inner.substr(0, inner.rfind('.')));
    std::replace(module.begin(), module.end(), '/', '.');
    return std::make_unique<TextReader>(tensors_.scriptSources[module]);
  }
  if (inner == "data") return std::make_unique<TextReader>(agentJson_);
  if (inner == "policy.pth" && !isNested_) {
    hasPolicy_ = true;
    return std::make_unique<PolicyReader>(collector_);
  }
  if (inner == "model.weights.h5")
    hint_ = "; save a Keras model with tf.train.Checkpoint, or export it to ONNX";
  if (inner == "parameter_list") hint_ = "; it is from the earlier Stable Baselines, for TensorFlow";
  if (inner == "archive_format")
    hint_ = "; save the state_dict of a torch.export program, or export it to ONNX";
  return nullptr;
}

}  // namespace

std::unique_ptr<Reader> makeArchiveReader(Collector& collector) {
  return std::make_unique<ArchiveReader>(collector, false);
}

}  // namespace reflexarc
