#include "models/tensorflow/graph_model.h"

#include <algorithm>

#include "core/error.h"
#include "models/tensorflow/interpreter.h"

namespace reflexarc::tensorflow {
namespace {

/// The outputs that the option `outputs` names, by key or by node. A name that is neither may lie in a
/// function: then all of the signature's are translated, and the finished model is cut.
Vector<Port> chosenOutputs(const Wiring& wiring, const Signature& signature, const Names& wanted) {
  Vector<Port> ports;
  for (const std::string& name : wanted) {
    const auto found = std::ranges::find(signature.outputs, name, &Port::key);
    if (found == signature.outputs.end() && !wiring.find(name)) return signature.outputs;
    ports.push_back(found != signature.outputs.end() ? *found : Port{name, name});
  }
  return ports.empty() ? signature.outputs : ports;
}

void translateSignature(Translation& translation, Library& library, const Wiring& wiring,
                        const Signature& signature, const Names& wanted) {
  translation.indexDtype = library.graph.indexDtype;
  std::map<Edge, Item> given;
  for (const Port& port : signature.inputs) {
    if (port.value.empty()) continue;
    const Edge edge = wiring.expect(port.value);
    given[edge] = port.dataType != 0 ? translation.input(port.key, port.dataType, port.shape)
                                     : inputAt(translation, wiring, edge, port.key);
  }
  const Vector<Port> outputs = chosenOutputs(wiring, signature, wanted);
  NodeNumbers roots = outputs.empty() ? wiring.sinks() : NodeNumbers{};
  for (const Port& port : outputs) {
    if (!port.value.empty()) roots.push_back(wiring.expect(port.value).node);
  }

  Interpreter interpreter(translation, library, wiring, roots, std::move(given));
  for (const Port& port : outputs) {
    const Item value = port.value.empty() ? translation.unsupported("a sparse or ragged output")
                                          : interpreter.valueOf(wiring.expect(port.value));
    translation.output(port.key, value, port.dataType, port.shape);
  }
  for (size_t at = 0; outputs.empty() && at < roots.size(); ++at) {
    const Items results = interpreter.resultsOf(roots[at]);
    for (int64_t output = 0; output < std::ssize(results) && wiring[roots[at]].op != "Placeholder";
         ++output) {
      if (results[output].value)
        translation.output(wiring.nameOf({roots[at], output}), results[output], 0, {});
    }
  }
}

/// Runs the restore function, which says which stored value each variable takes.
Variables restoredVariables(const SavedModel& saved, const Wiring& wiring, Library library) {
  Variables variables;
  if (library.checkpoint == nullptr) return variables;
  const models::ImportRequest request;
  Translation translation(variables, request);
  translation.isInitialising = true;
  const size_t root = wiring.expect(saved.restoreNode).node;
  Interpreter(translation, library, wiring, {root}, {}).resultsOf(root);

  std::set<std::string> frozen;
  const Vector<StoredNode>& objects = library.checkpoint->objectGraph;
  for (const int64_t object : saved.frozenObjects) {
    if (object < std::ssize(objects)) frozen.insert(pathOfTensorFlowKey(objects[object].variableKey));
  }
  for (auto& [name, variable] : variables) variable.isTrainable = !frozen.contains(variable.key);
  return variables;
}

models::Model translateWith(Variables variables, const Library& unused, const Wiring& wiring,
                            const Signature& signature, const models::ImportRequest& request) {
  return Translation::run(variables, request, [&](Translation& translation) {
    Library library = unused;
    translateSignature(translation, library, wiring, signature, request.outputs);
  });
}

}  // namespace

models::Model translateGraph(const GraphDef& graph, const Signature& signature,
                             const models::ImportRequest& request, const ReadLimits& limits) {
  return translateWith({}, {graph, nullptr, limits.maxBytes}, Wiring(graph.main), signature, request);
}

models::Model translateSavedModel(const SavedModel& saved, const StoredCheckpoint* checkpoint,
                                  const models::ImportRequest& request, const ReadLimits& limits) {
  Names names;
  for (const Signature& signature : saved.signatures) names.push_back(signature.name);
  if (names.empty() && request.outputs.empty()) {
    fail(ErrorCode::Structure,
         "the SavedModel has no signature; save it with one, or name its nodes in outputs");
  }
  const Signature signature =
      names.empty() ? Signature{} : saved.signatures[models::chooseSignature(request, names)];
  const Wiring wiring(saved.graph.main);
  const Library library{saved.graph, checkpoint, limits.maxBytes};
  models::Model model =
      translateWith(restoredVariables(saved, wiring, library), library, wiring, signature, request);
  model.metadata = Json::map({{"tensorflowVersion", saved.version},
                              {"signature", signature.name},
                              {"signatures", Json::List(names.begin(), names.end())}});
  return model;
}

}  // namespace reflexarc::tensorflow
