#include "nn/network.h"

#include <algorithm>
#include <utility>

#include "core/scoped_value.h"
#include "graph/stages.h"

namespace reflexarc::nn {
namespace {

thread_local bool samplingIsOn = false;

bool holdsOnlyDistributions(const Structure& structure) {
  if (structure.isLeaf()) return false;
  if (!structure.tag().empty()) return true;
  for (const Structure& child : structure.children()) {
    if (!holdsOnlyDistributions(child)) return false;
  }
  return true;
}

void checkShapes(const Nest<Value>& values, const Nest<Spec>& specs, size_t batchRank, const char* what,
                 const Dims& optional = {}) {
  specs.structure.expect(values.structure, what);
  for (size_t i = 0; i < values.leaves.size(); ++i) {
    const Value& value = values.leaves[i];
    const Shape& wanted = specs.leaves[i].shape;
    if (!value && containsDim(optional, static_cast<int64_t>(i))) continue;
    if (!value) fail(ErrorCode::Structure, "{} is missing", specs.structure.paths(what)[i]);
    if (!specs.leaves[i].hasRank) continue;
    const bool ranksFit = batchRank == 0 ? value.rank() == wanted.size() : value.rank() >= wanted.size();
    if (!ranksFit || !compatible(subDims(value.shape(), value.rank() - wanted.size()), wanted)) {
      fail(ErrorCode::Shape, "{}: expected {}{}, got {}", specs.structure.paths(what)[i], wanted,
           batchRank == 0 ? "" : " behind the batch axes", value.shape());
    }
  }
}

/// Left to broadcasting, a state for one agent would silently serve them all.
Value checkedAgainst(const Value& state, size_t specRank, const Value& input) {
  return composite("state", {state, input}, [specRank](const Values& in) {
    const Shape batch = subDims(in[0].shape(), 0, in[0].rank() - specRank);
    if (in[1].rank() < batch.size() || !compatible(batch, subDims(in[1].shape(), 0, batch.size()))) {
      fail(ErrorCode::Shape, "the state {} and the input {} differ in their batch", in[0].shape(),
           in[1].shape());
    }
    return in[0];
  });
}

}  // namespace

Network::Network(Context& context, const char* kind) : Module(context), name_(kind), kind_(kind) {}

Network::~Network() = default;

const Nest<Spec>& Network::inputSpec() const {
  if (!signature_.input) fail(ErrorCode::Structure, "{} needs an inputSpec", name_);
  return *signature_.input;
}

const Nest<Spec>& Network::outputSpec() {
  if (outputSpec_) return *outputSpec_;
  // A known batch keeps the sizes that a reshape derives from it known.
  const Shape batch(signature_.batchRank, 2);
  if (isInferring_)
    fail(ErrorCode::Structure, "outputSpec is inferred by running forward, so forward cannot ask for it");
  const ScopedValue inferring(isInferring_, true);
  const OutputAndState step =
      forward(placeholdersFor(context(), inputSpec(), batch), placeholdersFor(context(), stateSpec(), batch));
  const bool hasRanks = std::ranges::all_of(inputSpec().leaves, &Spec::hasRank);
  return outputSpec_.emplace(step.output.transform([&](const Value& value) {
    Spec spec(value.dtype(), subDims(value.shape(), std::min(batch.size(), value.rank())));
    spec.hasRank = hasRanks;
    return spec;
  }));
}

bool Network::isDistributionOutput() {
  return !outputSpec().leaves.empty() && holdsOnlyDistributions(outputSpec().structure);
}

void Network::checkInput(const Nest<Value>& input) const {
  if (signature_.input && !signature_.inputIsDefault) {
    checkShapes(input, *signature_.input, signature_.batchRank, "input", signature_.optionalInputs);
    return;
  }
  for (const Value& leaf : input.leaves) {
    if (!leaf) fail(ErrorCode::Structure, "the input has a null where a tensor should be");
  }
}

OutputAndState Network::forward(const Nest<Value>& input, const Nest<Value>& state) {
  try {
    checkInput(input);
    checkShapes(state, stateSpec(), signature_.batchRank, "state");
    Nest<Value> checked = state;
    if (hasBatchAxis() && !input.leaves.empty() && input.leaves[0]) {
      for (size_t i = 0; i < state.leaves.size(); ++i) {
        checked.leaves[i] =
            checkedAgainst(state.leaves[i], stateSpec().leaves[i].shape.size(), input.leaves[0]);
      }
    }
    OutputAndState step = compute(input, checked);
    for (const Value& leaf : step.output.leaves) {
      if (!leaf) fail(ErrorCode::Structure, "the output has a null where a tensor should be");
    }
    // A file's declared shapes are not trusted, and its state is checked when it is carried.
    if (hasBatchAxis()) checkShapes(step.state, stateSpec(), signature_.batchRank, "next state");
    return step;
  } catch (const Error& error) {
    throw error.within(name_);
  }
}

void Network::declareInput(const std::optional<Nest<Spec>>& input) {
  if (!input) return;
  signature_.input = input;
  signature_.inputIsDefault = false;
}

NetworkPtr own(Network* network) { return NetworkPtr(network); }

Nest<Value> placeholdersFor(const Context& context, const Nest<Spec>& specs, const Shape& batch) {
  return specs.transform([&](const Spec& spec) {
    return placeholder({spec.dtype, joinDims(batch, spec.shape)}, &context);
  });
}

bool wantsSamples() { return samplingIsOn; }

SamplingScope::SamplingScope(bool sampling) : outer_(std::exchange(samplingIsOn, sampling)) {}

SamplingScope::~SamplingScope() { samplingIsOn = outer_; }

}  // namespace reflexarc::nn
