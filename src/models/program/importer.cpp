#include "models/program/importer.h"

#include <algorithm>

namespace reflexarc::models {

const ValueInfo* ImportRequest::specOf(std::string_view path) const {
  for (const ValueInfo& spec : inputSpec) {
    if (spec.publicName() == path) return &spec;
  }
  return nullptr;
}

StoredCheckpoint Importer::takeWeights() { return weightsOf(takeModel()); }

StoredCheckpoint weightsOf(const Model& model) {
  StoredCheckpoint weights;
  weights.metadata = model.metadata;
  for (const ModelTensorPtr& weight : model.weights) {
    StoredTensor& entry = weights.add(weight->key, weight->tensor);
    entry.isBookkeeping = !weight->isVariable();
    if (!weight->tensor) entry.unsupported = dataTypeName(weight->dataType);
  }
  return weights;
}

size_t chooseSignature(const ImportRequest& request, const Names& available) {
  const bool isChosen = !request.signature.empty();
  for (const std::string& name :
       isChosen ? Names{request.signature} : Names{"serving_default", "forward", "action"}) {
    const auto found = std::find(available.begin(), available.end(), name);
    if (found != available.end()) return found - available.begin();
  }
  if (!isChosen && available.size() == 1) return 0;
  const std::string listed = available.empty() ? "none" : join(available);
  if (isChosen)
    fail(ErrorCode::Structure, "it has no signature \"{}\"; it has {}", request.signature, listed);
  fail(ErrorCode::Structure, "choose one of its signatures with the option \"signature\"; it has {}", listed);
}

void failWeightsOnly() {
  fail(ErrorCode::Format,
       "it holds weights alone, and no model; use restore or readCheckpoint for such a file");
}

}  // namespace reflexarc::models
