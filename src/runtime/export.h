#pragma once

#include "runtime/callable.h"

namespace reflexarc {

/// A plan, and the form of the calls that it serves.
struct ExportedPlan {
  Callable* callable;
  Vector<bool> isGiven;
  /// For each input, whether a call leaves out its axis of members.
  Vector<bool> isShared;
  std::unique_ptr<Plan> plan{};
};

/// Plans calls ahead of time, changing no state or variable. Several callables may take part if their
/// arguments, state and results correspond, as those of a trace do.
class PlansAhead {
 public:
  /// Adds a plan for these inputs unless one holds for them, and for any batch size if the graph allows it.
  void addExample(Callable& callable, const Vector<Tensor>& inputs) { add(callable, inputs, true); }
  /// Adds what the specs fix. Throws if there is no plan then.
  void addDeclared(Callable& callable);

  const Vector<ExportedPlan>& plans() const { return plans_; }

 private:
  void add(Callable& callable, const Vector<Tensor>& inputs, bool isExample);
  bool isCovered(const ExportedPlan& call, const Vector<Tensor>& arguments) const;
  void keep(const ExportedPlan& call, std::unique_ptr<Plan> plan);

  Vector<ExportedPlan> plans_;
};

/// The plans with all that they read, as runtime/export_format.h says.
Tensor exportPlans(const Context& context, const Vector<ExportedPlan>& plans);

}  // namespace reflexarc
