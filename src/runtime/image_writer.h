#pragma once

#include "exec/image.h"
#include "graph/kernel.h"

namespace reflexarc {

/// Where a value lies while a plan is being written.
struct Location {
  size_t buffer = 0;
  int64_t offset = 0;
};
using Locations = Vector<Location>;

/// Collects steps, gives their temporary values room in the arena by lifetime, and writes the image.
class ImageWriter {
 public:
  /// Sizes may follow the batch only `forAnyRows`.
  explicit ImageWriter(bool forAnyRows) : forAnyRows_(forAnyRows) {}

  Location addBlock(size_t block);
  /// Throws `limit` past 2 GiB.
  Location addTemporary(int64_t bytes);
  size_t bufferCount() const { return buffers_.size(); }
  bool isInArena(Location location) const { return buffers_[location.buffer].block == exec::kArenaBlock; }
  /// Whether it is in a temporary that was added when there were `bufferCount` buffers or more.
  bool isTemporary(Location location, size_t bufferCount = 0) const;
  /// Makes the steps that use a temporary use `target` instead, if `bytes` are all of it.
  bool redirect(Location temporary, int64_t bytes, Location target);

  /// These give the step's number. A kernel's scratch space is added to its operands.
  size_t addStep(const Kernel& kernel, const Locations& operands);
  size_t addControl(exec::Control control, const Locations& operands, int64_t items = 0,
                    int64_t parameter = 0);
  /// Aims a step's jump at the next step to be added.
  void landJump(size_t step) { steps_[step].parameters = static_cast<int32_t>(steps_.size()); }
  size_t stepCount() const { return steps_.size(); }
  /// Goes on to the next exec::List.
  void endList() { listEnds_.push_back(static_cast<int64_t>(steps_.size())); }

  /// `results` stay whole until the next run.
  Vector<int32_t> finish(const Locations& results);

 private:
  struct Buffer {
    /// For a temporary, the arena.
    size_t block = exec::kArenaBlock;
    /// Of a temporary, in each row if `followsRows`.
    size_t bytes = 0;
    bool followsRows = false;
    int64_t size = 0;
    size_t offset = 0;
    size_t lastStep = 0;
    bool isLive = false;
    bool isRedirected = false;
    Location target{};
  };
  struct PendingStep {
    int32_t action;
    int32_t parameters;
    size_t firstOperand;
    int64_t items;
    int64_t itemCost;
    int64_t scratchBytes = 0;
  };

  Location resolved(Location location) const;
  /// Gives the arena's fixed bytes, and those for each row.
  std::pair<size_t, size_t> layOutArena(const Locations& results);

  bool forAnyRows_;
  Vector<Buffer> buffers_;
  Vector<PendingStep> steps_;
  Locations operands_;
  Vector<int32_t> parameters_;
  /// Counted from the start of `parameters_`.
  Vector<exec::Patch> patches_;
  Dims listEnds_;
};

}  // namespace reflexarc
