#include "runtime/plan.h"

#include "core/spare_blocks.h"
#include "graph/any_rows.h"
#include "graph/primitives.h"
#include "graph/walk.h"
#include "runtime/planner.h"
#include "transforms/optimise.h"
#include "transforms/specialise.h"

namespace reflexarc {
namespace {

/// Puts a placeholder for each variable that the plan writes, so that nothing is cached from it.
Values withWrittenAsPlaceholders(const Values& roots, const Vector<VariablePtr>& written) {
  if (written.empty()) return roots;
  Values standIns;
  KeyTable placeOf;
  for (const VariablePtr& variable : written) {
    placeOf[variable->id()] = standIns.size();
    standIns.push_back(applyTyped(prim::kPlaceholder, {}, {.variable = variable}, {variable->type()})[0]);
  }
  return rewrite(roots, [&](const Node& node, const Values& inputs) {
    const uint32_t* place = node.is(prim::kVariable) ? placeOf.find(node.attributes.variable->id()) : nullptr;
    return place != nullptr ? Values{standIns[*place]} : rebuild(node, inputs);
  });
}

}  // namespace

Plan::Plan(Context& context, const CallableGraph& graph, Types types, const Vector<Tensor>& arguments,
           const CallableOptions& options)
    : argumentTypes_(std::move(types)), written_(graph.updated) {
  const SpareBlocks spares;
  const ScopeChange change(Stage::Lowering);
  AnyRows anyRows;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (argumentTypes_[i] != arguments[i].type()) scope().anyRows = &anyRows;
  }
  const Mode mode = options.mode;
  Assignment assignment{.mode = mode, .profiles = options.profile, .cachesStatic = mode != Mode::NanGuard};
  Values roots;
  {
    Specialised lowered = specialise(context, graph.body, argumentTypes_, arguments);
    assignment.parameters = lowered.parameters;
    assignment.guards = std::move(lowered.guards);
    for (Guard& guard : assignment.guards) roots.push_back(std::move(guard.value));
    roots = joinValues(std::move(roots), lowered.outputs);
    for (const auto& [variable, value] : lowered.writes) {
      written_.push_back(variable);
      roots.push_back(value);
    }
  }
  const size_t firstOutput = assignment.guards.size();
  const size_t firstWrite = roots.size() - written_.size();
  for (size_t i = 0; i < written_.size(); ++i) written_[i]->checkAssignable(roots[firstWrite + i].type());
  outputTypes_ = typesOf(subValues(roots, firstOutput, firstWrite));
  for (size_t i = graph.resultCount; i < outputTypes_.size(); ++i) {
    graph.checkNextState(i - graph.resultCount,
                         argumentTypes_[argumentTypes_.size() - outputTypes_.size() + i], outputTypes_[i]);
  }

  roots = withWrittenAsPlaceholders(roots, written_);
  roots = optimise(std::move(roots), mode == Mode::FastRun || mode == Mode::Debug);
  for (size_t i = 0; i < firstOutput; ++i) assignment.guards[i].value = roots[i];
  assignment.results = subValues(roots, firstOutput, firstOutput + graph.resultCount);
  assignment.nextState = subValues(roots, firstOutput + graph.resultCount, firstWrite);
  for (size_t i = 0; i < written_.size(); ++i)
    assignment.writes.emplace_back(written_[i], roots[firstWrite + i]);
  executable_.emplace(planSteps(context, assignment));
  if (scope().anyRows != nullptr) fewestRows_ = anyRows.fewest;
}

std::optional<int64_t> Plan::rowsFor(const Vector<Shape>& shapes) const {
  int64_t rows = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Shape& planned = argumentTypes_[i].shape;
    if (planned.size() != shapes[i].size()) return std::nullopt;
    for (size_t axis = 0; axis < planned.size(); ++axis) {
      const int64_t size = shapes[i][axis];
      const bool isBatch = fewestRows_ > 0 && planned[axis] == kAnyRows;
      if (isBatch && rows == 0) rows = size;
      if (isBatch ? size != rows || size < fewestRows_ : size != planned[axis]) return std::nullopt;
    }
  }
  return rows;
}

void Plan::commit() {
  executable_->commit();
  for (const VariablePtr& variable : written_) variable->markChanged();
}

}  // namespace reflexarc
