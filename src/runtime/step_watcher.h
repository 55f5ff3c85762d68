#pragma once

#include "exec/run.h"
#include "runtime/callable_definition.h"

namespace reflexarc {

/// What one step has cost so far.
struct StepTime {
  std::string name;
  TensorType type;
  int64_t calls = 0;
  double milliseconds = 0;
};

/// The second loop over an image, for the modes and the profile, so that the plain one pays nothing for them.
///
/// In `debug` it throws `mismatch` where a tuned kernel and the reference differ by more than rounding. In
/// `nan-guard` it throws `nan` if an input or output holds one; infinities pass, as masks are made of them.
class StepWatcher {
 public:
  StepWatcher(Mode mode, bool profiles) : mode_(mode), profiles_(profiles) {}

  /// Says which node a step computes. Others are not watched.
  void watch(size_t step, const Node& node, bool isTuned);
  void setRows(int64_t rows);
  /// The Call list.
  exec::Status run(exec::Machine& machine);
  /// Adds none unless profiling.
  void listTimes(Vector<const StepTime*>& times) const;

 private:
  struct Watched {
    Value output;
    bool isTuned = false;
    StepTime time;
  };

  Mode mode_;
  bool profiles_;
  /// By step.
  Vector<Watched> steps_;
};

/// Throws `mismatch` unless a node's operands, inputs first, hold what its reference gives.
void checkAgainstReference(const Node& node, kernels::Operands operands);

double nowInMilliseconds();

}  // namespace reflexarc
