#include "models/program/builder.h"

#include <utility>

#include "core/error.h"
#include "core/scoped_value.h"

namespace reflexarc::models {
namespace {

/// Counts those of subgraphs that were thrown away too, and so bounds an importer's work.
constexpr size_t kMaxValues = 2'000'000;

}  // namespace

ModelBuilder::ModelBuilder() {
  model_.opset = kImporterOpset;
  model_.graph = std::make_shared<ModelGraph>();
  graph_ = tensorHome_ = model_.graph.get();
}

ModelBuilder::~ModelBuilder() = default;

Ref ModelBuilder::newValue() {
  if (values_.size() == kMaxValues) fail(ErrorCode::Limit, "the model has more than {} values", kMaxValues);
  const Ref value{static_cast<int32_t>(values_.size())};
  // No exporter starts a name so, which matters where a model is rewritten.
  values_.emplace_back().name = format("%%{}", value.id);
  return value;
}

const std::string& ModelBuilder::nameOf(Ref value) const {
  static const std::string kLeftOut;
  return value ? values_[value.id].name : kLeftOut;
}

ValueInfo ModelBuilder::describe(Ref value, Path path, ValueType type) const {
  checkRank(type.shape);
  return {std::move(type), nameOf(value), std::move(path)};
}

Ref ModelBuilder::input(Path path, ValueType type, const Tensor& fallback) {
  const Ref value = newValue();
  if (type.dataType == DataType::Undefined) type.dataType = DataType::Float32;
  model_.graph->inputs.push_back(describe(value, std::move(path), std::move(type)));
  if (fallback) model_.graph->initializers.emplace_back(makeLiteral(fallback))->name = nameOf(value);
  return value;
}

ValueInfo& ModelBuilder::output(Path path, Ref value, ValueType type) {
  return model_.graph->outputs.emplace_back(describe(value, std::move(path), std::move(type)));
}

void ModelBuilder::setSampled(ValueInfo& output, Ref value) const { output.sampled = nameOf(value); }

Ref ModelBuilder::state(Path path, ValueType type, const Tensor& initial, bool isSizedByNext) {
  model_.states.push_back({model_.graph->inputs.size(), model_.graph->outputs.size(),
                           initial ? makeLiteral(initial) : nullptr, isSizedByNext});
  const Ref value = input(path, type);
  output(std::move(path), value, isSizedByNext ? ValueType() : std::move(type));
  return value;
}

void ModelBuilder::setNext(Ref state, Ref next) {
  for (const StatePair& pair : model_.states) {
    if (model_.graph->inputs[pair.input].name == nameOf(state))
      model_.graph->outputs[pair.output].name = nameOf(next);
  }
}

void ModelBuilder::cutPoint(const std::string& name, Ref value, ValueType type) {
  if (graph_ == model_.graph.get()) model_.cutPoints.push_back(describe(value, {name}, std::move(type)));
}

Ref ModelBuilder::addTensor(ModelTensorPtr tensor) {
  const Ref value = newValue();
  tensor->name = nameOf(value);
  tensorHome_->initializers.push_back(tensor);
  values_.back().tensor = std::move(tensor);
  return value;
}

Ref ModelBuilder::variable(const std::string& key, const Tensor& value, bool isTrainable) {
  const ModelTensorPtr tensor = model_.weights.emplace_back(makeLiteral(value));
  tensor->key = uniqueKey(key, keyUses_);
  tensor->role = isTrainable && isFloat(value.dtype()) ? ModelTensor::Role::TrainableVariable
                                                       : ModelTensor::Role::FrozenVariable;
  return addTensor(tensor);
}

void ModelBuilder::addKey(Ref variable, const std::string& key) {
  values_[variable.id].tensor->otherKeys.push_back(uniqueKey(key, keyUses_));
}

Ref ModelBuilder::constant(const Tensor& value) { return addTensor(makeLiteral(value)); }
Ref ModelBuilder::scalar(double value, Dtype dtype) { return constant(Tensor::full(dtype, {}, value)); }
Ref ModelBuilder::scalarLike(double value, Ref like) {
  return op("CastLike", {scalar(value, Dtype::Float64), like});
}
Ref ModelBuilder::integer(int64_t value) { return constant(Tensor::fromIntegers(Dtype::Int64, {}, {value})); }

Ref ModelBuilder::integers(std::initializer_list<int64_t> values) { return integers(Dims(values)); }

Ref ModelBuilder::integers(const Dims& values) {
  return constant(Tensor::fromIntegers(Dtype::Int64, {std::ssize(values)}, values));
}

const Tensor* ModelBuilder::storedValueOf(Ref value) const {
  const ModelTensor* stored = value ? values_[value.id].tensor.get() : nullptr;
  return stored != nullptr && stored->tensor ? &stored->tensor : nullptr;
}

const Tensor* ModelBuilder::constantOf(Ref value) const {
  const Tensor* stored = storedValueOf(value);
  return stored != nullptr && !values_[value.id].tensor->isVariable() ? stored : nullptr;
}

Ref ModelBuilder::op(std::string_view type, const Refs& inputs, const AttributeList& attributes) {
  return opWithOutputs(1, type, inputs, attributes)[0];
}

Ref ModelBuilder::op(const char* type, std::initializer_list<Ref> inputs) { return op(type, inputs, {}); }

Ref ModelBuilder::op(const char* type, std::initializer_list<Ref> inputs,
                     std::initializer_list<Attribute> attributes) {
  return op(std::string_view(type), Refs(inputs), AttributeList(attributes));
}

Refs ModelBuilder::opWithOutputs(size_t count, std::string_view type, const Refs& inputs,
                                 const AttributeList& attributes) {
  ModelNode& node = graph_->nodes.emplace_back();
  node.name = label_;
  node.type = type;
  node.opset = kImporterOpset;
  node.isBuilt = true;
  node.attributes = attributes;
  for (const Ref input : inputs) node.inputs.push_back(nameOf(input));
  Refs outputs;
  while (outputs.size() < count) node.outputs.push_back(nameOf(outputs.emplace_back(newValue())));
  return outputs;
}

Attribute ModelBuilder::computed(const char* name, Ref value) const {
  Attribute attribute;
  attribute.name = name;
  attribute.source = nameOf(value);
  return attribute;
}

std::string ModelBuilder::label(std::string text) { return std::exchange(label_, std::move(text)); }

ModelGraphPtr ModelBuilder::subgraph(size_t parameterCount, const Body& body) {
  auto graph = std::make_shared<ModelGraph>();
  const ScopedValue inside(graph_, graph.get());
  Refs parameters;
  while (parameters.size() < parameterCount)
    graph->inputs.push_back(describe(parameters.emplace_back(newValue())));
  for (const Ref result : body(parameters)) graph->outputs.push_back(describe(result));
  return graph;
}

Refs ModelBuilder::branch(Ref condition, const std::function<Refs()>& whenTrue,
                          const std::function<Refs()>& whenFalse) {
  const ModelGraphPtr taken = subgraph(0, [&](const Refs&) { return whenTrue(); });
  const ModelGraphPtr other = subgraph(0, [&](const Refs&) { return whenFalse(); });
  return opWithOutputs(taken->outputs.size(), "If", {condition},
                       {{"then_branch", taken}, {"else_branch", other}});
}

Refs ModelBuilder::loop(Ref maxTrips, Ref proceed, const Refs& carried, const Body& body) {
  Refs inputs = {maxTrips, proceed};
  inputs.insert(inputs.end(), carried.begin(), carried.end());
  const ModelGraphPtr graph = subgraph(inputs.size(), body);
  if (graph->outputs.empty()) fail(ErrorCode::Format, "a loop has no condition");
  return opWithOutputs(graph->outputs.size() - 1, "Loop", inputs, {{"body", graph}});
}

Refs ModelBuilder::unsupported(const std::string& what, const Refs& inputs, size_t outputCount) {
  return opWithOutputs(outputCount, kUnsupportedNode, inputs, {{"what", what}});
}

void ModelBuilder::refuse(const std::string& what) { model_.unsupported.push_back(what); }

Model ModelBuilder::finish() { return std::move(model_); }

Model ModelBuilder::rewriteNodes(Model model, const Rewrite& rewrite) {
  ModelBuilder builder;
  Model& own = builder.model_ = std::move(model);
  for (const ModelTensorPtr& weight : own.weights) builder.keyUses_[weight->key] = 1;
  builder.tensorHome_ = own.graph.get();
  builder.rewriteGraph(*own.graph, own.opset, {}, rewrite);
  for (ModelFunction& function : own.functions) {
    builder.tensorHome_ = &function.body;
    builder.rewriteGraph(function.body, function.signature.opset != 0 ? function.signature.opset : own.opset,
                         {}, rewrite);
  }
  return builder.finish();
}

void ModelBuilder::rewriteGraph(ModelGraph& graph, int64_t opset, NameMap known, const Rewrite& rewrite) {
  const auto declare = [&](const std::string& name, ModelTensorPtr tensor) {
    known[name] = newValue().id;
    values_.back() = {name, std::move(tensor)};
  };
  const auto valueOf = [&](const std::string& name) {
    if (name.empty()) return Ref();
    if (!known.contains(name)) declare(name, nullptr);
    return Ref{static_cast<int32_t>(known[name])};
  };
  for (const ValueInfo& input : graph.inputs) declare(input.name, nullptr);
  for (const ModelTensorPtr& tensor : graph.initializers) declare(tensor->name, tensor);
  Vector<ModelNode> nodes = std::exchange(graph.nodes, {});
  for (const ModelNode& node : nodes) {
    const bool isConstant = node.type == "Constant" && node.attributes.size() == 1;
    for (const std::string& name : node.outputs)
      declare(name, isConstant ? node.attributes[0].tensor : nullptr);
  }

  const ScopedValue inside(graph_, &graph);
  for (ModelNode& node : nodes) {
    if (node.opset == 0) node.opset = opset;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) rewriteGraph(*attribute.graph, opset, known, rewrite);
    }
    Refs inputs;
    for (const std::string& name : node.inputs) inputs.push_back(valueOf(name));
    label_ = node.label();
    const std::optional<Refs> results = rewrite(*this, node, inputs);
    if (!results) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (size_t at = 0; at < node.outputs.size(); ++at) {
      if (node.outputs[at].empty()) continue;
      const bool isGiven = at < results->size() && (*results)[at];
      op("Identity", {isGiven ? (*results)[at] : unsupported(format("output {} of {}", at, node.type))[0]});
      graph.nodes.back().outputs[0] = node.outputs[at];
    }
  }
}

}  // namespace reflexarc::models
