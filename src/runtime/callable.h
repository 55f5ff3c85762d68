#pragma once

#include "core/object_class.h"
#include "runtime/plan.h"
#include "runtime/recurrent_state.h"

namespace reflexarc {

/// Where a host writes one input of a signature.
struct InputPlace {
  /// As a call gives it.
  TensorType type;
  /// From `Callable::inputBase`.
  size_t offset = 0;
  bool isGiven = false;
  bool hasMembers = false;
};

/// Where one result lies after a run.
struct ResultPlace {
  TensorType type;
  const uint8_t* address = nullptr;
};

struct CallableProfile {
  int64_t calls = 0;
  int64_t compilations = 0;
  double compileMilliseconds = 0;
  /// With the compilations.
  double totalMilliseconds = 0;
};

/// A graph that can be called. It compiles a plan for each new signature, and keeps a bounded number.
///
/// `call` does everything. A host that wants speed calls `accept` once for a signature; after that it writes
/// inputs of those shapes straight to their addresses, calls `run`, and reads the results in place.
class Callable {
 public:
  REFLEXARC_OBJECT_CLASS(Callable);
  static constexpr size_t kMostSignatures = 64;
  static constexpr size_t kMostPlansForSignature = 8;

  Callable(Context& context, CallableDefinition definition);
  ~Callable();

  /// Takes a tensor of `inputType` for each leaf of `arguments`, or an empty one for an optional leaf.
  /// An output that is null gives an empty Tensor.
  Nest<Tensor> call(const std::vector<Tensor>& inputs);

  /// Copies such inputs in. Gives the number of their signature, which may be one that another signature
  /// had. The inputs of all signatures may move.
  size_t accept(const std::vector<Tensor>& inputs);
  /// Gives a positive number that stays the same as long as the results' addresses and types do.
  int run(size_t signature);
  /// The two halves of `run`, for a host that may still refuse the results. Only `commit` changes anything.
  int compute(size_t signature);
  void commit();

  const RecurrentState& state() const { return state_; }
  void reset() { state_.reset(); }
  void reset(const Dims& rows) { state_.reset(rows); }
  void setState(std::vector<Tensor> tensors);

  /// Without its updates and givens, which are in the graph.
  const CallableOptions& options() const { return options_; }
  const std::vector<std::string>& warnings() const { return graph_.warnings; }

  const Structure& arguments() const { return arguments_; }
  /// Whether `arguments` is a list of arguments, and not the one argument.
  bool isPositional() const { return positional_; }
  /// For messages.
  const std::vector<std::string>& inputNames() const { return inputNames_; }
  bool isOptional(size_t leaf) const { return containsDim(optionalInputs_, static_cast<int64_t>(leaf)); }
  /// Whether a call may give this leaf with an axis of members, and whether `input` has that axis.
  bool mayHaveMembers(size_t leaf) const { return leaf < members_.leafCount; }
  bool hasMembers(size_t leaf, const Tensor& input) const;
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
  /// After a run.
  ResultPlace resultPlace(size_t index) const;

  /// Times are taken only with the option `profile`.
  const CallableProfile& profile() const { return profile_; }
  /// Of each plan that is still cached.
  std::vector<const StepTime*> stepTimes() const;

 private:
  struct BoundPlan {
    std::unique_ptr<Plan> plan;
    uint64_t generation = 0;
    int layout = 0;
  };
  struct Signature {
    std::vector<Shape> shapes;
    std::vector<bool> isGiven;
    /// Whether the argument comes with an axis of members.
    std::vector<bool> hasMembers;
    std::vector<size_t> offsets;
    /// The last one used comes first.
    std::vector<BoundPlan> plans;
    uint64_t lastUse = 0;
  };

  size_t signatureFor(const std::vector<Tensor>& inputs);
  void runSignature(Signature& signature);
  bool tryPlan(const Signature& signature, BoundPlan& bound);
  void bind(const Signature& signature, BoundPlan& bound);
  /// With the defaults of the inputs that the signature leaves out.
  CallableGraph graphFor(const Signature& signature) const;
  BoundPlan compile(const Signature& signature);

  Context& context_;
  CallableOptions options_;
  Structure arguments_;
  bool positional_;
  std::vector<std::string> inputNames_;
  Dims optionalInputs_;
  std::vector<Spec> inputSpecs_;
  Values inputDefaults_;
  std::string bareKey_;
  MemberAxis members_;
  CallableGraph graph_;
  Structure results_;
  std::vector<bool> isNullResult_;
  RecurrentState state_;

  std::vector<Signature> signatures_;
  /// The signature that the state is known to fit.
  size_t fitted_ = SIZE_MAX;
  Plan* lastPlan_ = nullptr;
  /// All plans share these.
  Tensor inputs_;
  Tensor arena_;
  /// Rises when the inputs, the arena or the state move.
  uint64_t generation_ = 1;
  int lastLayout_ = 0;
  uint64_t uses_ = 0;
  CallableProfile profile_;
};

}  // namespace reflexarc
