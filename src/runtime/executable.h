#pragma once

#include "exec/run.h"
#include "graph/primitive.h"
#include "graph/variable.h"

namespace reflexarc {

class Derived;
class StepWatcher;

/// Memory that an image names by number. After the arena, the first member that is set says which it is.
struct MemoryBlock {
  VariablePtr variable{};
  std::shared_ptr<Derived> derived{};
  Tensor constant{};
  size_t argument = 0;
};

/// What a step came from, for messages. Steps that only move or steer have no primitive.
struct StepOrigin {
  const Primitive* primitive = nullptr;
  std::shared_ptr<const std::string> label{};

  std::string description() const;
};

/// An image with all that it needs to run in this session.
class Executable {
 public:
  explicit Executable(Context& context);
  Executable(Executable&&) noexcept;
  ~Executable();

  const exec::Image& image() const { return *reinterpret_cast<const exec::Image*>(words_.data()); }
  const Vector<MemoryBlock>& blocks() const { return blocks_; }
  const OperationSets& operations() const { return operations_; }
  const StepOrigin& origin(size_t step) const { return origins_[step]; }
  /// Null unless its mode or a profile looks at each step.
  StepWatcher* watcher() const { return watcher_.get(); }

  /// Throws `limit` past 2 GiB.
  size_t arenaBytes(int64_t rows) const;
  /// `rows` matters only to an image for any rows.
  void bind(const Vector<void*>& arguments, uint8_t* arena, int64_t rows);
  /// The Call and Undo lists. False if a guard does not hold.
  bool run();
  /// The Commit list, after a run.
  void commit() { exec::run(machine_, exec::List::Commit); }
  /// After a run.
  uint8_t* result(size_t index) const { return static_cast<uint8_t*>(addresses_[index]); }

 private:
  friend class Planner;

  void resolve();

  Context& context_;
  Vector<int32_t> words_;
  Vector<MemoryBlock> blocks_;
  OperationSets operations_;
  Vector<StepOrigin> origins_;
  std::unique_ptr<StepWatcher> watcher_;

  Vector<uint8_t*> blockStarts_;
  Vector<void*> addresses_;
  exec::Machine machine_;
  /// The context's epoch when the variables were last looked up.
  uint64_t epoch_ = 0;
};

}  // namespace reflexarc
