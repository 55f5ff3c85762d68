#include "api/operands.h"

#include "api/tensor_input.h"

namespace reflexarc {
namespace {

Tensor tensorFor(const Variable& variable, const Dynamic& tensor) {
  try {
    return tensorFrom(tensor, variable.type());
  } catch (const Error& error) {
    throw error.within(variable.description());
  }
}

}  // namespace

Value valueFrom(const Dynamic& operand, std::optional<Dtype> dtype) {
  if (operand.holds<Value>()) return *operand.as<Value>();
  if (operand.holds<Variable>()) return operand.as<Variable>()->read();
  return constant(tensorFrom(operand, dtype));
}

Nest<Value> valuesFrom(const Dynamic& nest) {
  return splitNest(nest, looksLikeTensor).transform([](const Dynamic& leaf) {
    return leaf.isNull() ? Value() : valueFrom(leaf);
  });
}

Value targetFrom(const Dynamic& operand) {
  if (operand.holds<Variable>()) return operand.as<Variable>()->reference();
  if (operand.holds<Value>()) return *operand.as<Value>();
  fail(ErrorCode::Structure, "expected a symbolic value or a variable, got {}", operand.describe());
}

Value valueFor(const Variable& variable, const Dynamic& operand) {
  return operand.is(Dynamic::Kind::Object) ? valueFrom(operand) : constant(tensorFor(variable, operand));
}

void setFrom(Variable& variable, const Dynamic& tensor) { variable.set(tensorFor(variable, tensor)); }

Dynamic toDynamic(const Value& value) { return value ? Dynamic(std::make_shared<Value>(value)) : Dynamic(); }

Dynamic toDynamic(const Nest<Value>& values) {
  Dynamic::List leaves;
  for (const Value& value : values.leaves) leaves.push_back(toDynamic(value));
  return packNest(values.structure, leaves);
}

}  // namespace reflexarc
