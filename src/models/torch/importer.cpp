#include "models/torch/importer.h"

#include <algorithm>

#include "io/bytes.h"
#include "io/json.h"
#include "io/zip.h"
#include "models/torch/exported.h"
#include "models/torch/script/script.h"

namespace reflexarc::torch {
namespace {

/// Keeps the entries of an archive that a model is made from, by their names under its one folder. Their
/// descriptions come last in both formats, so nothing can be made of them sooner.
class Entries : public ZipReader {
 public:
  explicit Entries(Collector& collector) : ZipReader(collector), collector_(collector) {}

  bool has(const std::string& name) const { return files.contains(name); }

  const Tensor& at(const std::string& name) const {
    if (!has(name)) fail(ErrorCode::Format, "the archive lacks {}", name);
    return files.at(name);
  }

  std::string_view text(const std::string& name) const { return asText(at(name).bytes()); }

  std::map<std::string, Tensor> files;

 private:
  std::unique_ptr<Reader> open(const std::string& name, int64_t size) override {
    const std::string inner(textAfter(name, "/"));
    const bool isIdle = inner.ends_with(".debug_pkl") || inner.starts_with("traced_inputs") ||
                        inner.starts_with("data/sample_inputs/") || inner.starts_with("data/aotinductor/");
    if (isIdle || !isFileEntry(name)) return nullptr;
    collector_.countKeyBytes(name.size());
    return std::make_unique<StorageReader>(collector_, size, files[inner.empty() ? name : inner]);
  }

  Collector& collector_;
};

class TorchImporter final : public models::Importer {
 public:
  TorchImporter(Collector& collector, const models::ImportRequest& request)
      : collector_(collector), request_(request), entries_(collector) {}

  void feed(Bytes chunk) override { entries_.feed(chunk); }

  void finish() override {
    entries_.finish();
    if (entries_.has("byteorder") && entries_.text("byteorder") == "big") {
      fail(ErrorCode::Unsupported, "big-endian PyTorch files are not supported");
    }
    if (entries_.has("archive_format") || entries_.has("serialized_exported_program.json")) {
      readExported();
    } else {
      readScript();
    }
    for (const auto& [name, content] : entries_.files) {
      if (name.starts_with("extra/"))
        metadata_.emplace_back(textAfter(name, "/"), std::string(asText(content.bytes())));
    }
    entries_.files.clear();
  }

  models::Model takeModel() override {
    ExportedFile exported{program_, {}};
    for (const StoredTensor& stored : collector_.checkpoint.tensors) {
      if (module_) script_.tensors.push_back(stored.tensor);
      if (!module_) exported.tensors[stored.key] = stored.tensor;
    }
    collector_.checkpoint.tensors.clear();
    models::Model model = module_ ? translateScript(script_, request_) : translateExported(exported);
    model.metadata = Json::map(std::move(metadata_));
    return model;
  }

  StoredCheckpoint takeWeights() override {
    if (module_) return Importer::takeWeights();
    collector_.checkpoint.tensors.resize(weightCount_);
    return std::move(collector_.checkpoint);
  }

 private:
  size_t addTensor(const std::string& key, TensorType type, const std::string& storage, StridedView view) {
    const size_t number = collector_.add(key, std::move(type));
    collector_.setView(number, entries_.at(storage), std::move(view));
    return number;
  }

