#include "models/tensorflow/importer.h"

#include <algorithm>
#include <utility>

#include "checkpoint/formats/readers.h"
#include "io/bytes.h"
#include "io/json.h"
#include "io/scanning.h"
#include "models/tensorflow/graph_json.h"
#include "models/tensorflow/graph_model.h"
#include "models/tfjs/weights.h"

namespace reflexarc::tensorflow {
namespace {

enum class FileKind : uint8_t { Graph, SavedModel, Json };

/// By the tag of the first field. That of a GraphDef's first node is also a line break.
FileKind kindOf(std::string_view file) {
  if (file.starts_with('\x08') || file.starts_with('\x12')) return FileKind::SavedModel;
  if (!file.starts_with('\n')) return FileKind::Json;
  skipSpace(file);
  return file.starts_with('{') && file[file.find_last_not_of(" \t\r\n")] == '}' ? FileKind::Json
                                                                                : FileKind::Graph;
}

/// TF.js models are called by the names of their nodes, whatever keys the signature has.
Vector<Port> portsOf(const Json& entries) {
  Vector<Port> ports;
  for (const auto& [key, info] : entries.isNull() ? Json::Map{} : entries.asMap()) {
    const std::string value = info["name"].stringOr(key.c_str());
    ports.push_back({value.ends_with(":0") ? value.substr(0, value.size() - 2) : value, value});
    // The converter writes a scalar's shape also where it knows none.
    if (!info["tensorShape"]["dim"].isNull()) ports.back().shape = shapeFromJson(info["tensorShape"]);
  }
  return ports;
}

bool hasVariables(const SavedModel& saved) {
  return !saved.restoreNode.empty() && std::ranges::any_of(saved.graph.main.nodes, [](const NodeDef& node) {
    return indexOfWord("VarHandleOp Variable VariableV2", node.op) >= 0;
  });
}

class GraphImporter final : public models::Importer {
 public:
  GraphImporter(Collector& collector, const models::ImportRequest& request)
      : collector_(collector),
        request_(request),
        reader_(std::make_unique<StorageReader>(collector, kUnknown, file_)) {}

  void feed(Bytes chunk) override { reader_->feed(chunk); }

  void finish() override {
    reader_->finish();
    if (!kind_) parse();
  }

  std::optional<std::string> nextFile() override {
    if (!std::exchange(needsIndex_, false)) return reader_->nextFile();
    reader_ = makeTensorFlowReader(collector_, "variables/variables");
    return "variables/variables.index";
  }

  models::Model takeModel() override {
    if (kind_ == FileKind::SavedModel) {
      const StoredCheckpoint* checkpoint = hasVariables(saved_) ? &collector_.checkpoint : nullptr;
      return translateSavedModel(saved_, checkpoint, request_, collector_.limits);
    }
    for (const StoredTensor& weight : collector_.checkpoint.tensors) {
      if (weight.tensor) saved_.graph.weights[weight.key] = weight.tensor;
    }
    models::Model model = translateGraph(saved_.graph, signature_, request_, collector_.limits);
    model.metadata = metadata_;
    return model;
  }

  StoredCheckpoint takeWeights() override {
    return collector_.checkpoint.tensors.empty() ? Importer::takeWeights() : std::move(collector_.checkpoint);
  }

 private:
  void parse() {
    kind_ = kindOf(asText(file_.bytes()));
    if (kind_ == FileKind::Json) return describe(parseJson(decodeTextFile(asText(file_.bytes()))));
    expectWholeMessage(file_.bytes());
    if (kind_ == FileKind::Graph) {
      saved_.graph = parseGraphDef(file_.bytes());
    } else {
      saved_ = parseSavedModel(file_.bytes());
      needsIndex_ = hasVariables(saved_);
      if (needsIndex_) collector_.bytesInLaterFiles = kUnknown;
    }
  }

  void describe(const Json& json) {
    saved_.graph = graphFromJson(json["modelTopology"]);
    const Json signature =
        json["signature"].isNull() ? json["userDefinedMetadata"]["signature"] : json["signature"];
    signature_ = {"", portsOf(signature["inputs"]), portsOf(signature["outputs"])};
    // The converter also lists the placeholders that it has replaced by weights.
    const Vector<NodeDef>& nodes = saved_.graph.main.nodes;
    eraseIf(signature_.inputs, [&](const Port& port) {
      const auto node = std::ranges::find(nodes, port.key, &NodeDef::name);
      return node == nodes.end() || !node->op.starts_with("Placeholder");
    });
    for (const char* key : {"generatedBy", "convertedBy", "signature", "userDefinedMetadata"}) {
      if (!json[key].isNull()) metadata_.set(key, json[key]);
    }
    if (!json["weightsManifest"].isNull())
      reader_ = tfjs::makeWeightsReader(collector_, json["weightsManifest"]);
  }

  Collector& collector_;
  const models::ImportRequest& request_;
  Tensor file_;
  /// Of the present file.
  std::unique_ptr<Reader> reader_;
  std::optional<FileKind> kind_;
  bool needsIndex_ = false;
  /// The other kinds of file fill only its graph.
  SavedModel saved_;
  Signature signature_;
  Json metadata_ = Json::map();
};

}  // namespace

std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request) {
  return std::make_unique<GraphImporter>(collector, request);
}

}  // namespace reflexarc::tensorflow
