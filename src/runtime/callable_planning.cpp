// Which plans a Callable makes.
#include <algorithm>

#include "graph/any_rows.h"
#include "graph/scope.h"
#include "runtime/callable.h"
#include "transforms/specialise.h"
#include "transforms/substitute.h"

namespace reflexarc {
namespace {

/// The batch is the first open axis or, as in [time, batch, features], the second.
constexpr size_t kRowAxisChoices = 2;
/// After so many, a graph is taken to mix its rows whatever the other sizes are.
constexpr size_t kMostRefusals = 8;

}  // namespace

Dims Callable::rowAxesOf(const Vector<Shape>& shapes, const Vector<bool>& isGiven, size_t choice) const {
  Dims axes(isGiven.size(), -1);
  int64_t rows = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Shape& declared = graph_.body.parameters[i].shape();
    size_t seen = 0;
    for (size_t axis = 0; isGiven[i] && axis < shapes[i].size() && seen <= choice; ++axis) {
      if (mayHaveMembers(i) && axis >= members_.axis) break;
      if (declared.size() == shapes[i].size() && declared[axis] != kUnknown) continue;
      axes[i] = static_cast<int64_t>(axis);
      ++seen;
    }
    if (axes[i] < 0) continue;
    if (rows == 0) rows = shapes[i][axes[i]];
    if (rows == 0 || shapes[i][axes[i]] != rows) axes[i] = -1;
  }
  return axes;
}

CallableGraph Callable::graphFor(const Vector<bool>& isGiven) const {
  const ScopeChange change(Stage::Recording);
  CallableGraph graph = graph_;
  Substitution defaults;
  for (size_t i = 0; i < inputDefaults_.size(); ++i) {
    if (!isGiven[i] && inputDefaults_[i]) defaults.add(graph.body.parameters[i], inputDefaults_[i]);
  }
  graph.body.outputs = defaults.apply(graph.body.outputs);
  graph.body.effects = defaults.apply(graph.body.effects);
  return graph;
}

std::unique_ptr<Plan> Callable::makePlan(const Vector<Tensor>& arguments, const Vector<bool>& isGiven,
                                         const CallableOptions& options, bool mayBeForAnyRows) {
  const CallableGraph graph = graphFor(isGiven);
  Types exact;
  Vector<Shape> shapes;
  for (const Tensor& argument : arguments) {
    exact.push_back(argument.type());
    shapes.push_back(argument.shape());
  }
  // The checks of these two modes need real sizes.
  mayBeForAnyRows &=
      options.mode != Mode::Debug && options.mode != Mode::NanGuard && refused_.size() < kMostRefusals;
  Vector<Types> refused = refused_;
  std::unique_ptr<Plan> plan;
  for (size_t choice = 0; choice < kRowAxisChoices && mayBeForAnyRows && !plan; ++choice) {
    const Dims axes = rowAxesOf(shapes, isGiven, choice);
    Vector<Shape> open = shapes;
    Types types = exact;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] >= 0) types[i].shape[axes[i]] = open[i][axes[i]] = kAnyRows;
    }
    for (size_t i = 0; i < state_.count(); ++i) types[axes.size() + i] = state_.typeFor(i, open);
    if (types == exact || std::find(refused.begin(), refused.end(), types) != refused.end()) continue;
    try {
      plan = std::make_unique<Plan>(context_, graph, types, arguments, options);
    } catch (const RowsMatter&) {
      refused.push_back(types);
    } catch (const Error&) {
      // If the fault is not the batch size's, the plan for these very shapes will report it.
      refused.push_back(types);
    }
  }
  if (!plan) plan = std::make_unique<Plan>(context_, graph, exact, arguments, options);
  refused_ = std::move(refused);
  return plan;
}

bool Callable::sizeByNext(RecurrentState& state, Vector<Tensor>& arguments,
                          const Vector<bool>& isGiven) const {
  Values outputs;
  bool hasChanged = false;
  for (size_t i = 0; i < state.count(); ++i) {
    if (!state.awaitsSize(i)) continue;
    if (outputs.empty()) {
      Types types;
      for (const Tensor& argument : arguments) types.push_back(argument.type());
      outputs = specialise(context_, graphFor(isGiven).body, types, arguments).outputs;
    }
    const Shape& next = outputs[graph_.resultCount + i].shape();
    if (next == state.tensors()[i].shape()) continue;
    state.resize(i, next);
    arguments[isGiven.size() + i] = state.tensors()[i];
    hasChanged = true;
  }
  return hasChanged;
}

Vector<Tensor> Callable::argumentsAfterReset(const Vector<Tensor>& inputs) const {
  const Vector<Shape> shapes = signatureOf(inputs).shapes;
  Vector<Tensor> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    arguments.push_back(inputs[i] ? inputs[i].reshaped(shapes[i])
                                  : Tensor::zeros(inputType(i).dtype, shapes[i]));
  }
  RecurrentState state = state_.blank();
  state.fit(shapes);
  for (const Tensor& tensor : state.tensors()) arguments.push_back(tensor);
  sizeByNext(state, arguments, signatureOf(inputs).isGiven);
  return arguments;
}

void Callable::compileAndRun() {
  const CallArguments& call = plans_.arguments();
  Vector<Tensor> arguments;
  for (size_t i = 0; i < call.isGiven.size(); ++i) {
    arguments.emplace_back(graph_.body.parameters[i].dtype(), call.shapes[i],
                           Storage(inputs_.storage(), static_cast<uint8_t*>(call.addresses[i])));
  }
  for (const Tensor& tensor : state_.tensors()) arguments.push_back(tensor);
  if (sizeByNext(state_, arguments, call.isGiven)) {
    aimAt(aimedAt_, signatures_[aimedAt_].rows);
    if (plans_.run()) return;
  }
  // A plan for any rows may turn out to need two or more.
  for (const bool mayBeForAnyRows : {true, false}) {
    const double start = options_.profile ? nowInMilliseconds() : 0;
    std::unique_ptr<Plan> plan = makePlan(arguments, call.isGiven, options_, mayBeForAnyRows);
    const bool fits = plan->rowsFor(call.shapes).has_value();
    plans_.add(std::move(plan));
    ++profile_.compilations;
    if (options_.profile) profile_.compileMilliseconds += nowInMilliseconds() - start;
    if (!fits) continue;
    if (plans_.run()) return;
    break;
  }
  fail(ErrorCode::Unsupported, "a shape depends on float arithmetic whose rounding cannot be foreseen");
}

}  // namespace reflexarc
