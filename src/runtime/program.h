#pragma once

#include <deque>

#include "graph/primitive.h"
#include "runtime/callable_definition.h"

namespace reflexarc {

class Derived;

/// What one step has cost so far.
struct StepTime {
  std::string name;
  TensorType type;
  int64_t calls = 0;
  double milliseconds = 0;
};

struct ProgramOptions {
  Mode mode = Mode::FastRun;
  /// False makes static nodes steps like any other.
  bool cachesStatic = true;
  /// Null unless profiling; it outlives the program.
  std::deque<StepTime>* times = nullptr;
  /// Placeholders that stand for variables that the plan writes, and so are not static.
  std::vector<std::pair<VariablePtr, Value>> written{};
};

/// An optimised graph as a list of steps over fixed addresses: running it allocates and looks up nothing.
class Program {
 public:
  /// Defined in planner.cpp.
  Program(Context& context, const Body& body, const ProgramOptions& options);

  size_t scratchBytes() const { return scratchBytes_; }
  /// The addresses of the parameters, then of the outputs, then of the scratch space.
  void bind(void* const* arguments);
  /// Computes the outputs from `first` up to `end`. Those before `first` must just have been computed.
  void run(size_t first, size_t end);

 private:
  friend class Planner;

  /// Memory that steps read or write. The first of these that is set says where it is.
  struct Block {
    VariablePtr variable;
    std::shared_ptr<Derived> derived;
    Tensor constant;
    size_t argument = 0;
    size_t offset = 0;
  };
  struct Place {
    size_t block = 0;
    size_t offset = 0;
  };
  struct Step {
    Kernel::Run run;
    size_t firstPlace;
  };

  void resolve();

  Context& context_;
  std::vector<Block> blocks_;
  /// The operands of all steps, in a row, and their addresses.
  std::vector<Place> places_;
  std::vector<void*> addresses_;
  std::vector<Step> steps_;
  /// How many steps come before those of each output, and after the last.
  std::vector<size_t> stepsBefore_;
  std::vector<void*> arguments_;
  size_t scratchBytes_ = 0;
  /// The context's epoch when the addresses were resolved; 0 if the arguments have moved since.
  uint64_t epoch_ = 0;
};

}  // namespace reflexarc
