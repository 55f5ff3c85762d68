#include "models/lowering/model_network.h"

#include <algorithm>
#include <utility>

#include "core/spare_blocks.h"
#include "graph/ops.h"
#include "graph/stages.h"
#include "models/lowering/analysis.h"
#include "models/lowering/checker.h"
#include "models/lowering/lowering.h"
#include "models/lowering/ports.h"
#include "models/lowering/state_pairs.h"
#include "models/lowering/trainable.h"

namespace reflexarc::models {
namespace {

/// Variables this small may decide a shape, as the scales of Resize do.
constexpr size_t kLargestShapeVariable = 16;

/// One checked form of a model, ready to be recorded.
struct Variant {
  Variant() = default;
  explicit Variant(std::shared_ptr<const CheckedModel> model)
      : checked(std::move(model)),
        expansion{.name = "model",
                  .build = builderOf(checked),
                  .differentiableInputs = differentiableInputs(*checked)} {}

  bool reads(size_t input) const { return checked->isRead[checked->main.parameters[input]]; }

  std::shared_ptr<const CheckedModel> checked;
  Expansion expansion;
  /// The latest inference.
  Types inputTypes;
  Types outputTypes;
};

void countOperators(const CheckedGraph& graph, NameMap& counts) {
  for (const CheckedNode& node : graph.nodes) {
    const std::string_view type = node.op->name;
    if (type != "Constant" && type != "Identity") ++counts[node.op->name];
    for (const CheckedGraph& subgraph : node.subgraphs) countOperators(subgraph, counts);
  }
}

/// What a loaded network shares with its copies: all but the variables.
struct Definition {
  /// Its variables have lost their tensors. It keeps its nodes only until `sampling` has been made.
  Model model;
  Vector<bool> isTrainable;
  Variant plain;
  Variant sampling;
  bool hasSampledOutputs = false;
  Ports inputs;
  Ports outputs;
  Ports states;
  /// For each leaf of the state, its place among the model's pairs.
  Dims statePairs;
};

class ModelNetwork final : public nn::Network {
 public:
  /// `values` has a tensor for each variable of the model, and gives them up.
  ModelNetwork(Context& context, std::shared_ptr<Definition> definition, Vector<Tensor>& values)
      : Network(context, "Model"), definition_(std::move(definition)) {
    const Model& model = definition_->model;
    metadata_ = model.metadata;
    if (!model.name.empty()) name_ = model.name;
    for (const ModelTensorPtr& weight : model.weights) {
      if (!weight->isVariable()) continue;
      const size_t slot = variables_.size();
      VariablePtr& variable = variables_.emplace_back();
      const Tensor stored = std::exchange(values[slot], {});
      if (isCutOff(weight, slot)) continue;
      variable = std::make_shared<Variable>(context, stored.converted(computedDtype(stored.dtype())),
                                            weight->key, definition_->isTrainable[slot]);
      addVariable(weight->key, variable);
      for (const std::string& key : weight->otherKeys) addVariable(key, variable);
    }
  }

  /// Finds the outputs' types and settles the ports, for this network and all its copies.
  void settle(const StateRequest& request, const Json& origin) {
    Definition& own = *definition_;
    ModelGraph& graph = *own.model.graph;
    if (own.model.hasBatchAxis && !request.inputs.empty()) {
      fail(ErrorCode::Structure,
           "the option state is for a model that has its state among its inputs, as in ONNX");
    }
    for (size_t at = 0; at < request.inputs.size(); ++at) {
      own.model.states.push_back({expectPort(graph.inputs, request.inputs[at], "state", "input"),
                                  expectPort(graph.outputs, request.outputs[at], "state", "output")});
    }
    inferOutputTypes();
    const StateGuess guess = guessState(graph, plainInputs(), plainOutputs());
    Json likely = Json::map();
    if (request.isAutomatic && !guess.doubts.empty()) {
      fail(ErrorCode::Structure,
           "state: 'auto' cannot tell which output feeds {}; name the pairs, as { input: output }",
           join(guess.doubts, "; "));
    }
    for (const StatePair& pair : guess.pairs) {
      if (request.isAutomatic) {
        own.model.states.push_back(pair);
      } else {
        likely.set(graph.inputs[pair.input].publicName(), graph.outputs[pair.output].publicName());
      }
    }
    own.inputs = Ports(graph.inputs, plainInputs());
    own.outputs = Ports(graph.outputs, plainOutputs());
    settleState();
    describe();
    origin_ = origin;
    origin_.set("likelyState", likely);
    NameMap counts;
    countOperators(own.plain.checked->main, counts);
    Json::Map operators;
    for (const auto& [type, count] : counts) operators.emplace_back(type, count);
    origin_.set("operators", Json::map(std::move(operators)));
  }

