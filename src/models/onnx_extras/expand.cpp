#include "models/onnx_extras/expand.h"

#include <set>

#include "io/scanning.h"
#include "models/onnx_extras/expansion.h"

namespace reflexarc::onnx_extras {
namespace {

using models::ModelNode;

constexpr ExpansionFamily kFamilies[] = {
    {"Quantised", quantisedOperators},
    {"Fused by onnxruntime", fusedOperators},
    {"Sampling", samplingOperators},
    {"Elementwise", elementwiseOperators},
    {"Signals", signalOperators},
    {"Features", featureOperators},
    {"Linear models and SVMs", estimatorOperators},
    {"Trees", treeOperators},
};

const Expansion* findExpansion(const ModelNode& node) {
  for (const ExpansionFamily& family : kFamilies) {
    for (const Expansion& expansion : family.expansions()) {
      if (node.type == expansion.type && node.domain == expansion.domain) return &expansion;
    }
  }
  return nullptr;
}

std::optional<Refs> expandNode(ModelBuilder& builder, const ModelNode& written, const Refs& inputs) {
  const Expansion* expansion = findExpansion(written);
  if (expansion == nullptr) return std::nullopt;
  const Node node(builder, written, inputs);
  try {
    for (const models::Attribute& attribute : written.attributes) {
      if (indexOfWord(expansion->attributes, attribute.name) < 0)
        node.refuse("with attribute " + attribute.name);
    }
    for (size_t input = 0; input < expansion->leastInputs; ++input) node.required(input);
    return expansion->expand(node);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported)
      throw error.within(format("{} \"{}\"", written.type, written.label()));
    return builder.unsupported(error.message(), inputs, written.outputs.size());
  }
}

/// A `ZipMap` gives its matrix, so an output that the file declares as a list of maps is a tensor after all.
void retypeZipMaps(models::ModelGraph& graph) {
  std::set<std::string> matrices;
  for (const ModelNode& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty()) continue;
    if (node.type == "ZipMap" || (node.type == "Identity" && matrices.contains(node.inputs[0])))
      matrices.insert(node.outputs[0]);
  }
  for (models::ValueInfo& output : graph.outputs) {
    if (matrices.contains(output.name)) static_cast<models::ValueType&>(output) = Dtype::Float32;
  }
}

}  // namespace

std::span<const ExpansionFamily> expansionFamilies() { return kFamilies; }

models::Model expandOperators(models::Model model) {
  retypeZipMaps(*model.graph);
  return ModelBuilder::rewriteNodes(std::move(model), expandNode);
}

}  // namespace reflexarc::onnx_extras
