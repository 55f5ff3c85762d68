#pragma once

#include "runtime/plan.h"
#include "runtime/recurrent_state.h"

namespace reflexarc {

/// A graph that can be called. It compiles a plan for each new signature, and keeps a bounded number.
///
/// `call` does everything. A host that wants speed calls `prepare` once for a signature; after that it writes
/// inputs of those shapes straight to their addresses, calls `run`, and reads the results in place.
class Callable {
 public:
  REFLEXARC_OBJECT_CLASS(Callable);
  static constexpr size_t kMostSignatures = 64;
  static constexpr size_t kMostPlansForSignature = 8;

  Callable(Context& context, CallableDefinition definition);
  ~Callable();

  /// An output that is null gives an empty Tensor.
  Nest<Tensor> call(const Dynamic::List& arguments);

  /// Checks the arguments and copies them in. Gives the number of their signature, which may be one that
  /// another signature had. The inputs of all signatures may move.
  size_t prepare(const Dynamic::List& arguments);
  /// Gives a positive number that stays the same as long as the results' addresses and types do.
  int run(size_t signature);
  /// The two halves of `run`, for a host that may still refuse the results. Only `commit` changes anything.
  int compute(size_t signature);
  void commit();

  void reset(const Dynamic& rows);
  Dynamic state() const { return state_.get(); }
  void setState(const Dynamic& values);

  const std::vector<std::string>& warnings() const { return graph_.warnings; }
  // For web/callable.ts, which declares what these give.
  Dynamic describe() const;
  Dynamic describeSignature(size_t signature) const;
  /// After a run.
  Dynamic describeResults() const;
  /// Null unless profiling.
  Dynamic profile() const;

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

  /// What a call gives for this leaf.
  TensorType argumentType(size_t leaf, bool hasMembers) const;
  bool hasMembers(size_t leaf, const Tensor& argument) const;
  std::vector<Tensor> readArguments(const Dynamic::List& arguments) const;
  size_t signatureFor(const std::vector<Tensor>& inputs);
  void runSignature(Signature& signature);
  bool tryPlan(const Signature& signature, BoundPlan& bound);
  void bind(const Signature& signature, BoundPlan& bound);
  BoundPlan compile(const Signature& signature);

  Context& context_;
  /// Without its updates and givens, which are in the graph.
  CallableOptions options_;
  Structure arguments_;
  bool positional_;
  std::vector<std::string> inputNames_;
  Dims optionalInputs_;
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

  int64_t calls_ = 0;
  int64_t compilations_ = 0;
  double compileMilliseconds_ = 0;
  double totalMilliseconds_ = 0;
};

}  // namespace reflexarc
