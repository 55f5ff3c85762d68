#include "runtime/callable.h"

#include <algorithm>
#include <cstring>

#include "graph/any_rows.h"
#include "runtime/arena.h"

namespace reflexarc {
namespace {

Vector<std::string> namesOfInputs(const CallableDefinition& definition) {
  Vector<std::string> names = definition.inputs.structure.paths();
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

Nest<Tensor> Callable::call(const Vector<Tensor>& inputs) {
  const size_t signature = accept(inputs);
  run(signature, static_cast<int>(rowsOf(signature)));
  const Plan& plan = plans_.lastPlan();
  Vector<Tensor> results(isNullResult_.size());
  for (size_t i = 0, next = 0; i < results.size(); ++i) {
    if (isNullResult_[i]) continue;
    const TensorType& type = plan.outputTypes()[next];
    results[i] = Tensor(type.dtype, shapeAt(type.shape, plans_.lastRows()));
    std::memcpy(results[i].data(), plan.executable().result(next++), results[i].byteCount());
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
          chosen.hasMembers[leaf],
          chosen.rowAxes[leaf]};
}

void Callable::listResults() {
  const Plan& plan = plans_.lastPlan();
  resultTable_.clear();
  for (size_t i = 0; i < graph_.resultCount; ++i) {
    const auto& [dtype, shape] = plan.outputTypes()[i];
    resultTable_.push_back(static_cast<intptr_t>(dtype));
    resultTable_.push_back(reinterpret_cast<intptr_t>(plan.executable().result(i)));
    resultTable_.push_back(static_cast<intptr_t>(shape.size()));
    for (const int64_t size : shape)
      resultTable_.push_back(static_cast<intptr_t>(sizeAt(size, plans_.lastRows())));
  }
  listedLayout_ = plans_.layout();
}

Vector<const StepTime*> Callable::stepTimes() const {
  Vector<const StepTime*> steps;
  for (const Plan* plan : plans_.all()) {
    if (const StepWatcher* watcher = plan->executable().watcher()) watcher->listTimes(steps);
  }
  return steps;
}

void Callable::Signature::setRows(int64_t count) {
  rows = count;
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (rowAxes[i] >= 0) shapes[i][rowAxes[i]] = count;
  }
}

Callable::Signature Callable::signatureOf(const Vector<Tensor>& inputs) const {
  Signature wanted;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && !inputSpecs_[i].isListed && !inputDefaults_[i]) {
      fail(ErrorCode::Structure, "{} has a default, which only a call of the loaded model itself can replace",
           inputNames_[i]);
    }
    Shape shape = inputs[i] ? inputs[i].shape() : inputType(i, false).shape;
    // The place of an input with a default is never read, and may be as large as a weight.
    if (!inputs[i] && inputDefaults_[i]) shape.assign(shape.size(), 1);
    wanted.hasMembers.push_back(hasMembers(i, inputs[i]));
    if (i < members_.leafCount && !wanted.hasMembers[i]) shape = insertDim(shape, members_.axis, 1);
    for (int64_t& size : shape) size = size == kUnknown ? 1 : size;
    wanted.shapes.push_back(shape);
    wanted.isGiven.push_back(static_cast<bool>(inputs[i]));
  }
  wanted.rowAxes = rowAxesOf(wanted.shapes, wanted.isGiven, 0);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (wanted.rowAxes[i] >= 0) wanted.rows = wanted.shapes[i][wanted.rowAxes[i]];
  }
  return wanted;
}

size_t Callable::signatureFor(const Vector<Tensor>& inputs) {
  Signature wanted = signatureOf(inputs);
  aimedAt_ = SIZE_MAX;
  size_t oldest = 0;
  for (size_t i = 0; i < signatures_.size(); ++i) {
    Signature& known = signatures_[i];
    if (known.rowAxes == wanted.rowAxes && known.isGiven == wanted.isGiven &&
        known.hasMembers == wanted.hasMembers) {
      known.setRows(wanted.rows);
      if (known.shapes == wanted.shapes) {
        if (wanted.rows > known.capacity) makeRoom(known);
        return i;
      }
    }
    if (known.lastUse < signatures_[oldest].lastUse) oldest = i;
  }
  makeRoom(wanted);
  if (signatures_.size() < kMostSignatures) {
    oldest = signatures_.size();
    signatures_.emplace_back();
  }
  signatures_[oldest] = std::move(wanted);
  return oldest;
}

