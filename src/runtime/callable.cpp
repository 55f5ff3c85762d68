#include "runtime/callable.h"

#include <algorithm>
#include <cstring>

#include "graph/evaluate.h"
#include "graph/scope.h"
#include "runtime/step_checks.h"
#include "transforms/substitute.h"

namespace reflexarc {
namespace {

std::vector<std::string> namesOfInputs(const CallableDefinition& definition) {
  std::vector<std::string> names = definition.inputs.structure.paths();
  for (size_t i = 0; i < names.size(); ++i) {
    const Value& input = definition.inputs.leaves[i];
    const bool hasOwnName = input && input->inputs.empty() && input->label;
    if (definition.inputs.isLeaf()) {
      names[i] = hasOwnName ? format("input \"{}\"", *input->label) : "the input";
    } else {
      names[i] = format("input \"{}\"", names[i]);
      if (hasOwnName && definition.positional) names[i] += format(" ({})", *input->label);
    }
  }
  return names;
}

/// True if the buffer moved. What it held is lost.
bool growTo(Tensor& buffer, size_t bytes) {
  if (buffer && buffer.size() >= bytes) return false;
  buffer = Tensor(Dtype::Uint8, {static_cast<int64_t>(bytes)});
  return true;
}

}  // namespace

Callable::Callable(Context& context, CallableDefinition definition)
    : context_(context),
      options_(definition.options),
      arguments_(definition.inputs.structure),
      positional_(definition.positional),
      inputNames_(namesOfInputs(definition)),
      optionalInputs_(definition.optionalInputs),
      inputSpecs_(definition.inputSpecs),
      inputDefaults_(definition.inputDefaults),
      bareKey_(definition.bareKey),
      members_(definition.members),
      results_(definition.outputs.structure),
      state_(definition.state) {
  try {
    graph_ = resolveGraph(context, definition, inputNames_);
  } catch (const Error& error) {
    throw error.within(options_.name);
  }
  inputSpecs_.resize(inputNames_.size());
  inputDefaults_.resize(inputNames_.size());
  options_.updates.clear();
  options_.givens.clear();
  for (const Value& output : definition.outputs.leaves) isNullResult_.push_back(!output);
}

Callable::~Callable() = default;

Nest<Tensor> Callable::call(const std::vector<Tensor>& inputs) {
  run(accept(inputs));
  std::vector<Tensor> results(isNullResult_.size());
  for (size_t i = 0, next = 0; i < results.size(); ++i) {
    if (isNullResult_[i]) continue;
    const TensorType& type = lastPlan_->outputType(next);
    results[i] = Tensor(type.dtype, type.shape);
    std::memcpy(results[i].data(), lastPlan_->output(next++), results[i].byteCount());
  }
  return {results_, std::move(results)};
}

TensorType Callable::inputType(size_t leaf, bool hasMembers) const {
  TensorType type = graph_.body.parameters[leaf].type();
  if (leaf >= members_.leafCount) return type;
  type.shape[members_.axis] = members_.size;
  if (!hasMembers) type.shape = eraseDim(type.shape, members_.axis);
  return type;
}

Spec Callable::inputSpec(size_t leaf, bool hasMembers) const {
  Spec spec(inputType(leaf, hasMembers));
  spec.hasRank = inputSpecs_[leaf].hasRank;
  spec.isListed = inputSpecs_[leaf].isListed;
  spec.storedDtype = inputSpecs_[leaf].storedDtype;
  return spec;
}

bool Callable::hasMembers(size_t leaf, const Tensor& input) const {
  return mayHaveMembers(leaf) && input && input.shape().size() >= graph_.body.parameters[leaf].rank();
}

InputPlace Callable::inputPlace(size_t signature, size_t leaf) const {
  const Signature& chosen = signatures_[signature];
  const bool isShared = mayHaveMembers(leaf) && !chosen.hasMembers[leaf];
  const Shape& shape = chosen.shapes[leaf];
  return {{graph_.body.parameters[leaf].dtype(), isShared ? eraseDim(shape, members_.axis) : shape},
          chosen.offsets[leaf],
          chosen.isGiven[leaf],
          chosen.hasMembers[leaf]};
}

ResultPlace Callable::resultPlace(size_t index) const {
  return {lastPlan_->outputType(index), lastPlan_->output(index)};
}

std::vector<const StepTime*> Callable::stepTimes() const {
  std::vector<const StepTime*> steps;
  for (const Signature& signature : signatures_) {
    for (const BoundPlan& bound : signature.plans) {
      for (const StepTime& step : bound.plan->times()) steps.push_back(&step);
    }
  }
  return steps;
}

size_t Callable::signatureFor(const std::vector<Tensor>& inputs) {
  Signature wanted;
  size_t bytes = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && !inputSpecs_[i].isListed && !inputDefaults_[i]) {
      fail(ErrorCode::Structure, "{} has a default, which only a call of the loaded model itself can replace",
           inputNames_[i]);
    }
    TensorType type = inputs[i] ? inputs[i].type() : inputType(i, false);
    // The place of an input with a default is never read, and may be as large as a weight.
    if (!inputs[i] && inputDefaults_[i]) type.shape.assign(type.shape.size(), 1);
    wanted.hasMembers.push_back(hasMembers(i, inputs[i]));
    if (i < members_.leafCount && !wanted.hasMembers[i]) type.shape = insertDim(type.shape, members_.axis, 1);
    for (int64_t& size : type.shape) size = size == kUnknown ? 1 : size;
    wanted.shapes.push_back(type.shape);
    wanted.isGiven.push_back(static_cast<bool>(inputs[i]));
    wanted.offsets.push_back(reserveBytes(bytes, type.byteCount()));
  }
  size_t oldest = 0;
  for (size_t i = 0; i < signatures_.size(); ++i) {
    const Signature& known = signatures_[i];
    if (known.shapes == wanted.shapes && known.isGiven == wanted.isGiven &&
        known.hasMembers == wanted.hasMembers) {
      return i;
    }
    if (signatures_[i].lastUse < signatures_[oldest].lastUse) oldest = i;
  }
  if (growTo(inputs_, bytes)) ++generation_;
  fitted_ = SIZE_MAX;
  if (signatures_.size() < kMostSignatures) {
    oldest = signatures_.size();
    signatures_.emplace_back();
  }
  signatures_[oldest] = std::move(wanted);
  return oldest;
}