  Value defaultInput(size_t leaf) override {
    const ModelTensorPtr& fallback = definition_->plain.checked->defaults[definition_->inputs.places[leaf]];
    if (!fallback) return {};
    return fallback->isVariable() ? variable(fallback->key)->read() : constantFrom(*fallback);
  }

 protected:
  nn::OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    Definition& own = *definition_;
    Variant& variant = nn::wantsSamples() ? samplingVariant() : own.plain;
    Values given(own.model.graph->inputs.size());
    for (size_t leaf = 0; leaf < input.leaves.size(); ++leaf)
      given[own.inputs.places[leaf]] = input.leaves[leaf] ? input.leaves[leaf] : defaultInput(leaf);
    for (size_t leaf = 0; leaf < state.leaves.size(); ++leaf)
      given[own.states.places[leaf]] = state.leaves[leaf];
    Values arguments;
    for (size_t at = 0; at < given.size(); ++at) {
      if (variant.reads(at)) arguments.push_back(given[at]);
    }
    const Types types = outputTypesFor(variant, typesOf(arguments));
    for (size_t slot = 0; slot < variables_.size(); ++slot) {
      if (variant.checked->isRead[slot]) arguments.push_back(variables_[slot]->read());
    }
    if (variant.checked->isRandom) arguments.push_back(ops::randomKey());
    const Values results = deferred(variant.expansion, std::move(arguments), types);

    Values outputs;
    for (const int64_t place : own.outputs.places) outputs.push_back(results[place]);
    Values next;
    for (const int64_t pair : own.statePairs) next.push_back(results[own.model.states[pair].output]);
    return {{own.outputs.structure, std::move(outputs)}, {own.states.structure, std::move(next)}};
  }

  nn::NetworkPtr clone() override {
    Vector<Tensor> values;
    for (const VariablePtr& variable : variables_)
      values.push_back(variable ? variable->value().clone() : Tensor());
    auto copy = std::make_shared<ModelNetwork>(context(), definition_, values);
    copy->signature_ = signature_;
    copy->origin_ = origin_;
    return copy;
  }

 private:
  const Model& model() const { return definition_->model; }

  bool isCutOff(const ModelTensorPtr& weight, size_t slot) const {
    const CheckedModel& checked = *definition_->plain.checked;
    return model().isCut && !definition_->hasSampledOutputs && !checked.isRead[slot] &&
           std::find(checked.defaults.begin(), checked.defaults.end(), weight) == checked.defaults.end();
  }

  bool hasDefault(size_t input) const { return definition_->plain.checked->defaults[input] != nullptr; }

  Variant& samplingVariant() {
    Definition& own = *definition_;
    if (!own.hasSampledOutputs) return own.plain;
    if (!own.sampling.checked) own.sampling = Variant(checkModel(own.model, true));
    return own.sampling;
  }

  bool isState(size_t StatePair::*end, size_t place) const {
    return std::any_of(model().states.begin(), model().states.end(),
                       [&](const StatePair& pair) { return pair.*end == place; });
  }

