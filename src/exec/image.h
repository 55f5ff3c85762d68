#pragma once

#include <cstdint>

#include "kernels/routines.h"

// A plan as plain data: one array of 32-bit words that holds no address.
namespace reflexarc::exec {

/// What the loop does itself, numbered after the kernels. A step's `parameters` is where it may jump to.
enum class Control : int32_t {
  Jump = static_cast<int32_t>(kernels::Routine::None) + 1,
  /// Operands: a bool.
  JumpUnless,
  /// Jumps when a loop has ended. Operands: int64 trip, bool proceed, int64 most trips.
  BeginTrip,
  /// Counts the trip and jumps back. Operands: trip.
  EndTrip,
  /// Copies `items` bytes to the row that the trip names, if it is below `parameters`. Operands: trip,
  /// source, rows.
  Append,
  /// Ends the run as Stale unless two operands start with the same `items` bytes.
  Guard,
};

struct Step {
  /// A kernels::Routine or a Control.
  int32_t action;
  /// The word of the image at which the kernel's parameters start.
  int32_t parameters;
  int32_t firstPlace;
  /// How many parts the work has. Threads may each take some.
  int32_t items;
  /// About how many multiply-adds an item takes; 0 for a step that must not be shared.
  int32_t itemCost;
  /// The size of its last operand if that is scratch space, of which each thread has its own.
  int32_t scratchBytes;
};

/// An operand. The host says where each block of memory is.
struct Place {
  int32_t block;
  int32_t offset;
};

/// The block that holds all intermediate values and the results.
inline constexpr int32_t kArenaBlock = 0;

/// A word that follows the batch size: `fixed + perRow * rows`.
struct Patch {
  int32_t word;
  int32_t fixed;
  int32_t perRow;
};

/// A call runs Call, then Undo whatever came of that, and then, if all is well, Commit.
enum class List : uint8_t {
  /// Computes the results. It may write rows of a variable in place, for later steps to read.
  Call,
  /// Puts those rows back.
  Undo,
  /// Writes the variables and the state. It cannot fail.
  Commit,
};
inline constexpr int kListCount = 3;

/// The head of an image. After it come the steps, the places, the kernels' parameters and the patches.
struct Image {
  int32_t wordCount;
  /// The first step of each list, and then the count of steps.
  int32_t listStarts[kListCount + 1];
  /// The first places are those of the results.
  int32_t placeCount;
  int32_t patchCount;
  /// The arena takes `arenaBytes + arenaBytesPerRow * rows`, which the host must keep below 2 GiB.
  int32_t arenaBytes;
  int32_t arenaBytesPerRow;

  const int32_t* words() const { return reinterpret_cast<const int32_t*>(this); }
  const Step* steps() const { return reinterpret_cast<const Step*>(this + 1); }
  const Place* places() const { return reinterpret_cast<const Place*>(steps() + listStarts[kListCount]); }
  const Patch* patches() const { return reinterpret_cast<const Patch*>(words() + wordCount) - patchCount; }
  int32_t startOf(List list) const { return listStarts[static_cast<int>(list)]; }
  int32_t endOf(List list) const { return listStarts[static_cast<int>(list) + 1]; }
  bool has(List list) const { return startOf(list) < endOf(list); }
};

}  // namespace reflexarc::exec
