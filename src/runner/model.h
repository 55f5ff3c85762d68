#pragma once

#include <cstdint>

#include "core/limits.h"
#include "exec/image.h"

// A compiled model as it lies in the memory of its file: what the compiler writes and the runner reads.
// The two ship together, so of all this only `Record` is part of the versioned interface.
namespace reflexarc::runner {

/// The stack and the runner's own data end below this; cmake/compiler.cmake has the linker check that.
inline constexpr uint32_t kModelAddress = 18 << 16;
inline constexpr uint32_t kPageBytes = 1 << 16;
/// Blocks are aligned to this, and kernels may read this far past one.
inline constexpr uint32_t kLineBytes = 64;

template <class T>
T* at(uint32_t address) {
  return reinterpret_cast<T*>(static_cast<uintptr_t>(address));  // NOLINT(performance-no-int-to-ptr)
}

template <class T>
struct Array {
  uint32_t address = 0;
  int32_t count = 0;

  T* begin() const { return at<T>(address); }
  T* end() const { return begin() + count; }
  T& operator[](int32_t index) const { return begin()[index]; }
};

/// A row-major tensor, as the host sees it.
struct Record {
  uint32_t data = 0;
  /// kAbsent for an input that a call leaves out.
  int32_t rank = 0;
  /// Negative where state is not sized yet.
  int32_t sizes[kMaxRank]{};
};
inline constexpr int32_t kAbsent = -1;

/// What only the runner knows about an input or a state.
struct Argument {
  int32_t itemBytes = 0;
  /// Of a state; negative if it has none.
  int32_t batchAxis = -1;
  /// The size that a state declares along it; negative for any.
  int32_t fixedBatch = -1;
  /// What a state starts from. It broadcasts to the state; with no data, that is zeros.
  Record initial{};
  uint32_t capacity = 0;
};

struct Size {
  int32_t fixed = 0;
  int32_t perRow = 0;
};

/// The shapes that a plan takes or gives.
struct Form {
  int32_t rank = 0;
  Size sizes[kMaxRank]{};
};

/// The name of a step that can fail.
struct StepName {
  int32_t step = 0;
  Array<char> text;
};

struct Program {
  uint32_t image = 0;
  /// Their addresses. Those of the arena and the arguments are filled in before a run.
  Array<uint32_t> blocks;
  /// For each block, the argument that it is, or a negative number.
  Array<int32_t> arguments;
  /// Room for one address a place.
  uint32_t addresses = 0;
  Array<StepName> names;
};

struct Plan {
  Program program;
  /// 0 unless it is a plan for any rows.
  int32_t fewestRows = 0;
  /// As the model's records.
  Array<Form> forms;
  /// The derived values of this plan that come from a variable which another plan writes.
  Array<int32_t> refreshed;
};

/// Float32 values that the file holds in fewer bits.
struct Narrowed {
  uint32_t source = 0;
  Array<float> target;
  /// None for float16. Element `i` of int8 has the scale `i / run % scales.count`.
  Array<float> scales;
  int32_t run = 1;
};

struct Model {
  /// The inputs, then the state, then the results.
  Array<Record> records;
  int32_t inputCount = 0;
  /// The inputs, then the state.
  Array<Argument> arguments;
  Array<Plan> plans;
  /// Each computes one value from the weights, such as their packed form.
  Array<Program> derived;
  Array<Narrowed> narrowed;
  /// 0 if nothing is sampled.
  uint32_t randomCounter = 0;
  /// The first address that nothing uses.
  uint32_t end = 0;
};

inline Model& model() { return *at<Model>(kModelAddress); }

}  // namespace reflexarc::runner
