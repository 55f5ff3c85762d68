#include "nn/distributions.h"
#include "nn/network.h"

namespace reflexarc::nn {
namespace {

Nest<Value> picked(const Nest<Value>& output, const Vector<std::string>& names) {
  Vector<std::pair<std::string, Nest<Value>>> entries;
  for (const std::string& name : names) {
    if (!output.has(name)) {
      fail(ErrorCode::Structure, "pick: there is no output \"{}\" in {}", name, output.structure.text());
    }
    entries.emplace_back(name, output.field(name));
  }
  return Nest<Value>::map(entries);
}

/// The first input that every call gives and that has an axis.
size_t sizingInput(const Network& network) {
  const Signature& signature = network.signature();
  const Vector<Spec>& specs = network.inputSpec().leaves;
  for (size_t leaf = 0; leaf < specs.size(); ++leaf) {
    const bool hasAxis = network.hasBatchAxis() || !specs[leaf].shape.empty();
    if (hasAxis && !containsDim(signature.optionalInputs, static_cast<int64_t>(leaf))) return leaf;
  }
  fail(ErrorCode::Shape, "{} has no input that gives the batch size of its state", network.name());
}

CarriedState carried(const Network& network, size_t leaf, const Value& current, const Value& next) {
  const Signature& signature = network.signature();
  const StateLayout layout =
      leaf < signature.stateLayouts.size() ? signature.stateLayouts[leaf] : StateLayout();
  const size_t leading = signature.batchRank + (signature.memberCount > 0 ? 1 : 0);
  CarriedState state{
      current, next, {}, network.hasBatchAxis() ? 0 : layout.batchAxis, signature.state.leaves[leaf].initial};
  for (size_t axis = 0, unknown = 0; axis < current.rank(); ++axis) {
    if (current.shape()[axis] != kUnknown) continue;
    if (axis < signature.batchRank) {
      state.sizes.push_back({sizingInput(network), axis});
    } else if (unknown < layout.sizes.size()) {
      const InputAxis& source = layout.sizes[unknown++];
      state.sizes.push_back({source.leaf, source.axis + leading});
    } else {
      state.sizes.push_back({sizingInput(network), 0});
    }
  }
  return state;
}

}  // namespace

CallableDefinition defineCallable(Network& network, const NetworkCallOptions& options) {
  const Signature& signature = network.signature();
  const bool sampling = options.action == NetworkCallOptions::Action::Sample;

  CallableDefinition definition;
  definition.options.onUnusedInput = OnUnusedInput::Ignore;
  definition.options.name = network.name();
  definition.bareKey = signature.bareKey;
  definition.optionalInputs = signature.optionalInputs;

  const Shape batch(signature.batchRank, kUnknown);
  const Shape leading(signature.batchRank + (signature.memberCount > 0 ? 1 : 0), kUnknown);
  const Nest<Value> input = placeholdersFor(network.context(), network.inputSpec(), leading);
  const Nest<Value> state = placeholdersFor(network.context(), network.stateSpec(), batch);
  if (signature.memberCount > 0) {
    definition.members = {input.leaves.size(), signature.batchRank, signature.memberCount};
  }
  Nest<Value> given = input;
  definition.inputSpecs = network.inputSpec().leaves;
  definition.inputDefaults.resize(input.leaves.size());
  for (const int64_t leaf : signature.optionalInputs) {
    definition.inputDefaults[leaf] = network.defaultInput(leaf);
    if (!definition.inputDefaults[leaf]) given.leaves[leaf] = {};
  }

  const SamplingScope scope(sampling);
  const OutputAndState step = network.forward(given, state);
  Nest<Value> output = options.pick ? picked(step.output, *options.pick) : step.output;
  if (options.action != NetworkCallOptions::Action::AsItIs) output = actionsOf(output, sampling);

  if (options.hasExplicitState) {
    definition.inputs = Nest<Value>::list({input, state});
    definition.positional = true;
    definition.outputs = Nest<Value>::list({output, step.state});
    return definition;
  }
  definition.inputs = input;
  definition.outputs = std::move(output);
  state.structure.expect(step.state.structure, "next state");
  Vector<CarriedState> leaves;
  for (size_t i = 0; i < state.leaves.size(); ++i) {
    leaves.push_back(carried(network, i, state.leaves[i], step.state.leaves[i]));
  }
  definition.state = {state.structure, std::move(leaves)};
  return definition;
}

}  // namespace reflexarc::nn