  /// The places of the inputs that are not state. A cut drops those that nothing reads any more.
  Dims plainInputs() const {
    Dims places;
    for (size_t place = 0; place < model().graph->inputs.size(); ++place) {
      const bool isDropped = model().isCut && !definition_->plain.reads(place);
      if (!isDropped && !isState(&StatePair::input, place)) places.push_back(static_cast<int64_t>(place));
    }
    return places;
  }

  Dims plainOutputs() const {
    Dims places;
    for (size_t place = 0; place < model().graph->outputs.size(); ++place) {
      if (!isState(&StatePair::output, place)) places.push_back(static_cast<int64_t>(place));
    }
    return places;
  }

  /// Replaces the declared types of the outputs, which are often wrong or absent.
  void inferOutputTypes() {
    ModelGraph& graph = *definition_->model.graph;
    Types declared;
    bool areRanksKnown = true;
    for (size_t at = 0; at < graph.inputs.size(); ++at) {
      if (!definition_->plain.reads(at)) continue;
      declared.push_back(recordedType(graph.inputs[at]));
      areRanksKnown &= graph.inputs[at].hasShape;
    }
    try {
      const Types& types = outputTypesFor(definition_->plain, declared);
      for (size_t at = 0; areRanksKnown && at < types.size(); ++at)
        static_cast<ValueType&>(graph.outputs[at]) = types[at];
    } catch (const Error& error) {
      // The model cannot run on the inputs that it declares.
      const bool misfits = error.code() == ErrorCode::Shape || error.code() == ErrorCode::Dtype;
      throw Error(misfits ? ErrorCode::Format : error.code(), error.message());
    }
  }

  void settleState() {
    Definition& own = *definition_;
    const ModelGraph& graph = *own.model.graph;
    Dims places;
    for (const StatePair& pair : own.model.states) {
      places.push_back(static_cast<int64_t>(pair.input));
      const ValueInfo& input = graph.inputs[pair.input];
      const ValueInfo& output = graph.outputs[pair.output];
      if (pair.isSizedByNext) continue;
      if (!input.hasShape) {
        fail(ErrorCode::Structure, "the file gives state \"{}\" no shape; give one with inputSpec",
             input.publicName());
      }
      const TensorType state = recordedType(input);
      const TensorType next = recordedType(output);
      if (!output.hasShape || (state.dtype == next.dtype && compatible(state.shape, next.shape))) continue;
      fail(state.dtype == next.dtype ? ErrorCode::Shape : ErrorCode::Dtype,
           "state \"{}\" is {}, but \"{}\" is {}", input.publicName(), state.text(), output.publicName(),
           next.text());
    }
    if (!places.empty()) own.states = Ports(graph.inputs, places);
    for (const int64_t place : own.states.places)
      own.statePairs.push_back(std::find(places.begin(), places.end(), place) - places.begin());
  }

  Nest<Spec> specsOf(const Ports& ports) const {
    Vector<Spec> specs;
    for (const int64_t place : ports.places) {
      const ValueInfo& input = model().graph->inputs[place];
      Spec& spec = specs.emplace_back(recordedType(input));
      spec.hasRank = input.hasShape;
      spec.isListed = !hasDefault(place);
      if (storedDtype(input.dataType) != spec.dtype) spec.storedDtype = storedDtype(input.dataType);
      if (model().hasBatchAxis) spec.shape = subDims(spec.shape, 1);
    }
    return {ports.structure, std::move(specs)};
  }