void Callable::makeRoom(Signature& signature) {
  // With some to spare, so that a growing crowd seldom comes here.
  const int64_t capacity = signature.capacity == 0 ? signature.rows : signature.rows + signature.rows / 4;
  Vector<size_t> offsets;
  size_t bytes = 0;
  for (size_t i = 0; i < signature.shapes.size(); ++i) {
    Shape shape = signature.shapes[i];
    if (signature.rowAxes[i] >= 0) shape[signature.rowAxes[i]] = capacity;
    offsets.push_back(reserveBytes(bytes, byteCount(graph_.body.parameters[i].dtype(), shape)));
  }
  if (!inputs_ || inputs_.size() < bytes) inputs_ = Tensor(Dtype::Uint8, {static_cast<int64_t>(bytes)});
  signature.offsets = std::move(offsets);
  signature.capacity = capacity;
}

size_t Callable::accept(const Vector<Tensor>& inputs) {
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

int Callable::run(size_t signature, int rows) {
  const int layout = compute(signature, rows);
  commit();
  return layout;
}

void Callable::commit() {
  plans_.lastPlan().commit();
  state_.markWritten();
  ++profile_.calls;
}

int Callable::compute(size_t signature, int rows) {
  const double start = options_.profile ? nowInMilliseconds() : 0;
  try {
    if (aimedAt_ != signature || signatures_[signature].rows != rows) aimAt(signature, rows);
    if (!plans_.run()) compileAndRun();
    if (listedLayout_ != plans_.layout()) listResults();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Limit) releaseMemory();
    throw error.within(options_.name);
  }
  if (options_.profile) profile_.totalMilliseconds += nowInMilliseconds() - start;
  return plans_.layout();
}

int Callable::rehearse(size_t signature, int rows) {
  RecurrentState kept = state_.blank();
  const auto swapState = [&] {
    std::swap(state_, kept);
    aimedAt_ = SIZE_MAX;
  };
  swapState();
  try {
    const int layout = compute(signature, rows);
    if (plans_.lastPlan().written().empty()) plans_.lastPlan().commit();
    swapState();
    return layout;
  } catch (...) {
    swapState();
    throw;
  }
}

void Callable::releaseMemory() noexcept {
  plans_.releaseAfterFailure();
  signatures_.clear();
  aimedAt_ = SIZE_MAX;
  inputs_ = {};
  state_.releaseIfBlank();
}

void Callable::aimAt(size_t index, int64_t rows) {
  aimedAt_ = SIZE_MAX;
  Signature& signature = signatures_[index];
  signature.setRows(rows);
  signature.lastUse = ++uses_;
  if (state_.count() > 0) state_.fit(signature.shapes);
  CallArguments& arguments = plans_.changeArguments();
  const size_t inputCount = signature.shapes.size();
  arguments.shapes.resize(inputCount + state_.count());
  arguments.addresses.resize(arguments.shapes.size());
  arguments.isGiven = signature.isGiven;
  for (size_t i = 0; i < arguments.shapes.size(); ++i) {
    const bool isInput = i < inputCount;
    arguments.shapes[i] = isInput ? signature.shapes[i] : state_.tensors()[i - inputCount].shape();
    arguments.addresses[i] =
        isInput ? inputs_.data() + signature.offsets[i] : state_.tensors()[i - inputCount].data();
  }
  aimedAt_ = index;
}

void Callable::reindex(const Dims& rows) {
  state_.reindex(rows);
  aimedAt_ = SIZE_MAX;
}

void Callable::setState(Vector<Tensor> tensors) {
  state_.set(std::move(tensors));
  aimedAt_ = SIZE_MAX;
}

}  // namespace reflexarc
