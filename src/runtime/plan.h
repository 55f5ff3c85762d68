#pragma once

#include <optional>

#include "runtime/callable_graph.h"
#include "runtime/program.h"

namespace reflexarc {

/// A callable's graph, compiled for the shapes of one call and for the values that decided a shape in it.
/// Its outputs are the results and then the next state.
class Plan {
 public:
  /// `arguments` are the inputs and then the state.
  Plan(Context& context, const CallableGraph& graph, const std::vector<Tensor>& arguments,
       const CallableOptions& options);

  size_t arenaBytes() const { return arenaBytes_; }
  void bind(std::vector<void*> arguments, uint8_t* arena);
  /// Changes no variable. False if the plan does not hold for these values.
  bool run();
  /// Writes the variables after a run; it cannot fail.
  void commit();

  const TensorType& outputType(size_t index) const { return slots_[guards_.size() + index].type; }
  uint8_t* output(size_t index) const { return slots_[guards_.size() + index].address; }
  const std::deque<StepTime>& times() const { return times_; }

 private:
  /// One output of the program: the guards, the plan's own outputs, then the new values of `written_`.
  struct Slot {
    TensorType type;
    size_t bytes;
    size_t offset;
    uint8_t* address = nullptr;
  };

  std::vector<Tensor> guards_;
  std::vector<VariablePtr> written_;
  std::vector<Slot> slots_;
  std::deque<StepTime> times_;
  std::optional<Program> program_;
  size_t scratchOffset_ = 0;
  size_t arenaBytes_ = 0;
};

}  // namespace reflexarc
