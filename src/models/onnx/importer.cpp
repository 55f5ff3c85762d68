#include "models/onnx/importer.h"

#include <algorithm>
#include <optional>

#include "io/protobuf.h"
#include "models/onnx/parser.h"

namespace reflexarc::onnx {
namespace {

using Place = TensorProto::Place;
using Role = models::ModelTensor::Role;

/// Smaller Constants are the literals of the exported code, such as an epsilon or an exponent.
constexpr size_t kLargestLiteral = 16;

Role roleOf(const TensorProto& proto) {
  const bool isReal = proto.tensor && isFloat(proto.tensor.dtype());
  if (proto.place == Place::Initializer) return isReal ? Role::UnmarkedVariable : Role::Constant;
  const bool isLarge = proto.place == Place::Constant && proto.tensor.size() > kLargestLiteral;
  return isReal && isLarge ? Role::UnmarkedVariable : Role::Literal;
}

/// Subgraphs may reuse a name, so the main graph's come first and keep theirs.
void listWeights(ModelProto& model) {
  models::NameMap uses;
  for (const bool inMainGraph : {true, false}) {
    for (const TensorProtoPtr& proto : model.tensors) {
      if (proto->isInMainGraph != inMainGraph) continue;
      proto->role = roleOf(*proto);
      if (proto->role == Role::Literal) continue;
      proto->key = models::uniqueKey(proto->name, uses);
      model.weights.push_back(proto);
    }
  }
}

/// Old files had to list every initialiser as an input, and some exporters still do. Those are weights, and
/// not inputs with defaults.
void dropWeightsAmongInputs(ModelProto& model) {
  constexpr int64_t kFirstIrWithDefaults = 4;
  constexpr size_t kMostDefaults = 4;
  models::ModelGraph& graph = *model.graph;
  models::NameMap stored;
  for (const models::ModelTensorPtr& tensor : graph.initializers) stored[tensor->name] = 1;
  const auto isStored = [&](const models::ValueInfo& input) { return stored.contains(input.name); };
  const auto listed = static_cast<size_t>(std::count_if(graph.inputs.begin(), graph.inputs.end(), isStored));
  if (model.irVersion < kFirstIrWithDefaults || (listed == stored.size() && listed > kMostDefaults))
    eraseIf(graph.inputs, isStored);
}

class OnnxImporter final : public models::Importer {
 public:
  OnnxImporter(const ReadLimits& limits, bool isCut) : limits_(limits), parser_(limits, isCut) {}

  void feed(Bytes chunk) override { external_ ? external_->feed(chunk) : parser_.feed(chunk); }

  void finish() override {
    if (external_) return external_->finish();
    model_ = parser_.finish();
    external_.emplace(model_.tensors, limits_);
  }

  std::optional<std::string> nextFile() override { return external_ ? external_->nextFile() : std::nullopt; }

  models::Model takeModel() override {
    external_.reset();
    ModelProto model = std::move(model_);
    listWeights(model);
    dropWeightsAmongInputs(model);
    model.metadata = Json::map(std::move(model.properties));
    return model;
  }

 private:
  ReadLimits limits_;
  ModelParser parser_;
  ModelProto model_;
  std::optional<ExternalData> external_;
};

}  // namespace

bool mayBeOnnx(Bytes head) {
  using namespace fields::model;
  // Writers put ir_version first, and then the other fields in order.
  constexpr uint8_t kProducerName = 2;
  constexpr uint8_t kModelVersion = 5;
  constexpr auto kSized = WireType::Sized;
  const auto isLaterTag = [](uint8_t tag) {
    const int number = tag >> 3;
    const bool isKnown = (number >= kProducerName && number <= kOpsetImport) || number == kMetadata;
    return isKnown && tag == tagOf(number, number == kModelVersion ? WireType::Varint : kSized);
  };
  if (head.empty()) return false;
  if (head[0] != tagOf(kIrVersion, WireType::Varint))
    return head[0] == tagOf(kProducerName, kSized) || head[0] == tagOf(kGraph, kSized);
  return head.size() < 3 || (head[1] < 0x80 && isLaterTag(head[2]));
}

std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request) {
  return std::make_unique<OnnxImporter>(collector.limits,
                                        !request.inputs.empty() || !request.outputs.empty());
}

}  // namespace reflexarc::onnx
