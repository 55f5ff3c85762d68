#include "models/keras/importer.h"

#include <list>

#include "io/bytes.h"
#include "io/json.h"
#include "io/zip.h"
#include "models/keras/flax.h"
#include "models/keras/hdf5_weights.h"
#include "models/keras/translate.h"
#include "models/tfjs/weights.h"

namespace reflexarc::keras {
namespace {

using Layout = WeightStore::Layout;

constexpr const char* kWeightsFile = "model.weights.h5";

Json jsonOf(const Tensor& bytes) { return parseJson(decodeTextFile(asText(bytes.bytes()))); }

/// Keeps the parts of a `.keras` file.
class KerasArchive : public ZipReader {
 public:
  explicit KerasArchive(Collector& collector) : ZipReader(collector), collector_(collector) {}

  Tensor config;
  Tensor metadata;
  /// Several, if they are sharded.
  std::list<Tensor> weights;

 private:
  std::unique_ptr<Reader> open(const std::string& name, int64_t size) override {
    const std::string_view file = lastPart(name);
    if (!isFileEntry(name)) return nullptr;
    if (file == "model.weights.npz") fail(ErrorCode::Unsupported, "weights_format=\"npz\" is not supported");
    Tensor* part = file == "config.json" ? &config : file == "metadata.json" ? &metadata : nullptr;
    if (file.ends_with(".weights.h5")) part = &weights.emplace_back();
    return part != nullptr ? std::make_unique<StorageReader>(collector_, size, *part) : nullptr;
  }

  Collector& collector_;
};

class KerasImporter : public models::Importer {
 public:
  KerasImporter(Collector& collector, const models::ImportRequest& request)
      : collector_(collector), request_(request) {}

  void feed(Bytes chunk) override {
    if (!reader_) {
      if (!gather(head_, chunk, kMagicBytes)) return;
      chooseReader();
    }
    reader_->feed(chunk);
  }

  void finish() override {
    if (!reader_) failCutShort("its first bytes");
    reader_->finish();
    if (stage_ == Stage::Hdf5) readHdf5(std::move(file_));
    if (stage_ == Stage::Archive) readArchive(static_cast<KerasArchive&>(*reader_));
    if (stage_ == Stage::Json) readJson(jsonOf(file_));
  }

  std::optional<std::string> nextFile() override {
    if (stage_ != Stage::BeforeWeightsFile) return reader_->nextFile();
    stage_ = Stage::Hdf5;
    reader_ = std::make_unique<StorageReader>(collector_, kUnknown, file_);
    return kWeightsFile;
  }

  bool work() override {
    if (!unpacking_.empty() && !unpacking_.front().work()) unpacking_.pop_front();
    return !unpacking_.empty();
  }

  models::Model takeModel() override {
    if (config_.isNull()) models::failWeightsOnly();
    WeightStore weights(collector_.checkpoint, layout_, std::move(lists_));
    models::Model model = translateModel(config_, version_, weights, request_);
    if (metadata_.is(Json::Kind::Map)) {
      Json::Map entries = model.metadata.asMap();
      entries.insert(entries.end(), metadata_.asMap().begin(), metadata_.asMap().end());
      model.metadata = Json::map(std::move(entries));
    }
    return model;
  }

  StoredCheckpoint takeWeights() override { return std::move(collector_.checkpoint); }

 private:
  /// What `reader_` reads. With `Streamed` it fills the collector itself.
  enum class Stage : uint8_t { Hdf5, Archive, Json, BeforeWeightsFile, Streamed };
  static constexpr size_t kMagicBytes = 4;

  void chooseReader() {
    const auto first = static_cast<uint8_t>(head_[0]);
    if (head_.starts_with("PK")) {
      stage_ = Stage::Archive;
      reader_ = std::make_unique<KerasArchive>(collector_);
    } else if (head_ != "\x89HDF" && ((first >= 0x80 && first < 0x90) || first == 0xde || first == 0xdf)) {
      stage_ = Stage::Streamed;
      reader_ = makeFlaxReader(collector_);
    } else {
      stage_ = head_ == "\x89HDF" ? Stage::Hdf5 : Stage::Json;
      reader_ = std::make_unique<StorageReader>(collector_, kUnknown, file_);
    }
    reader_->feed(asBytes(head_));
  }

  /// Its structures point back and forth, so it is read only once it is whole.
  void readHdf5(Tensor bytes) {
    hdf5::File& file = unpacking_.emplace_back(std::move(bytes), collector_.limits);
    collectDatasets(file, collector_, !request_.isForWeights);
    if (request_.isForWeights || !config_.isNull()) return;
    const Vector<std::string> config = file.textAttribute("", "model_config");
    if (config.empty()) return;
    config_ = parseJson(config[0]);
    version_ = join(file.textAttribute("", "keras_version"));
    layout_ = Layout::Listed;
    lists_ = listedWeights(file, collector_.checkpoint);
  }

  void readArchive(KerasArchive& archive) {
    if (archive.weights.empty())
      fail(ErrorCode::Format, "this zip has no {}, and so is no .keras file", kWeightsFile);
    if (archive.config && !request_.isForWeights) config_ = jsonOf(archive.config);
    if (archive.metadata) version_ = textOf(jsonOf(archive.metadata)["keras_version"]);
    for (Tensor& shard : archive.weights) readHdf5(std::move(shard));
  }

  void readJson(const Json& document) {
    if (document.find("weightsManifest") == nullptr) {
      if (document.find("module") == nullptr) {
        fail(ErrorCode::Format,
             "this JSON has no weights: it is neither a TF.js model.json with a weightsManifest nor the "
             "config.json of a .keras folder");
      }
      config_ = document;
      stage_ = Stage::BeforeWeightsFile;
      return;
    }
    // A converted model has what its .h5 file had.
    const Json topology = document["modelTopology"];
    config_ = topology.find("model_config") != nullptr ? topology["model_config"] : topology;
    version_ = textOf(topology["keras_version"]);
    metadata_ = document["userDefinedMetadata"];
    layout_ = Layout::Named;
    stage_ = Stage::Streamed;
    reader_ = tfjs::makeWeightsReader(collector_, document["weightsManifest"]);
    for (StoredTensor& entry : collector_.checkpoint.tensors) entry.path = pathOfKey(entry.key);
  }

  Collector& collector_;
  const models::ImportRequest& request_;
  std::string head_;
  Stage stage_ = Stage::Streamed;
  Tensor file_;
  std::unique_ptr<Reader> reader_;
  std::list<hdf5::File> unpacking_;

  /// Null for a file of weights alone.
  Json config_;
  std::string version_;
  Json metadata_;
  Layout layout_ = Layout::Numbered;
  WeightStore::Lists lists_;
};

}  // namespace

std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request) {
  return std::make_unique<KerasImporter>(collector, request);
}

}  // namespace reflexarc::keras
