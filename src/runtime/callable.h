#pragma once

#include "core/object_class.h"
#include "runtime/plan_cache.h"
#include "runtime/recurrent_state.h"
#include "runtime/step_watcher.h"

namespace reflexarc {

/// Where a host writes one input of a signature.
struct InputPlace {
  /// As a call gives it.
  TensorType type;
  /// From `Callable::inputBase`.
  size_t offset = 0;
  bool isGiven = false;
  bool hasMembers = false;
  /// The axis that counts the rows of a call, or -1.
  int64_t rowAxis = -1;
};

struct CallableProfile {
  int64_t calls = 0;
  int64_t compilations = 0;
  double compileMilliseconds = 0;
  /// With the compilations.
  double totalMilliseconds = 0;
};

/// A graph that can be called. It compiles plans as calls need them, and keeps a bounded number.
///
/// `call` does everything. A host that wants speed calls `accept` once for a signature, which is the shapes
/// of the inputs but for their count of rows. After that it writes such inputs straight to their addresses,
/// calls `run`, and reads the results in place.
class Callable {
 public:
  REFLEXARC_OBJECT_CLASS(Callable);
  static constexpr size_t kMostSignatures = 64;

  Callable(Context& context, CallableDefinition definition);
  ~Callable();

  /// Takes a tensor of `inputType` for each leaf of `arguments`, or an empty one for an optional leaf.
  /// An output that is null gives an empty Tensor.
  Nest<Tensor> call(const Vector<Tensor>& inputs);

  /// Copies such inputs in. Gives the number of their signature, which may be one that another signature
  /// had. The inputs of all signatures may move.
  size_t accept(const Vector<Tensor>& inputs);
  /// The rows of the inputs that a signature last had, and how many it has room for.
  int64_t rowsOf(size_t signature) const { return signatures_[signature].rows; }
  int64_t rowCapacity(size_t signature) const { return signatures_[signature].capacity; }
  /// Gives a positive number that stays the same as long as the results' addresses and types do. After
  /// `limit`, every signature is gone.
  int run(size_t signature, int rows);
  /// The two halves of `run`, for a host that may still refuse the results. Only `commit` changes anything.
  int compute(size_t signature, int rows);
  void commit();
  /// Like `compute`, for its one-time work alone: it leaves even the size of the state as it is.
  int rehearse(size_t signature, int rows);

  /// The plan that serves most calls like one with these arguments, which are the inputs and then the state.
  std::unique_ptr<Plan> makePlan(const Vector<Tensor>& arguments, const Vector<bool>& isGiven,
                                 const CallableOptions& options, bool mayBeForAnyRows = true);
  /// The arguments of a call with these inputs right after `reset`. An input that is left out is zeros.
  Vector<Tensor> argumentsAfterReset(const Vector<Tensor>& inputs) const;

  const RecurrentState& state() const { return state_; }
  void reset() { state_.reset(); }
  void reset(const Dims& rows) { state_.reset(rows); }
  void reindex(const Dims& rows);
  void setState(Vector<Tensor> tensors);

  /// Without its updates and givens, which are in the graph.
  const CallableOptions& options() const { return options_; }
  const Vector<std::string>& warnings() const { return graph_.warnings; }

  const Structure& arguments() const { return arguments_; }
  /// Whether `arguments` is a list of arguments, and not the one argument.
  bool isPositional() const { return positional_; }
  /// For messages.
  const Vector<std::string>& inputNames() const { return inputNames_; }
  bool isOptional(size_t leaf) const { return containsDim(optionalInputs_, static_cast<int64_t>(leaf)); }
  /// Whether a call may give this leaf with an axis of members, and whether `input` has that axis.
  bool mayHaveMembers(size_t leaf) const { return leaf < members_.leafCount; }
  bool hasMembers(size_t leaf, const Tensor& input) const;
  size_t memberAxis() const { return members_.axis; }
  /// What a call gives for this leaf.
  TensorType inputType(size_t leaf, bool hasMembers = false) const;
  /// `inputType`, with what else is declared.
  Spec inputSpec(size_t leaf, bool hasMembers = false) const;
  const std::string& bareKey() const { return bareKey_; }
  const uint8_t* inputBase() const { return inputs_.data(); }
  InputPlace inputPlace(size_t signature, size_t leaf) const;

  const Structure& results() const { return results_; }
  bool isNullResult(size_t leaf) const { return isNullResult_[leaf]; }
  // `index` counts only the results that are not null.
  const TensorType& resultType(size_t index) const { return graph_.body.outputs[index].type(); }
  /// After a run, for each of those: its dtype, address, rank and sizes.
  const Vector<intptr_t>& resultTable() const { return resultTable_; }

  /// Times are taken only with the option `profile`.
  const CallableProfile& profile() const { return profile_; }
  /// Of each plan that is still cached.
  Vector<const StepTime*> stepTimes() const;

 private:
  struct Signature {
    /// With `rows` on each axis that `rowAxes` names.
    Vector<Shape> shapes;
    Dims rowAxes;
    Vector<bool> isGiven;
    /// Whether the argument comes with an axis of members.
    Vector<bool> hasMembers;
    int64_t rows = 0;
    int64_t capacity = 0;
    Vector<size_t> offsets;
    uint64_t lastUse = 0;

    void setRows(int64_t count);
  };

  /// For each input, the axis of the batch if that is the open axis of this number, or else -1.
  Dims rowAxesOf(const Vector<Shape>& shapes, const Vector<bool>& isGiven, size_t choice) const;
  Signature signatureOf(const Vector<Tensor>& inputs) const;
  size_t signatureFor(const Vector<Tensor>& inputs);
  void makeRoom(Signature& signature);
  void aimAt(size_t signature, int64_t rows);
  void compileAndRun();
  /// Gives the state that awaits its shapes those of its next values, in `arguments` too. True if any
  /// changed.
  bool sizeByNext(RecurrentState& state, Vector<Tensor>& arguments, const Vector<bool>& isGiven) const;
  void listResults();
  /// With the defaults of the inputs that are left out.
  CallableGraph graphFor(const Vector<bool>& isGiven) const;
  void releaseMemory() noexcept;

  Context& context_;
  CallableOptions options_;
  Structure arguments_;
  bool positional_;
  Vector<std::string> inputNames_;
  Dims optionalInputs_;
  Vector<Spec> inputSpecs_;
  Values inputDefaults_;
  std::string bareKey_;
  MemberAxis members_;
  CallableGraph graph_;
  Structure results_;
  Vector<bool> isNullResult_;
  RecurrentState state_;

  Vector<Signature> signatures_;
  /// The signature that `plans_` has the arguments of.
  size_t aimedAt_ = SIZE_MAX;
  PlanCache plans_;
  /// Argument types for which a plan for any rows could not be made.
  Vector<Types> refused_;
  /// All signatures share it.
  Tensor inputs_;
  Vector<intptr_t> resultTable_;
  int listedLayout_ = 0;
  uint64_t uses_ = 0;
  CallableProfile profile_;
};

}  // namespace reflexarc
