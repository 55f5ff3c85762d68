#pragma once

#include <optional>

#include "runtime/callable_graph.h"
#include "runtime/executable.h"

namespace reflexarc {

/// A callable's graph, compiled for the shapes of a call and for the values that decided a shape in it.
class Plan {
 public:
  /// `arguments` are the inputs and then the state. `types` are theirs, but may have multiples of kAnyRows
  /// for the sizes that follow the batch; if the graph does not allow that, it throws RowsMatter or an Error.
  Plan(Context& context, const CallableGraph& graph, Types types, const Vector<Tensor>& arguments,
       const CallableOptions& options);

  const Types& argumentTypes() const { return argumentTypes_; }
  /// The results and then the next state, in terms of the same rows.
  const Types& outputTypes() const { return outputTypes_; }
  /// 0 unless it is a plan for any rows.
  int64_t fewestRows() const { return fewestRows_; }
  /// The batch size at which it takes these shapes, or 0 if it has none. Nothing if it does not take them.
  std::optional<int64_t> rowsFor(const Vector<Shape>& shapes) const;

  const Vector<VariablePtr>& written() const { return written_; }
  Executable& executable() { return *executable_; }
  const Executable& executable() const { return *executable_; }

  /// Changes no variable. False if the plan does not hold for these values.
  bool run() { return executable_->run(); }
  /// Writes the variables and the state after a run.
  void commit();

 private:
  Types argumentTypes_;
  Types outputTypes_;
  int64_t fewestRows_ = 0;
  Vector<VariablePtr> written_;
  std::optional<Executable> executable_;
};

}  // namespace reflexarc
