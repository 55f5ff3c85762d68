#include "models/program/model.h"

#include "core/text.h"

namespace reflexarc::models {

ModelTensorPtr makeLiteral(Tensor tensor) {
  auto literal = std::make_shared<ModelTensor>();
  literal->dataType = dataTypeOf(tensor.dtype());
  literal->tensor = std::move(tensor);
  return literal;
}

// Out of line: importers make attributes in hundreds of places.
Attribute::Attribute() = default;
Attribute::Attribute(const Attribute&) = default;
Attribute::Attribute(Attribute&&) noexcept = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute& Attribute::operator=(Attribute&&) noexcept = default;
Attribute::~Attribute() = default;

Attribute::Attribute(const char* name, Type type, int64_t integer) : name(name), type(type) {
  if (type == Type::Integer) integers.push_back(integer);
}

Attribute::Attribute(const char* name, double value) : Attribute(name, Type::Real) { reals.push_back(value); }
Attribute::Attribute(const char* name, const char* value) : Attribute(name, std::string(value)) {}
Attribute::Attribute(const char* name, const std::string& value) : Attribute(name, Type::String) {
  strings.push_back(value);
}
Attribute::Attribute(const char* name, Dtype value)
    : Attribute(name, Type::Integer, static_cast<int64_t>(dataTypeOf(value))) {}
Attribute::Attribute(const char* name, const Dims& values) : Attribute(name, Type::Integers) {
  integers = values;
}
Attribute::Attribute(const char* name, const Vector<double>& values) : Attribute(name, Type::Reals) {
  reals = values;
}
Attribute::Attribute(const char* name, const Names& values) : Attribute(name, Type::Strings) {
  strings = values;
}
Attribute::Attribute(const char* name, const Tensor& value) : Attribute(name, Type::Tensor) {
  tensor = makeLiteral(value);
}
Attribute::Attribute(const char* name, ModelGraphPtr value) : Attribute(name, Type::Graph) {
  graph = std::move(value);
}

const Attribute* findAttribute(const AttributeList& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

std::string PathKey::text() const { return isIndex() ? format("{}", index) : key; }

std::string pathText(const Path& path) {
  std::string text;
  for (const PathKey& step : path) text = joinPath(text, step.text());
  return text;
}

std::string uniqueKey(const std::string& name, NameMap& uses) {
  std::string key = name;
  while (uses[key]++ != 0) key = format("{}#{}", name, uses[name]);
  return key;
}

}  // namespace reflexarc::models