  std::unique_ptr<Pickle> readPickle(const std::string& name) {
    // In the order of Dtype; `-` has no storage class.
    constexpr std::string_view kStorageClasses =
        "Float Double Char Byte Int Long Bool Short - - - Half BFloat16";
    auto pickle = std::make_unique<Pickle>(collector_, entries_.at(name + ".pkl").bytes());
    std::map<std::string, size_t> numbers;
    for (const Pickled& call : pickle->objects()) {
      if (call.kind != Pickled::Kind::Call || call.name() != "torch._utils._rebuild_tensor_v2") continue;
      const Pickled& storage = call.argument(0);
      const int dtype =
          indexOfWord(kStorageClasses, textBefore(lastPart(storage.argument(1).name(), '.'), "Storage"));
      if (dtype < 0) continue;
      const std::string file = format("{}/{}", name, storage.argument(2).text);
      const TensorType type{static_cast<Dtype>(dtype), call.argument(2).integers()};
      const StridedView view{call.argument(1).integer(), call.argument(3).integers()};
      const std::string key = format("{} at {} as {} by {}", file, view.offset, type.text(), view.strides);
      if (!numbers.contains(key)) numbers[key] = addTensor(key, type, file, view);
      script_.tensorNumbers[&call] = numbers[key];
    }
    return pickle;
  }

  void readScript() {
    if (entries_.has("model.json")) {
      fail(ErrorCode::Unsupported,
           "this TorchScript is from PyTorch 1.2 or older; save it again with a newer one");
    }
    for (const auto& [name, content] : entries_.files) {
      std::string_view path = name;
      if (!path.ends_with(".py") || !takePrefix(path, "code/")) continue;
      std::string module(path.substr(0, path.rfind('.')));
      std::replace(module.begin(), module.end(), '/', '.');
      script_.sources[module] = asText(content.bytes());
    }
    if (script_.sources.empty() && entries_.has("data.pkl")) models::failWeightsOnly();
    module_ = readPickle("data");
    script_.module = &module_->root();
    if (!entries_.has("constants.pkl")) return;
    constants_ = readPickle("constants");
    script_.constants = &constants_->root();
  }

  static Dims sizesOf(const Json& list) {
    Dims sizes;
    for (const Json& size : list.asList()) sizes.push_back(size["as_int"].asInteger());
    return sizes;
  }

  void readTensors(const std::string& folder, const std::string& configuration) {
    const Json tensors = parseJson(entries_.text(folder + configuration))["config"];
    for (const auto& [name, tensor] : tensors.asMap()) {
      if (tensor["use_pickle"].boolOr(false)) {
        collector_.noteUnsupported(name, "a tensor subclass or a custom object");
        continue;
      }
      const Json description = tensor["tensor_meta"];
      addTensor(name, {exportedDtype(description), sizesOf(description["sizes"])},
                folder + tensor["path_name"].asString(),
                {description["storage_offset"]["as_int"].asInteger(), sizesOf(description["strides"])});
    }
    collector_.checkSupported();
  }

  void readExported() {
    models::Names names;
    for (const auto& [name, content] : entries_.files) {
      if (name.starts_with("models/") && name.ends_with(".json"))
        names.emplace_back(textBefore(textAfter(name, "/"), ".json"));
    }
    if (names.empty() && entries_.has("archive_format")) {
      fail(ErrorCode::Unsupported,
           "this archive holds only compiled code; save the program with torch.export.save");
    }
    const std::string name = names.empty() ? "" : names[models::chooseSignature(request_, names)];
    if (!entries_.has(format("data/weights/{}_weights_config.json", name))) {
      fail(ErrorCode::Unsupported,
           "this archive is from a torch.export before PyTorch 2.9; save it again with a newer one");
    }
    program_ = parseJson(entries_.text(format("models/{}.json", name)));
    readTensors("data/weights/", name + "_weights_config.json");
    weightCount_ = collector_.checkpoint.tensors.size();
    readTensors("data/constants/", name + "_constants_config.json");
  }

  Collector& collector_;
  const models::ImportRequest& request_;
  Entries entries_;
  /// What `_extra_files` held.
  Json::Map metadata_;

  std::unique_ptr<Pickle> module_;
  std::unique_ptr<Pickle> constants_;
  ScriptFile script_;

  Json program_;
  /// How many of the collector's tensors are the `state_dict`.
  size_t weightCount_ = 0;
};

}  // namespace

std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request) {
  return std::make_unique<TorchImporter>(collector, request);
}

}  // namespace reflexarc::torch
