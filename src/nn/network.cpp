#include "nn/network.h"

#include <utility>

#include "graph/stages.h"
#include "nn/catalog.h"

namespace reflexarc::nn {
namespace {

/// Each original, followed by its copy.
using Copies = std::vector<NetworkPtr>;

thread_local bool samplingIsOn = false;
thread_local Copies* copiesUnderWay = nullptr;

class CopyScope {
 public:
  explicit CopyScope(Copies* copies) : outer_(std::exchange(copiesUnderWay, copies)) {}
  CopyScope(const CopyScope&) = delete;
  CopyScope& operator=(const CopyScope&) = delete;
  ~CopyScope() { copiesUnderWay = outer_; }

 private:
  Copies* outer_;
};

Dynamic withCopiedNetworks(const Dynamic& value) {
  if (value.is(Dynamic::Kind::List)) {
    Dynamic::List items;
    for (const Dynamic& item : value.asList()) items.push_back(withCopiedNetworks(item));
    return items;
  }
  if (value.is(Dynamic::Kind::Map)) {
    Dynamic::Map entries;
    for (const auto& [key, item] : value.asMap()) entries.emplace_back(key, withCopiedNetworks(item));
    return Dynamic::map(std::move(entries));
  }
  Network* network = value.holds<Module>() ? value.as<Module>()->asNetwork() : nullptr;
  return network != nullptr ? Dynamic(network->copy()) : value;
}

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

Network::Network(Context& context, const char* kind, Dynamic savedArgs)
    : Module(context),
      name_(savedArgs["name"].stringOr(kind)),
      kind_(kind),
      savedArgs_(std::move(savedArgs)) {}

Network::~Network() = default;

const Nest<Spec>& Network::inputSpec() const {
  if (!signature_.input) fail(ErrorCode::Structure, "{} needs an inputSpec", name_);
  return *signature_.input;
}

const Nest<Spec>& Network::outputSpec() {
  if (outputSpec_) return *outputSpec_;
  // A known batch keeps the sizes that a reshape derives from it known.
  const Shape batch(signature_.batchRank, 2);
  const Step step =
      forward(placeholdersFor(context(), inputSpec(), batch), placeholdersFor(context(), stateSpec(), batch));
  return outputSpec_.emplace(step.output.transform([&](const Value& value) {
    return Spec(value.dtype(), subDims(value.shape(), std::min(batch.size(), value.rank())));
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

Step Network::forward(const Nest<Value>& input, const Nest<Value>& state) {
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
    Step step = compute(input, checked);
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

Dynamic Network::argsForCopy(const Dynamic& overrides) const {
  Dynamic args = Dynamic::map();
  if (!overrides.isNull()) {
    for (const auto& [key, value] : overrides.asMap()) {
      if (!value.isNull()) args.set(key, value);
    }
  }
  if (savedArgs_.isNull()) return args;
  for (const auto& [key, value] : savedArgs_.asMap()) {
    if (args.find(key) == nullptr) args.set(key, withCopiedNetworks(value));
  }
  return args;
}

NetworkPtr Network::copy(const Dynamic& overrides) {
  if (singleton_) return shared();
  Copies own;
  Copies& made = copiesUnderWay != nullptr ? *copiesUnderWay : own;
  for (size_t i = 0; i < made.size(); i += 2) {
    if (made[i].get() == this) return made[i + 1];
  }
  const CopyScope shares(&made);
  const Dynamic args = argsForCopy(overrides);
  // A constructor that makes copies of its own wants a new one each time.
  const CopyScope forgets(nullptr);
  NetworkPtr result = rebuild(args);
  made.push_back(shared());
  made.push_back(result);
  return result;
}

NetworkPtr Network::rebuild(const Dynamic& args) { return makeNetwork(context(), kind_, args); }

NetworkPtr networkFrom(const Dynamic& value) {
  Network* network = value.holds<Module>() ? value.as<Module>()->asNetwork() : nullptr;
  if (network == nullptr)
    fail(ErrorCode::Structure, "expected a network or a layer, got {}", value.describe());
  return network->shared();
}

Nest<Value> placeholdersFor(const Context& context, const Nest<Spec>& specs, const Shape& batch) {
  return specs.transform([&](const Spec& spec) {
    return placeholder({spec.dtype, joinDims(batch, spec.shape)}, &context);
  });
}

bool wantsSamples() { return samplingIsOn; }

SamplingScope::SamplingScope(bool sampling) : outer_(std::exchange(samplingIsOn, sampling)) {}

SamplingScope::~SamplingScope() { samplingIsOn = outer_; }

}  // namespace reflexarc::nn
