#include "models/tflite/importer.h"

#include <algorithm>

#include "models/tflite/builtins.h"

namespace reflexarc::tflite {
namespace {

/// For a file without signatures.
Signature signatureOfMainGraph(const Subgraph& main) {
  Signature signature;
  for (const int64_t input : main.inputs) signature.inputs.push_back({portName(main.tensors[input]), input});
  for (const int64_t output : main.outputs)
    signature.outputs.push_back({portName(main.tensors[output]), output});
  return signature;
}

/// Adds the tensors that `names` mean and that are not yet among the ports.
void addCuts(Vector<Port>& ports, const Subgraph& subgraph, const Names& names) {
  for (const std::string& name : names) {
    const auto tensor = std::ranges::find_if(subgraph.tensors, [&](const TensorInfo& info) {
      return info.name == name || portName(info) == name;
    });
    if (tensor == subgraph.tensors.end() || std::ranges::count(ports, name, &Port::key) != 0) continue;
    const int64_t number = tensor - subgraph.tensors.begin();
    eraseIf(ports, [&](const Port& port) { return port.tensor == number; });
    ports.push_back({name, number});
  }
}

Json quantizationOf(const Subgraph& subgraph, const Vector<Port>& ports) {
  Json::Map entries;
  for (const Port& port : ports) {
    const Quantization& quantization = subgraph.tensors[port.tensor].quantization;
    if (!quantization) continue;
    entries.emplace_back(
        port.key, Json::map({{"scale", quantization.scales[0]}, {"zeroPoint", quantization.zeroPoints[0]}}));
  }
  return Json::map(std::move(entries));
}

void translateSignature(Library& library, const Signature& signature) {
  Translation& translation = library.translation;
  const Subgraph& subgraph = library.model.subgraphs[signature.subgraph];
  Interpreter interpreter(library, subgraph);
  for (const Port& port : signature.inputs) {
    const TensorInfo& info = subgraph.tensors[port.tensor];
    interpreter.give(port.tensor, translation.input(port.key, info.dataType, info.signature));
  }
  interpreter.run();
  for (const Port& port : signature.outputs) {
    const TensorInfo& info = subgraph.tensors[port.tensor];
    // A file says nothing of a shape that only running it shows.
    const auto shape = info.signature.empty() ? std::nullopt : std::optional(info.signature);
    translation.output(port.key, interpreter.valueOf(port.tensor), info.dataType, shape);
  }
}

class LiteImporter final : public models::Importer {
 public:
  LiteImporter(Collector& collector, const models::ImportRequest& request)
      : limits_(collector.limits), request_(request), reader_(collector, kUnknown, file_) {}

  void feed(Bytes chunk) override { reader_.feed(chunk); }

  void finish() override {
    reader_.finish();
    lite_ = parseModel(file_.bytes());
  }

  models::Model takeModel() override {
    if (lite_.signatures.empty() && request_.signature.empty())
      return translate({signatureOfMainGraph(lite_.subgraphs[0])});
    return translate({lite_.signatures[models::chooseSignature(request_, signatureNames())]});
  }

  StoredCheckpoint takeWeights() override {
    return models::weightsOf(lite_.signatures.empty() ? takeModel() : translate(lite_.signatures));
  }

 private:
  Names signatureNames() const {
    Names names;
    for (const Signature& signature : lite_.signatures) names.push_back(signature.name);
    return names;
  }

  /// Several signatures are translated together only to gather their weights.
  models::Model translate(Vector<Signature> signatures) const {
    const Names names = signatureNames();
    Signature& first = signatures[0];
    const Subgraph& subgraph = lite_.subgraphs[first.subgraph];
    addCuts(first.inputs, subgraph, request_.inputs);
    addCuts(first.outputs, subgraph, request_.outputs);
    tensorflow::Variables variables;
    models::Model model = Translation::run(variables, request_, [&](Translation& translation) {
      Library library{translation, lite_, {translation, limits_.maxBytes}};
      for (const Signature& signature : signatures) translateSignature(library, signature);
    });
    model.metadata = Json::map({
        {"description", lite_.description},
        {"signature", first.name},
        {"signatures", Json::List(names.begin(), names.end())},
        {"quantization", Json::map({{"inputs", quantizationOf(subgraph, first.inputs)},
                                    {"outputs", quantizationOf(subgraph, first.outputs)}})},
    });
    return model;
  }

  const ReadLimits& limits_;
  const models::ImportRequest& request_;
  Tensor file_;
  StorageReader reader_;
  LiteModel lite_;
};

}  // namespace

std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request) {
  return std::make_unique<LiteImporter>(collector, request);
}

}  // namespace reflexarc::tflite
