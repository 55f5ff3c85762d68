#include "models/registry.h"

#include "checkpoint/formats/readers.h"
#include "checkpoint/formats/sniff.h"
#include "io/bytes.h"
#include "io/protobuf.h"
#include "io/scanning.h"
#include "io/sorted_table.h"
#include "models/onnx/importer.h"
#include "models/sb3/importer.h"

namespace reflexarc::models {
namespace {

using Seen = const Evidence&;

class WeightsImporter final : public Importer {
 public:
  WeightsImporter(Collector& collector, std::unique_ptr<Reader> reader)
      : collector_(collector), reader_(std::move(reader)) {}

  void feed(Bytes chunk) override { reader_->feed(chunk); }
  void finish() override { reader_->finish(); }
  std::optional<std::string> nextFile() override { return reader_->nextFile(); }
  Model takeModel() override { failWeightsOnly(); }
  StoredCheckpoint takeWeights() override { return std::move(collector_.checkpoint); }

 private:
  Collector& collector_;
  std::unique_ptr<Reader> reader_;
};

std::unique_ptr<Importer> importWeights(Collector& collector, const ImportRequest& request,
                                        std::unique_ptr<Reader> reader) {
  if (!request.isForWeights) failWeightsOnly();
  return std::make_unique<WeightsImporter>(collector, std::move(reader));
}

template <std::unique_ptr<Reader> (*kMakeReader)(Collector&)>
std::unique_ptr<Importer> weightsFrom(Collector& collector, const ImportRequest& request) {
  return importWeights(collector, request, kMakeReader(collector));
}

std::unique_ptr<Importer> importNpy(Collector& collector, const ImportRequest& request) {
  return importWeights(collector, request, makeNpyReader(collector, ""));
}

std::unique_ptr<Importer> importTensorFlowIndex(Collector& collector, const ImportRequest& request) {
  const std::string& name = request.fileName;
  return importWeights(collector, request,
                       makeTensorFlowReader(collector, name.substr(0, lowerCase(name).rfind(".index"))));
}

bool hasAt(Seen seen, size_t offset, std::string_view magic) {
  return seen.head.size() >= offset && asText(seen.head).substr(offset).starts_with(magic);
}

/// Whether the entry's path ends in these names, which may stand in any folder.
bool isEntry(Seen seen, std::string_view ending) {
  return format("/{}", seen.entry).ends_with(format("/{}", ending));
}

bool isInFolder(Seen seen, std::string_view folder) {
  return format("/{}", seen.entry).find(format("/{}/", folder)) != std::string::npos;
}

bool isTorchStorage(Seen seen) {
  std::string_view key = lastPart(seen.entry);
  takeDigits(key);
  return key.empty() && isEntry(seen, format("data/{}", lastPart(seen.entry)));
}

bool isTorchExport(Seen seen) {
  return isEntry(seen, "archive_format") || isEntry(seen, "serialized_exported_program.json") ||
         isInFolder(seen, "data/weights") || isInFolder(seen, "data/constants") ||
         isInFolder(seen, "data/sample_inputs");
}

/// torch.save writes its pickle before the storages, and TorchScript after them.
bool isTorchScript(Seen seen) {
  return !seen.isForWeights &&
         (isEntry(seen, "constants.pkl") || isInFolder(seen, "code/__torch__") ||
          isEntry(seen, "code/__torch__.py") || (seen.isFirstEntry && isTorchStorage(seen)));
}

bool isArchiveOfWeights(Seen seen) {
  return seen.isForWeights && (seen.entry.empty() || isEntry(seen, "data.pkl") || isTorchStorage(seen) ||
                               seen.entry.ends_with(".npy"));
}

bool isPickle(Seen seen) { return startsLikePickle(seen.head); }

bool isJoblib(Seen seen) {
  const std::string_view text = asText(seen.head);
  const bool isZlib = text.size() > 1 && text[0] == 'x' && (seen.head[0] << 8 | seen.head[1]) % 31 == 0;
  return isZlib || (isPickle(seen) && (text.find("joblib.") != text.npos ||
                                       (!seen.isForWeights && text.find("sklearn.") != text.npos)));
}

/// A map whose first key is a string.
bool isMsgpack(Seen seen) {
  constexpr uint8_t kLongMap = 0xde;
  constexpr uint8_t kLongString = 0xd9;
  if (seen.head.size() < 4) return false;
  const uint8_t key = seen.head[seen.head[0] == kLongMap ? 3 : 1];
  const bool isMap = seen.head[0] == kLongMap || (seen.head[0] > 0x80 && seen.head[0] <= 0x8f);
  return isMap && (key == kLongString || (key > 0xa0 && key <= 0xbf));
}

/// Whether `bytes` start with that field, holding a message whose first field is a string or a message.
bool startsWithMessage(Bytes bytes, int number) {
  uint64_t size = 0;
  if (bytes.empty() || takeUpTo(bytes, 1)[0] != tagOf(number, WireType::Sized) || !tryTakeVarint(bytes, size))
    return false;
  // Some writers put the fields in another order than that of their numbers.
  constexpr int kLastField = 7;
  return !bytes.empty() && bytes[0] <= tagOf(kLastField, WireType::Sized) &&
         static_cast<WireType>(bytes[0] & 7) == WireType::Sized;
}

bool isSavedModel(Seen seen) {
  constexpr int kMetaGraphs = 2;
  constexpr std::string_view kSchemaVersion = "\x08\x01";
  return startsWithMessage(seen.head.subspan(hasAt(seen, 0, kSchemaVersion) ? kSchemaVersion.size() : 0),
                           kMetaGraphs);
}

bool isGraphDef(Seen seen) {
  constexpr int kNodes = 1;
  return startsWithMessage(seen.head, kNodes);
}

bool isBarracuda(Seen seen) {
  constexpr uint64_t kFirstVersion = 15;
  constexpr uint64_t kLastVersion = 24;
  const uint64_t version = seen.head.size() > 8 ? littleEndian(seen.head.first(8)) : 0;
  return version >= kFirstVersion && version <= kLastVersion;
}

constexpr FileFormat inAddOn(const char* addOn, const char* name, Container container,
                             bool (*matches)(Seen)) {
  return {.name = name, .container = container, .matches = matches, .addOn = addOn};
}

constexpr FileFormat unread(const char* name, Container container, bool (*matches)(Seen),
                            const char* advice) {
  return {.name = name, .container = container, .matches = matches, .advice = advice};
}

constexpr auto kPlain = Container::Plain;
constexpr auto kZip = Container::Zip;
constexpr auto kJson = Container::Json;
constexpr const char* kFromSource = "export the model that it was made from to ONNX";

// cmake/add_ons.cmake builds each add-on that a row names.
constexpr FileFormat kFormats[] = {
    {"Stable-Baselines3",
     kZip,
     [](Seen seen) { return isEntry(seen, "policy.pth"); },
     sb3::makeImporter,
     {},
     {},
     "normalize channelsFirst"},
    inAddOn("torch", "torch.export", kZip, isTorchExport),
    inAddOn("torch", "TorchScript", kZip, isTorchScript),
    inAddOn(
        "keras", "Keras", kZip,
        [](Seen seen) { return isEntry(seen, "model.weights.h5") || isEntry(seen, "model.weights.npz"); }),
    {"zip of weights", kZip, isArchiveOfWeights, weightsFrom<makeArchiveReader>},
    unread(
        "Stable Baselines (the earlier one, for TensorFlow)", kZip,
        [](Seen seen) { return isEntry(seen, "parameter_list"); }, "export its policy to ONNX"),

    {"shard index", kJson, [](Seen seen) { return !seen.json["weight_map"].isNull(); },
     weightsFrom<makeShardIndexReader>},
    inAddOn("tensorflow", "TF.js graph", kJson,
            [](Seen seen) { return !seen.json["modelTopology"]["node"].isNull(); }),
    inAddOn("keras", "TF.js layers", kJson,
            [](Seen seen) {
              return !seen.json["modelTopology"].isNull() || !seen.json["weightsManifest"].isNull();
            }),
    inAddOn("keras", "Keras", kJson, [](Seen seen) { return !seen.json["class_name"].isNull(); }),
    unread(
        "Neural Amp Modeler (NAM)", kJson,
        [](Seen seen) { return !seen.json["architecture"].isNull() && !seen.json["weights"].isNull(); },
        kFromSource),
    unread(
        "RTNeural", kJson,
        [](Seen seen) { return !seen.json["in_shape"].isNull() || !seen.json["model_data"].isNull(); },
        kFromSource),

    {"npy", kPlain, [](Seen seen) { return hasAt(seen, 0, "\x93NUMPY"); }, importNpy},
    {"safetensors", kPlain, [](Seen seen) { return startsLikeSafetensors(seen.head); },
     weightsFrom<makeSafetensorsReader>},
    {"TensorFlow checkpoint", kPlain, [](Seen seen) { return startsLikeTensorFlowIndex(seen.head); },
     importTensorFlowIndex},
    unread("joblib and scikit-learn", kPlain, isJoblib, "export to ONNX with skl2onnx"),
    {"pickle", kPlain, isPickle, weightsFrom<makePickleFileReader>},
    {"TensorFlow checkpoint", kPlain,
     [](Seen seen) { return leadingText(seen.head).find("model_checkpoint_path") != std::string::npos; },
     weightsFrom<makeTensorFlowStateReader>},
    inAddOn("keras", "HDF5", kPlain, [](Seen seen) { return hasAt(seen, 0, "\x89HDF"); }),
    inAddOn("tflite", "TFLite", kPlain, [](Seen seen) { return hasAt(seen, 4, "TFL3"); }),
    unread(
        "GGUF", kPlain, [](Seen seen) { return hasAt(seen, 0, "GGUF"); }, "export to ONNX or safetensors"),
    unread(
        "onnxruntime's .ort", kPlain, [](Seen seen) { return hasAt(seen, 4, "ORTM"); },
        "load the .onnx file that it was converted from"),
    unread("Unity Barracuda's .nn", kPlain, isBarracuda, "load the .onnx file that ML-Agents writes"),
    inAddOn("keras", "Flax msgpack", kPlain, isMsgpack),
    inAddOn("tensorflow", "SavedModel", kPlain, isSavedModel),
    inAddOn("tensorflow", "GraphDef", kPlain, isGraphDef),
    {.name = "ONNX",
     .container = kPlain,
     .matches = [](Seen seen) { return onnx::mayBeOnnx(seen.head); },
     .makeImporter = onnx::makeImporter,
     .expander = "onnx_extras"},
};

}  // namespace

const FileFormat* findFormat(Container container, const Evidence& evidence) {
  for (const FileFormat& row : kFormats) {
    if (row.container == container && row.matches(evidence)) return &row;
  }
  return nullptr;
}

const char* formatOfOption(std::string_view option) {
  for (const FileFormat& row : kFormats) {
    if (indexOfWord(row.options, option) >= 0) return row.name;
  }
  return nullptr;
}

std::string_view modelFileKinds() {
  return "onnx zip saved_model.pb model.json keras pt2 tflite pb jit pt config.json h5 hdf5";
}
std::string_view weightFileKinds() {
  return "index.json onnx zip index checkpoint safetensors pt pth tar npz npy pkl "
         "model.json keras h5 hdf5 msgpack pt2 jit tflite saved_model.pb pb";
}

std::string fileKindOf(std::string_view name) {
  std::string lower = lowerCase(lastPart(name));
  if (lower.ends_with(".gz")) lower.resize(lower.size() - 3);
  if (indexOfWord(modelFileKinds(), lower) >= 0) return lower;
  return std::string(lower.ends_with(".index.json") ? "index.json" : lastPart(lower, '.'));
}

std::string_view folderEntryFiles() { return "saved_model.pb model.json"; }

}  // namespace reflexarc::models