  void describe() {
    const Definition& own = *definition_;
    signature_.batchRank = model().hasBatchAxis ? 1 : 0;
    signature_.input = specsOf(own.inputs);
    NameMap required;
    for (size_t leaf = 0; leaf < own.inputs.places.size(); ++leaf) {
      const int64_t place = own.inputs.places[leaf];
      if (!own.plain.reads(place) || hasDefault(place)) {
        signature_.optionalInputs.push_back(static_cast<int64_t>(leaf));
      } else {
        const ValueInfo& input = model().graph->inputs[place];
        required[input.path.empty() ? input.name : input.path[0].key] = 1;
      }
    }
    if (required.size() == 1) signature_.bareKey = required.begin()->first;
    signature_.state = specsOf(own.states);
    for (const int64_t pair : own.statePairs) {
      const ValueInfo& state = model().graph->inputs[model().states[pair].input];
      Spec& spec = signature_.state.leaves[signature_.stateLayouts.size()];
      if (const ModelTensorPtr& initial = model().states[pair].initial) {
        if (!compatible(broadcastShapes(initial->tensor.shape(), spec.shape), spec.shape))
          fail(ErrorCode::Format, "state \"{}\" cannot start as {}", state.publicName(),
               initial->tensor.shape());
        spec.initial = initial->tensor.converted(spec.dtype);
      }
      nn::StateLayout& layout = signature_.stateLayouts.emplace_back();
      for (size_t axis = 0; !model().hasBatchAxis && axis < state.shape.size(); ++axis) {
        if (state.shape[axis] != kUnknown) continue;
        if (layout.sizes.empty()) layout.batchAxis = static_cast<int64_t>(axis);
        layout.sizes.push_back(sourceOfSize(state, axis));
      }
    }
  }

  /// The input axis of the same name, else the first axis of the first input that has any.
  InputAxis sourceOfSize(const ValueInfo& state, size_t axis) const {
    const Dims& places = definition_->inputs.places;
    std::optional<InputAxis> fallback;
    for (const int64_t place : plainInputs()) {
      const ValueInfo& input = model().graph->inputs[place];
      const auto leaf = static_cast<size_t>(std::find(places.begin(), places.end(), place) - places.begin());
      if (leaf == places.size() || !definition_->plain.reads(place) || hasDefault(place)) continue;
      for (size_t other = 0; other < recordedType(input).shape.size(); ++other) {
        if (!state.axisName(axis).empty() && input.axisName(other) == state.axisName(axis))
          return {leaf, other};
        if (!fallback) fallback = {leaf, 0};
      }
    }
    if (!fallback)
      fail(ErrorCode::Shape, "no input gives the size of axis {} of state \"{}\"", axis, state.publicName());
    return *fallback;
  }

  const Types& outputTypesFor(Variant& variant, const Types& inputs) {
    if (!variant.outputTypes.empty() && inputs == variant.inputTypes) return variant.outputTypes;
    Values others;
    for (size_t slot = 0; slot < variables_.size(); ++slot) {
      if (!variant.checked->isRead[slot]) continue;
      const Tensor& value = variables_[slot]->value();
      others.push_back(value.size() <= kLargestShapeVariable ? constant(value.clone())
                                                             : variables_[slot]->reference());
    }
    if (variant.checked->isRandom) others.push_back(placeholder({Dtype::Int64, {}}));
    Types key = inputs;
    variant.outputTypes = inferOutputs(variant.checked, inputs, others);
    variant.inputTypes = std::move(key);
    return variant.outputTypes;
  }

  std::shared_ptr<Definition> definition_;
  /// Null for one that a cut has left out.
  Vector<VariablePtr> variables_;
};

}  // namespace

nn::NetworkPtr makeModelNetwork(Context& context, Model& model, const StateRequest& state,
                                const Json& origin) {
  const SpareBlocks spares;
  const auto definition = std::make_shared<Definition>();
  definition->plain = Variant(checkModel(model));
  definition->isTrainable = trainableVariables(model, *definition->plain.checked);
  Model& own = definition->model = std::move(model);

  // Each half-precision tensor is then freed as soon as it has been widened.
  Vector<Tensor> values;
  for (const ModelTensorPtr& weight : own.weights) {
    if (weight->isVariable()) values.push_back(std::exchange(weight->tensor, {}));
  }
  for (const ValueInfo& output : own.graph->outputs) definition->hasSampledOutputs |= !output.sampled.empty();
  if (!definition->hasSampledOutputs) {
    own.graph->nodes = {};
    own.functions = {};
  }
  const auto network = std::make_shared<ModelNetwork>(context, definition, values);
  network->settle(state, origin);
  return network;
}

}  // namespace reflexarc::models
