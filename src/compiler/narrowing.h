#pragma once

#include <optional>

#include "io/bytes.h"

namespace reflexarc::compiler {

enum class Weights : uint8_t { Float32, Float16, Int8 };

/// Float32 values in fewer bits, as runner::Narrowed reads them.
struct NarrowedValues {
  std::string bytes;
  Vector<float> scales{};
  size_t run = 1;
};

/// Nothing for a tensor that is better kept as it is: one that is no float32 matrix or filter, or whose
/// values the storage cannot hold.
std::optional<NarrowedValues> narrow(const TensorType& type, Bytes data, Weights storage);

}  // namespace reflexarc::compiler
