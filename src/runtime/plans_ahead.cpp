#include <algorithm>

#include "graph/any_rows.h"
#include "runtime/export.h"

namespace reflexarc {
namespace {

/// So many batch sizes below those of a plan for any rows get a plan each.
constexpr int64_t kMostSmallBatches = 8;

bool hasGuards(const Plan& plan) {
  const exec::Image& image = plan.executable().image();
  return std::any_of(
      image.steps(), image.steps() + image.listStarts[exec::kListCount],
      [](const exec::Step& step) { return step.action == static_cast<int32_t>(exec::Control::Guard); });
}

bool holdsFor(Plan& plan, const Vector<Tensor>& arguments) {
  Vector<Shape> shapes;
  Vector<void*> addresses;
  for (const Tensor& argument : arguments) {
    shapes.push_back(argument.shape());
    addresses.push_back(argument.data());
  }
  const std::optional<int64_t> rows = plan.rowsFor(shapes);
  if (!rows || !hasGuards(plan)) return rows.has_value();
  const Tensor arena(Dtype::Uint8, {static_cast<int64_t>(plan.executable().arenaBytes(*rows))});
  plan.executable().bind(addresses, arena.data(), *rows);
  return plan.run();
}

std::unique_ptr<Plan> planOf(const ExportedPlan& call, const Vector<Tensor>& arguments,
                             bool mayBeForAnyRows) {
  CallableOptions options;
  if (call.callable->options().mode == Mode::FastCompile) options.mode = Mode::FastCompile;
  return call.callable->makePlan(arguments, call.isGiven, options, mayBeForAnyRows);
}

}  // namespace

bool PlansAhead::isCovered(const ExportedPlan& call, const Vector<Tensor>& arguments) const {
  return std::any_of(plans_.begin(), plans_.end(), [&](const ExportedPlan& kept) {
    return kept.callable == call.callable && kept.isGiven == call.isGiven && kept.isShared == call.isShared &&
           holdsFor(*kept.plan, arguments);
  });
}

void PlansAhead::keep(const ExportedPlan& call, std::unique_ptr<Plan> plan) {
  plans_.push_back({call.callable, call.isGiven, call.isShared, std::move(plan)});
}

void PlansAhead::add(Callable& callable, const Vector<Tensor>& inputs, bool isExample) {
  ExportedPlan call{&callable};
  bool isOpen = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    call.isGiven.push_back(static_cast<bool>(inputs[i]));
    call.isShared.push_back(callable.mayHaveMembers(i) && !callable.hasMembers(i, inputs[i]));
    isOpen |= inputs[i] && !isKnown(callable.inputType(i).shape);
  }
  const Vector<Tensor> arguments = callable.argumentsAfterReset(inputs);
  if (isCovered(call, arguments)) return;
  std::unique_ptr<Plan> made = planOf(call, arguments, true);
  const Plan& plan = *made;
  // The sizes and the values that stood in for unknown ones are nobody's wish.
  if (!isExample && ((isOpen && plan.fewestRows() == 0) || (hasGuards(plan) && !plans_.empty()))) return;
  keep(call, std::move(made));
  if (isExample && !isCovered(call, arguments)) keep(call, planOf(call, arguments, false));

  for (int64_t rows = std::min(plan.fewestRows(), kMostSmallBatches); rows-- > 0;) {
    Vector<Tensor> fewer = arguments;
    for (size_t i = 0; i < fewer.size(); ++i) {
      const TensorType& type = plan.argumentTypes()[i];
      if (followsRows(type.shape)) fewer[i] = Tensor::zeros(type.dtype, shapeAt(type.shape, rows));
    }
    try {
      if (!isCovered(call, fewer)) keep(call, planOf(call, fewer, false));
    } catch (const Error& error) {
      // The callable itself refuses such a batch.
      if (error.code() == ErrorCode::Limit) throw;
    }
  }
}

void PlansAhead::addDeclared(Callable& callable) {
  constexpr int64_t kSomeRows = 2;
  for (const bool givesOptional : {false, true}) {
    Vector<Tensor> inputs(callable.inputNames().size());
    bool isFixed = true;
    for (size_t i = 0; i < inputs.size() && isFixed; ++i) {
      Spec spec = callable.inputSpec(i);
      if (callable.isOptional(i) && (!givesOptional || !spec.isListed)) continue;
      isFixed = spec.hasRank && std::count(spec.shape.begin(), spec.shape.end(), kUnknown) <= 1;
      std::replace(spec.shape.begin(), spec.shape.end(), kUnknown, kSomeRows);
      inputs[i] = Tensor::zeros(spec.dtype, spec.shape);
    }
    try {
      if (isFixed) add(callable, inputs, false);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Limit) throw;
      if (plans_.empty()) throw error.within("with no examples, inputs of zeros were tried");
    }
  }
  if (plans_.empty())
    fail(ErrorCode::Shape,
         "the specs leave a size open that is not a batch of independent rows: give examples");
}

}  // namespace reflexarc
