#include "models/onnx/model_network.h"

#include <algorithm>
#include <utility>

#include "graph/ops.h"
#include "graph/stages.h"
#include "models/onnx/analysis.h"

namespace reflexarc::onnx {
namespace {

/// Variables this small may decide a shape, as the scales of Resize do.
constexpr size_t kLargestShapeVariable = 16;

size_t indexOfName(const std::vector<ValueInfo>& values, const std::string& name, const char* kind) {
  Names names;
  for (const ValueInfo& value : values) {
    if (value.name == name) return names.size();
    names.push_back(value.name);
  }
  fail(ErrorCode::Structure, "state names the {} \"{}\", but the model has {}", kind, name, join(names));
}

TensorType typeOf(const ValueInfo& input) {
  return {computedDtype(storedDtype(input.dataType).value_or(Dtype::Float32)), input.shape};
}

/// A map from distinct names to leaves, with the place that each leaf has in the file.
struct Ports {
  Structure structure;
  Dims places;

  Ports() = default;
  Ports(const std::vector<ValueInfo>& values, const Dims& chosen) {
    NameMap seen;
    Structure::Entries entries;
    for (const int64_t at : chosen) {
      if (seen.count(values[at].name) != 0) continue;
      seen[values[at].name] = at;
      entries.emplace_back(values[at].name, Structure());
    }
    structure = Structure::map(std::move(entries));
    for (const std::string& key : structure.keys()) places.push_back(static_cast<int64_t>(seen[key]));
  }
};

class ModelNetwork final : public nn::Network {
 public:
  ModelNetwork(Context& context, std::shared_ptr<const Program> program, StoredCheckpoint weights,
               Dynamic state)
      : Network(context, "Model"), program_(std::move(program)), state_(std::move(state)) {
    metadata_ = weights.metadata;
    for (StoredTensor& weight : weights.tensors) {
      if (weight.isBookkeeping) continue;
      Tensor value = std::exchange(weight.tensor, {}).converted(computedDtype(weight.type.dtype));
      const bool trainable = !program_->isFrozen[variables_.size()];
      variables_.push_back(addVariable(
          weight.key, std::make_shared<Variable>(context, std::move(value), weight.key, trainable)));
    }
    choosePorts();
    describeInputs();
    describeState();
    expansion_ = {.name = "model",
                  .build = builderOf(program_),
                  .differentiableInputs = differentiableInputs(*program_)};

    Types declared;
    for (size_t at = 0; at < program_->inputs.size(); ++at) {
      if (isRead(at)) declared.push_back(typeOf(program_->inputs[at]));
    }
    try {
      outputTypesFor(declared);
    } catch (const Error& error) {
      // The model cannot run on the inputs that it declares.
      const bool misfits = error.code() == ErrorCode::Shape || error.code() == ErrorCode::Dtype;
      throw Error(misfits ? ErrorCode::Format : error.code(), error.message());
    }
    checkStateOutputs(outputTypes_);
  }

 protected:
  nn::Step compute(const Nest<Value>& input, const Nest<Value>& state) override {
    Values given(program_->inputs.size());
    for (size_t leaf = 0; leaf < input.leaves.size(); ++leaf)
      given[inputs_.places[leaf]] = input.leaves[leaf];
    for (size_t leaf = 0; leaf < state.leaves.size(); ++leaf)
      given[states_.places[leaf]] = state.leaves[leaf];
    Values arguments;
    for (size_t at = 0; at < given.size(); ++at) {
      if (isRead(at)) arguments.push_back(given[at]);
    }
    const Types types = outputTypesFor(typesOf(arguments));
    for (const VariablePtr& variable : variables_) arguments.push_back(variable->read());
    if (program_->isRandom) arguments.push_back(ops::randomKey());
    const Values results = deferred(expansion_, std::move(arguments), types);

    const auto pick = [&](const Structure& structure, const Dims& places) {
      Values leaves;
      for (const int64_t at : places) leaves.push_back(results[at]);
      return Nest<Value>(structure, std::move(leaves));
    };
    return {pick(outputs_.structure, outputs_.places), pick(signature_.state.structure, nextStates_)};
  }

  nn::NetworkPtr clone() override {
    StoredCheckpoint weights;
    weights.metadata = metadata_;
    for (const VariablePtr& variable : variables_) weights.add(variable->name(), variable->value().clone());
    return makeModelNetwork(context(), program_, std::move(weights), state_);
  }

 private:
  bool isRead(size_t input) const { return program_->isRead[program_->main.parameters[input]]; }