size_t Callable::accept(const std::vector<Tensor>& inputs) {
  try {
    const size_t signature = signatureFor(inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i])
        std::memcpy(inputs_.data() + signatures_[signature].offsets[i], inputs[i].data(),
                    inputs[i].byteCount());
    }
    return signature;
  } catch (const Error& error) {
    throw error.within(options_.name);
  }
}

int Callable::run(size_t signature) {
  const int layout = compute(signature);
  commit();
  return layout;
}

void Callable::commit() {
  lastPlan_->commit();
  for (size_t i = 0; i < state_.count(); ++i) state_.store(i, lastPlan_->output(graph_.resultCount + i));
  ++profile_.calls;
}

int Callable::compute(size_t signature) {
  Signature& chosen = signatures_[signature];
  const double start = options_.profile ? nowInMilliseconds() : 0;
  try {
    if (fitted_ != signature) {
      if (state_.count() > 0 && state_.fit(chosen.shapes)) ++generation_;
      fitted_ = signature;
    }
    chosen.lastUse = ++uses_;
    runSignature(chosen);
  } catch (const Error& error) {
    throw error.within(options_.name);
  }
  const BoundPlan& used = chosen.plans[0];
  lastPlan_ = used.plan.get();
  if (options_.profile) profile_.totalMilliseconds += nowInMilliseconds() - start;
  return used.layout;
}

void Callable::runSignature(Signature& signature) {
  std::vector<BoundPlan>& plans = signature.plans;
  size_t index = 0;
  while (index < plans.size() && !tryPlan(signature, plans[index])) ++index;
  if (index == plans.size()) {
    BoundPlan compiled = compile(signature);
    if (plans.size() == kMostPlansForSignature) plans.pop_back();
    index = plans.size();
    plans.push_back(std::move(compiled));
    if (!tryPlan(signature, plans.back())) {
      fail(ErrorCode::Unsupported, "a shape depends on float arithmetic whose rounding cannot be foreseen");
    }
  }
  for (; index > 0; --index) std::swap(plans[index], plans[index - 1]);
}

bool Callable::tryPlan(const Signature& signature, BoundPlan& bound) {
  if (bound.generation != generation_) bind(signature, bound);
  return bound.plan->run();
}

void Callable::bind(const Signature& signature, BoundPlan& bound) {
  if (growTo(arena_, bound.plan->arenaBytes())) ++generation_;
  std::vector<void*> arguments;
  for (const size_t offset : signature.offsets) arguments.push_back(inputs_.data() + offset);
  for (const Tensor& tensor : state_.tensors()) arguments.push_back(tensor.data());
  bound.plan->bind(std::move(arguments), arena_.data());
  bound.generation = generation_;
  bound.layout = lastLayout_ = lastLayout_ % INT32_MAX + 1;
}

CallableGraph Callable::graphFor(const Signature& signature) const {
  const ScopeChange change(Stage::Recording);
  CallableGraph graph = graph_;
  Substitution defaults;
  for (size_t i = 0; i < inputDefaults_.size(); ++i) {
    if (!signature.isGiven[i] && inputDefaults_[i]) defaults.add(graph.body.parameters[i], inputDefaults_[i]);
  }
  graph.body.outputs = defaults.apply(graph.body.outputs);
  graph.body.effects = defaults.apply(graph.body.effects);
  return graph;
}

Callable::BoundPlan Callable::compile(const Signature& signature) {
  const double start = options_.profile ? nowInMilliseconds() : 0;
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < signature.shapes.size(); ++i) {
    arguments.emplace_back(graph_.body.parameters[i].dtype(), signature.shapes[i],
                           Storage(inputs_.storage(), inputs_.data() + signature.offsets[i]));
  }
  for (const Tensor& tensor : state_.tensors()) arguments.push_back(tensor);
  BoundPlan bound{std::make_unique<Plan>(context_, graphFor(signature), arguments, options_)};
  for (size_t i = 0; i < state_.count(); ++i)
    state_.checkNext(i, bound.plan->outputType(graph_.resultCount + i));
  ++profile_.compilations;
  if (options_.profile) profile_.compileMilliseconds += nowInMilliseconds() - start;
  return bound;
}

void Callable::setState(std::vector<Tensor> tensors) {
  state_.set(std::move(tensors));
  fitted_ = SIZE_MAX;
  ++generation_;
}

}  // namespace reflexarc
