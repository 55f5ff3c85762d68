#pragma once

#include "core/spec.h"
#include "graph/variable.h"

namespace reflexarc {

enum class Mode : uint8_t { FastRun, FastCompile, Debug, NanGuard };
enum class OnUnusedInput : uint8_t { Raise, Warn, Ignore };

struct CallableOptions {
  Vector<std::pair<VariablePtr, Value>> updates;
  /// A variable is given as its `reference()`.
  Vector<std::pair<Value, Value>> givens;
  bool noDefaultUpdates = false;
  Vector<VariablePtr> withoutDefaultUpdate;
  OnUnusedInput onUnusedInput = OnUnusedInput::Raise;
  bool allowInputDowncast = false;
  bool rebuildStrict = true;
  bool acceptInplace = true;
  Mode mode = Mode::FastRun;
  bool profile = false;
  std::string name;
};

/// An axis of one leaf of a callable's arguments.
struct InputAxis {
  size_t leaf = 0;
  size_t axis = 0;
};

/// A tensor that the callable keeps between calls: `initial` at first, and sized by the first arguments.
struct CarriedState {
  /// A placeholder, whose unknown sizes come from `sizes`.
  Value current;
  Value next;
  /// One for each unknown axis, in order.
  Vector<InputAxis> sizes;
  /// The axis along which `reset(rows)` counts agents, or -1.
  int64_t batchAxis = -1;
  /// Broadcasts to the state; empty means zeros.
  Tensor initial{};
};

/// An ensemble's axis of members. A call may leave it out, and the graph then gets a size of 1 there.
struct MemberAxis {
  /// How many of the first input leaves have it.
  size_t leafCount = 0;
  size_t axis = 0;
  int64_t size = 0;
};

struct CallableDefinition {
  Nest<Value> inputs;
  /// Whether `inputs` is a list of arguments, and not the one argument.
  bool positional = false;
  /// Leaves of `inputs` that a call may leave out: those that nothing reads, and those with a default.
  Dims optionalInputs;
  /// For the first leaves, what their placeholders cannot say; their dtypes and shapes are not used.
  Vector<Spec> inputSpecs;
  /// For the first leaves, what stands in for one that a call leaves out; empty where there is no default.
  Values inputDefaults;
  /// The key of the first argument's entry that a call may give bare; empty if there is none.
  std::string bareKey;
  MemberAxis members;
  /// An empty value comes out as null.
  Nest<Value> outputs;
  /// Assigns that run although no output needs them.
  Values effects;
  Nest<CarriedState> state;
  CallableOptions options;

  using TracedFunction = std::function<Nest<Value>(const Nest<Value>&)>;
  /// Records a function of a list of arguments, with all its assigns in program order.
  static CallableDefinition traced(const Context& context, const Nest<Spec>& arguments,
                                   const TracedFunction& function, bool mayCreateVariables);
};

}  // namespace reflexarc