  void choosePorts() {
    const Program& program = *program_;
    Dims stateInputs;
    Names stateOutputs;
    for (const auto& [input, output] : state_.isNull() ? Dynamic::Map{} : state_.asMap()) {
      if (output.isNull()) continue;
      stateInputs.push_back(static_cast<int64_t>(indexOfName(program.inputs, input, "input")));
      stateOutputs.push_back(output.asString());
    }
    states_ = Ports(program.inputs, stateInputs);
    for (const std::string& key : states_.structure.keys()) {
      nextStates_.push_back(
          static_cast<int64_t>(indexOfName(program.outputs, state_.find(key)->asString(), "output")));
    }
    Dims inputs;
    for (const int64_t at : dimRange(0, std::ssize(program.inputs))) {
      if (!containsDim(stateInputs, at)) inputs.push_back(at);
    }
    Dims outputs;
    for (const int64_t at : dimRange(0, std::ssize(program.outputs))) {
      if (std::count(stateOutputs.begin(), stateOutputs.end(), program.outputs[at].name) == 0)
        outputs.push_back(at);
    }
    inputs_ = Ports(program.inputs, inputs);
    outputs_ = Ports(program.outputs, outputs);
  }

  Nest<Spec> specsOf(const Ports& ports) const {
    std::vector<Spec> specs;
    for (const int64_t at : ports.places) specs.emplace_back(typeOf(program_->inputs[at]));
    return {ports.structure, std::move(specs)};
  }

  void describeInputs() {
    signature_.batchRank = 0;
    signature_.input = specsOf(inputs_);
    for (size_t leaf = 0; leaf < inputs_.places.size(); ++leaf) {
      if (!isRead(inputs_.places[leaf])) signature_.optionalInputs.push_back(static_cast<int64_t>(leaf));
    }
  }

  /// The input axis of the same name, else the first axis of the first input that has any.
  InputAxis sourceOfSize(const ValueInfo& state, size_t axis) const {
    std::optional<InputAxis> fallback;
    for (size_t at = 0; at < program_->inputs.size(); ++at) {
      const ValueInfo& input = program_->inputs[at];
      const size_t leaf = inputs_.structure.indexOf(input.name);
      if (leaf == inputs_.places.size() || !isRead(at)) continue;
      for (size_t other = 0; other < input.shape.size(); ++other) {
        if (!state.axisNames[axis].empty() && input.axisNames[other] == state.axisNames[axis])
          return {leaf, other};
        if (!fallback) fallback = {leaf, 0};
      }
    }
    if (!fallback)
      fail(ErrorCode::Shape, "no input gives the size of axis {} of state \"{}\"", axis, state.name);
    return *fallback;
  }

  void describeState() {
    if (states_.places.empty()) return;
    signature_.state = specsOf(states_);
    for (const int64_t at : states_.places) {
      const ValueInfo& state = program_->inputs[at];
      nn::StateLayout& layout = signature_.stateLayouts.emplace_back();
      for (size_t axis = 0; axis < state.shape.size(); ++axis) {
        if (state.shape[axis] != kUnknown) continue;
        if (layout.sizes.empty()) layout.batchAxis = static_cast<int64_t>(axis);
        layout.sizes.push_back(sourceOfSize(state, axis));
      }
    }
  }

  void checkStateOutputs(const Types& outputs) const {
    for (size_t leaf = 0; leaf < nextStates_.size(); ++leaf) {
      const TensorType& state = signature_.state.leaves[leaf];
      const TensorType& next = outputs[nextStates_[leaf]];
      if (state.dtype == next.dtype && compatible(state.shape, next.shape)) continue;
      fail(state.dtype == next.dtype ? ErrorCode::Shape : ErrorCode::Dtype,
           "state \"{}\" is {}, but \"{}\" is {}", states_.structure.keys()[leaf], state.text(),
           program_->outputs[nextStates_[leaf]].name, next.text());
    }
  }

  const Types& outputTypesFor(const Types& inputs) {
    if (!outputTypes_.empty() && inputs == inputTypes_) return outputTypes_;
    Values others;
    for (const VariablePtr& variable : variables_) {
      const Tensor& value = variable->value();
      others.push_back(value.size() <= kLargestShapeVariable ? constant(value.clone())
                                                             : variable->reference());
    }
    if (program_->isRandom) others.push_back(placeholder({Dtype::Int64, {}}));
    outputTypes_ = inferOutputs(program_, inputs, others);
    inputTypes_ = inputs;
    return outputTypes_;
  }

  std::shared_ptr<const Program> program_;
  Dynamic state_;
  std::vector<VariablePtr> variables_;
  Expansion expansion_;
  Ports inputs_;
  Ports outputs_;
  Ports states_;
  /// For each leaf of the state, the output that gives its next value.
  Dims nextStates_;
  /// The latest inference.
  Types inputTypes_;
  Types outputTypes_;
};

}  // namespace

nn::NetworkPtr makeModelNetwork(Context& context, std::shared_ptr<const Program> program,
                                StoredCheckpoint weights, const Dynamic& state) {
  return std::make_shared<ModelNetwork>(context, std::move(program), std::move(weights), state);
}

}  // namespace reflexarc::onnx
