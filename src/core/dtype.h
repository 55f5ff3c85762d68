#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace reflexarc {

/// Graphs compute in the first seven. The others occur only in stored files.
enum class Dtype : uint8_t {
  Float32,
  Float64,
  Int8,
  Uint8,
  Int32,
  Int64,
  Bool,
  Int16,
  Uint16,
  Uint32,
  Uint64,
  Float16,
  Bfloat16,
  String,
};

const char* dtypeName(Dtype dtype);
/// Throws `dtype` for an unknown name.
Dtype parseDtype(std::string_view name);
/// A string counts as one byte: its text is kept outside the tensor.
size_t itemSize(Dtype dtype);

constexpr bool isComputed(Dtype dtype) { return dtype <= Dtype::Bool; }
constexpr bool isFloat(Dtype dtype) {
  return dtype == Dtype::Float32 || dtype == Dtype::Float64 || dtype == Dtype::Float16 ||
         dtype == Dtype::Bfloat16;
}
constexpr bool isInteger(Dtype dtype) {
  return !isFloat(dtype) && dtype != Dtype::Bool && dtype != Dtype::String;
}

/// Whether `to` holds every value of `from` exactly.
bool widens(Dtype from, Dtype to);
/// PyTorch's result type for two computed dtypes.
Dtype promote(Dtype a, Dtype b);

}  // namespace reflexarc
