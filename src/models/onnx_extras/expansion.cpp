#include "models/onnx_extras/expansion.h"

#include "io/scanning.h"

namespace reflexarc::onnx_extras {
namespace {

using models::Attribute;

/// Null if it is missing. A tensor serves for any list of numbers.
const Attribute* checked(const Attribute* attribute, Attribute::Type single, Attribute::Type list) {
  if (attribute == nullptr) return nullptr;
  if (!attribute->reference.empty())
    fail(ErrorCode::Unsupported, "attribute {} passed on by a function", attribute->name);
  const bool isTensor = attribute->tensor && attribute->tensor->tensor && single != Attribute::Type::String;
  if (attribute->type != single && attribute->type != list && !isTensor) {
    fail(ErrorCode::Format, "attribute {} is of the wrong type", attribute->name);
  }
  return attribute;
}

}  // namespace

Ref Node::required(size_t input) const {
  if (!(*this)[input]) fail(ErrorCode::Format, "it lacks input {}", input);
  return inputs_[input];
}

Dims Node::integers(const char* name) const {
  const Attribute* found =
      checked(findAttribute(node_.attributes, name), Attribute::Type::Integer, Attribute::Type::Integers);
  if (found == nullptr) return {};
  return found->tensor && found->tensor->tensor ? found->tensor->tensor.integers() : found->integers;
}

Vector<double> Node::reals(const char* name) const {
  const Attribute* found =
      checked(findAttribute(node_.attributes, name), Attribute::Type::Real, Attribute::Type::Reals);
  if (found == nullptr) return {};
  return found->tensor && found->tensor->tensor ? found->tensor->tensor.reals() : found->reals;
}

models::Names Node::texts(const char* name) const {
  const Attribute* found =
      checked(findAttribute(node_.attributes, name), Attribute::Type::String, Attribute::Type::Strings);
  return found != nullptr ? found->strings : models::Names();
}

int64_t Node::integer(const char* name, int64_t fallback) const {
  const Dims given = integers(name);
  return given.empty() ? fallback : given[0];
}

int64_t Node::count(const char* name) const {
  const int64_t given = integer(name);
  if (given < 1 || given > INT32_MAX) fail(ErrorCode::Format, "attribute {} cannot be {}", name, given);
  return given;
}

double Node::real(const char* name, double fallback) const {
  const Vector<double> given = reals(name);
  return given.empty() ? fallback : given[0];
}

std::string Node::text(const char* name, const char* fallback) const {
  const models::Names given = texts(name);
  return given.empty() ? fallback : given[0];
}

Dtype Node::dtypeOf(const char* name, Dtype fallback) const {
  const Attribute* found = findAttribute(node_.attributes, name);
  return found != nullptr && found->tensor && found->tensor->tensor
             ? models::computedDtype(found->tensor->tensor.dtype())
             : fallback;
}

AttributeList Node::attributes(std::string_view names) const {
  AttributeList kept;
  for (const Attribute& attribute : node_.attributes) {
    if (indexOfWord(names, attribute.name) >= 0) kept.push_back(attribute);
  }
  return kept;
}

void Node::refuse(std::string_view with) const { fail(ErrorCode::Unsupported, "{} {}", type(), with); }

Ref Node::reduce(const char* type, Ref x, int64_t axis, bool keepsAxis) const {
  return b.op(type, {x, b.integers({axis})}, {{"keepdims", keepsAxis}});
}

Ref Node::sizes(Ref x, int64_t begin, int64_t end) const {
  return b.op("Shape", {x}, {{"start", begin}, {"end", end}});
}

Ref Node::forCount(Ref count, int64_t least, int64_t most, const std::function<Ref(int64_t)>& build) const {
  if (least == most) return build(most);
  return b.branch(
      op("Equal", count, b.integer(least)), [&] { return Refs{build(least)}; },
      [&] { return Refs{forCount(count, least + 1, most, build)}; })[0];
}

}  // namespace reflexarc::onnx_extras
