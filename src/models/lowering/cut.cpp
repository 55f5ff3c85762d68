#include "models/lowering/cut.h"

#include <algorithm>
#include <utility>

#include "models/lowering/ports.h"

namespace reflexarc::models {
namespace {

/// Whether `name` is the value's own, or that of a nest around it.
bool isUnder(const ValueInfo& value, const std::string& name) {
  const std::string own = value.publicName();
  return own == name || (value.path.size() > 1 && own.starts_with(name + '.'));
}

/// The inner value of this name, as a port.
ValueInfo cutPointNamed(const Model& model, const std::string& name, const char* option) {
  if (const size_t place = findPort(model.cutPoints, name); place < model.cutPoints.size())
    return model.cutPoints[place];
  Vector<ValueInfo> values = model.graph->outputs;
  for (const Vector<ValueInfo>* more : {&model.cutPoints, &std::as_const(model.graph->inputs)}) {
    for (const ValueInfo& value : *more) values.push_back(value);
  }
  for (const ModelNode& node : model.graph->nodes) {
    for (const std::string& output : node.outputs) {
      if (!node.isBuilt && !output.empty()) values.emplace_back().name = output;
    }
  }
  return values[expectPort(values, name, option, "value")];
}

void cutInput(Model& model, const std::string& name) {
  ModelGraph& graph = *model.graph;
  if (std::any_of(graph.inputs.begin(), graph.inputs.end(),
                  [&](const ValueInfo& input) { return isUnder(input, name); }))
    return;
  ValueInfo input = cutPointNamed(model, name, "inputs");
  if (input.dataType == DataType::Undefined) input.dataType = DataType::Float32;
  for (ModelNode& node : graph.nodes) {
    for (std::string& output : node.outputs) {
      if (output == input.name) output.clear();
    }
  }
  for (ValueInfo& known : graph.inputs) {
    // A layer that only hands an input on, as dropout does, renames it.
    if (known.name != input.name) continue;
    known.path = input.path;
    return;
  }
  graph.inputs.push_back(std::move(input));
}

void cutOutputs(Model& model, const Names& names, const Names& kept) {
  const Vector<ValueInfo> before = model.graph->outputs;
  Vector<ValueInfo> outputs;
  for (StatePair& pair : model.states) {
    outputs.push_back(before[pair.output]);
    pair.output = outputs.size() - 1;
  }
  for (const std::string& name : names) {
    const size_t count = outputs.size();
    for (const ValueInfo& output : before) {
      if (isUnder(output, name)) outputs.push_back(output);
    }
    if (outputs.size() == count) outputs.push_back(cutPointNamed(model, name, "outputs"));
  }
  for (const std::string& name : kept) {
    if (findPort(outputs, name) == outputs.size())
      outputs.push_back(before[expectPort(before, name, "state", "output")]);
  }
  model.graph->outputs = std::move(outputs);
}

Names outputsForState(const ModelGraph& graph, const StateRequest& state) {
  if (!state.isAutomatic) return state.outputs;
  Names names;
  const StateGuess guess =
      guessState(graph, dimRange(0, std::ssize(graph.inputs)), dimRange(0, std::ssize(graph.outputs)));
  for (const StatePair& pair : guess.pairs) names.push_back(graph.outputs[pair.output].publicName());
  return names;
}

void applySpec(ValueInfo& input, const ValueInfo& spec, bool hasBatchAxis) {
  if (spec.dataType != DataType::Undefined) input.dataType = spec.dataType;
  if (!spec.hasShape) return;
  const Shape shape = hasBatchAxis ? insertDim(spec.shape, 0, kUnknown) : spec.shape;
  if (input.hasShape && input.shape.size() != shape.size()) {
    fail(ErrorCode::Shape, "inputSpec gives \"{}\" the shape {}, but the model gives it {}",
         input.publicName(), shape, input.shape);
  }
  input.hasShape = true;
  input.shape = shape;
}

}  // namespace

void cutModel(Model& model, const ImportRequest& request, const StateRequest& state) {
  model.isCut = !request.inputs.empty() || !request.outputs.empty();
  if (!request.outputs.empty()) cutOutputs(model, request.outputs, outputsForState(*model.graph, state));
  for (const std::string& name : request.inputs) cutInput(model, name);
  Vector<ValueInfo>& inputs = model.graph->inputs;
  for (const ValueInfo& spec : request.inputSpec)
    applySpec(inputs[expectPort(inputs, spec.publicName(), "inputSpec", "input")], spec, model.hasBatchAxis);
  model.cutPoints = {};
}

}  // namespace reflexarc::models
