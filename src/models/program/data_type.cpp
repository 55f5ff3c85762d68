#include "models/program/data_type.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace reflexarc::models {
namespace {

constexpr std::pair<DataType, Dtype> kStored[] = {
    {DataType::Float32, Dtype::Float32},   {DataType::Float64, Dtype::Float64},
    {DataType::Int8, Dtype::Int8},         {DataType::Uint8, Dtype::Uint8},
    {DataType::Int32, Dtype::Int32},       {DataType::Int64, Dtype::Int64},
    {DataType::Bool, Dtype::Bool},         {DataType::Int16, Dtype::Int16},
    {DataType::Uint16, Dtype::Uint16},     {DataType::Uint32, Dtype::Uint32},
    {DataType::Uint64, Dtype::Uint64},     {DataType::Float16, Dtype::Float16},
    {DataType::Bfloat16, Dtype::Bfloat16},
};

}  // namespace

DataType toDataType(int64_t number) {
  return static_cast<DataType>(std::clamp<int64_t>(number, -1, INT32_MAX));
}

DataType dataTypeOf(Dtype dtype) {
  for (const auto& [type, stored] : kStored) {
    if (stored == dtype) return type;
  }
  return DataType::String;
}

std::optional<Dtype> storedDtype(DataType type) {
  for (const auto& [known, stored] : kStored) {
    if (known == type) return stored;
  }
  return std::nullopt;
}

std::string dataTypeName(DataType type) {
  if (const auto dtype = storedDtype(type)) return dtypeName(*dtype);
  if (type == DataType::NotATensor) return "sequence, map or optional";
  if (type == DataType::String) return "string";
  if (type == DataType::Complex64 || type == DataType::Complex128) return "complex";
  const bool isQuantised = type >= DataType::FirstQuantised && type <= DataType::LastQuantised;
  return format(isQuantised ? "quantised type {}" : "type {}", static_cast<int32_t>(type));
}

Dtype computedDtype(Dtype stored) {
  if (isComputed(stored)) return stored;
  if (isFloat(stored)) return Dtype::Float32;
  return itemSize(stored) == 2 ? Dtype::Int32 : Dtype::Int64;
}

}  // namespace reflexarc::models
