#pragma once

#include "exec/image.h"

// The loop that runs an image. It uses no library, allocates nothing and throws nothing.
namespace reflexarc::exec {

enum class Status : int32_t {
  Done,
  /// A value that decided a shape is another now, so this call needs another plan.
  Stale,
  BadIndex,
  /// The loops of the call made more than kMaxLoopTrips trips between them.
  TooManyTrips,
};

/// An image, and where its operands are.
struct Machine {
  Image* image = nullptr;
  /// One for each place.
  void** addresses = nullptr;
  /// The step to run next. After a failure, the one that failed.
  int32_t step = 0;
  int32_t trips = 0;
  /// After Status::BadIndex.
  kernels::BadIndex badIndex{};
};

/// Other threads, which may take parts of a step.
class Sharing {
 public:
  /// Runs the machine's next step, a kernel. False leaves the whole of it to the caller.
  virtual bool run(const Machine& machine) = 0;

 protected:
  ~Sharing() = default;
};
/// Null on one thread.
extern Sharing* sharing;

/// Sizes an image for a batch of one row or more. `resolve` must follow.
void setRows(Image& image, int32_t rows);
/// Fills in the addresses from those of the blocks, each of which can be read kStoragePadding bytes past its
/// end.
void resolve(const Machine& machine, uint8_t* const* blocks);

Status run(Machine& machine, List list);

/// For a loop that watches each step: `begin` a list, then `runStep` until `isOver`.
void begin(Machine& machine, List list);
bool isOver(const Machine& machine, List list);
Status runStep(Machine& machine);

}  // namespace reflexarc::exec
