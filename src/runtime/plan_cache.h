#pragma once

#include "runtime/plan.h"

namespace reflexarc {

/// The arguments of a call: its inputs, and then the state.
struct CallArguments {
  Vector<Shape> shapes;
  Vector<void*> addresses;
  /// For each input. One that is left out may have a default.
  Vector<bool> isGiven;
};

/// A bounded number of plans of one callable, and the arena that they share.
class PlanCache {
 public:
  static constexpr size_t kMostPlans = 96;
  /// That differ only in their guards, each of which a call may have to try.
  static constexpr size_t kMostPlansForShapes = 8;

  /// To change where the arguments are, or their shapes.
  CallArguments& changeArguments() {
    ++generation_;
    return arguments_;
  }
  const CallArguments& arguments() const { return arguments_; }

  /// Runs the first plan that holds for the arguments, if any. It changes no variable.
  bool run() {
    return (!entries_.empty() && entries_[0].generation == generation_ && entries_[0].plan->run()) ||
           search();
  }
  /// Adds a plan that was made for the present arguments, though perhaps for more rows than they have.
  void add(std::unique_ptr<Plan> plan);
  /// Drops the arena, and the plan that was added for this call.
  void releaseAfterFailure() noexcept;

  // After a run.
  Plan& lastPlan() const { return *entries_[0].plan; }
  int64_t lastRows() const { return entries_[0].rows; }
  /// Changes whenever the results' addresses or types may have.
  int layout() const { return entries_[0].layout; }

  /// In the order in which they were added.
  Vector<const Plan*> all() const;

 private:
  struct Entry {
    std::unique_ptr<Plan> plan;
    Vector<bool> isGiven;
    uint64_t serial = 0;
    /// That in which it was bound.
    uint64_t generation = 0;
    int64_t rows = 0;
    int layout = 0;
    bool hasRun = false;
  };

  std::optional<int64_t> rowsFor(const Entry& entry) const;
  bool search();
  void bind(Entry& entry, int64_t rows);

  /// The last one used comes first.
  Vector<Entry> entries_;
  CallArguments arguments_;
  Tensor arena_;
  /// Rises when the arguments or the arena move.
  uint64_t generation_ = 1;
  uint64_t added_ = 0;
  int lastLayout_ = 0;
};

}  // namespace reflexarc
