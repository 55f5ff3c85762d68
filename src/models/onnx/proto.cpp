#include "models/onnx/proto.h"

#include <array>

#include "core/text.h"

namespace reflexarc::onnx {

std::optional<Dtype> storedDtype(int64_t dataType) {
  constexpr Dtype kNone = Dtype::String;
  static constexpr std::array kDtypes = {
      kNone,         Dtype::Float32, Dtype::Uint8, Dtype::Int8, Dtype::Uint16,  Dtype::Int16,
      Dtype::Int32,  Dtype::Int64,   kNone,        Dtype::Bool, Dtype::Float16, Dtype::Float64,
      Dtype::Uint32, Dtype::Uint64,  kNone,        kNone,       Dtype::Bfloat16};
  if (static_cast<uint64_t>(dataType) >= kDtypes.size() || kDtypes[dataType] == kNone) return std::nullopt;
  return kDtypes[dataType];
}

std::string dataTypeName(int64_t dataType) {
  if (const auto dtype = storedDtype(dataType)) return dtypeName(*dtype);
  if (dataType == ValueInfo::kNotATensor) return "sequence, map or optional";
  if (dataType == 8) return "string";
  if (dataType == 14 || dataType == 15) return "complex";
  return format(dataType >= 17 && dataType <= 26 ? "quantised type {}" : "type {}", dataType);
}

Dtype computedDtype(Dtype stored) {
  if (isComputed(stored)) return stored;
  if (isFloat(stored)) return Dtype::Float32;
  return itemSize(stored) == 2 ? Dtype::Int32 : Dtype::Int64;
}

const Attribute* findAttribute(const AttributeList& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

}  // namespace reflexarc::onnx
