#include "models/keras/operations/operands.h"

#include <algorithm>
#include <cmath>

#include "io/json.h"
#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

/// An attribute of a NodeDef, as protobuf's JSON has it: 64-bit integers are strings.
Json attributeValue(const Json& attribute) {
  if (attribute.is(Json::Kind::String)) return parseJson(attribute.asString());
  if (attribute.is(Json::Kind::List)) {
    Json::List items;
    for (const Json& item : attribute.asList()) items.push_back(attributeValue(item));
    return items;
  }
  if (attribute.find("list") != nullptr) return attributeValue(attribute["list"]["i"]);
  if (attribute.find("i") != nullptr) return attributeValue(attribute["i"]);
  if (attribute.find("type") == nullptr)
    return attribute.find("b") != nullptr ? attribute["b"] : attribute["f"];
  const std::string type = textOf(attribute["type"]);
  std::string name;
  for (const char letter : textAfter(type, "DT_")) name += snakeCase({&letter, 1});
  return name == "float" ? "float32" : name == "double" ? "float64" : name == "half" ? "float16" : name;
}

/// A `TensorFlowOpLayer` is called with its tensors, and has its constant inputs in the config.
Arguments nodeArguments(const Json& config, const Arguments& given) {
  Arguments arguments;
  for (const Value& x : Argument{.items = given.positional}.tensors())
    arguments.positional.push_back({.value = x});
  Vector<Argument>& inputs = arguments.positional;
  const Json constants = config["constants"];
  for (size_t at = 0; at <= inputs.size(); ++at) {
    const Json* constant = constants.find(format("{}", at));
    if (constant != nullptr) inputs.insert(inputs.begin() + static_cast<ptrdiff_t>(at), {*constant});
  }
  if (const Json attributes = config["node_def"]["attr"]; !attributes.isNull()) {
    for (const auto& [name, attribute] : attributes.asMap())
      arguments.named.push_back({.literal = attributeValue(attribute), .key = name});
  }
  // These take as separate inputs what the functions take as a list.
  const std::string type = textOf(config["node_def"]["op"]);
  if (indexOfWord("AddN ConcatV2 Pack", type) >= 0 && !inputs.empty()) {
    const auto end = inputs.end() - (type == "ConcatV2" ? 1 : 0);
    const Argument list{.items = {inputs.begin(), end}};
    inputs.insert(inputs.erase(inputs.begin(), end), list);
  }
  return arguments;
}

Dtype constantDtype(const Json& literal, Dtype like) {
  if (literal.is(Json::Kind::Bool)) return Dtype::Bool;
  if (isFloat(like)) return like;
  const Vector<double> numbers = tensorOf(literal, Dtype::Float64).reals();
  if (std::any_of(numbers.begin(), numbers.end(), [](double number) { return number != std::trunc(number); }))
    return Dtype::Float32;
  return like == Dtype::Bool ? Dtype::Int32 : like;
}

}  // namespace

std::optional<Call> asOperation(Translation& translation, const Json& layer, const Place& place,
                                const Arguments& arguments) {
  const std::string kind = textOf(layer["class_name"]);
  const Json config = layer["config"];
  const bool isNode = kind == "TensorFlowOpLayer";
  const bool isFunction = kind == "TFOpLambda" || kind == "SlicingOpLambda";
  if (!isNode && !isFunction && !isOperation(layer)) return std::nullopt;
  // The config of a layer that wraps a function says nothing about that function: its dtype is the layer's.
  Call call(translation, isNode || isFunction ? Json::map() : layer, place,
            isNode ? nodeArguments(config, arguments) : arguments);
  call.kind = isFunction ? lastPart(textOf(config["function"]), '.')
                         : snakeCase(isNode ? textOf(config["node_def"]["op"]) : kind);
  return call;
}

Value operandOf(const Call& call, const Argument& argument, Dtype like) {
  if (argument.value) return *argument.value;
  if (!argument.tensors().empty()) return stack(call, commonOperands(call, argument.items), 0);
  if (!argument.isGiven()) call.refuse("with an argument left out");
  const Tensor constant = tensorOf(argument.literal, constantDtype(argument.literal, like));
  const Shape& shape = constant.shape();
  return {.ref = call.b.constant(constant),
          .dtype = constant.dtype(),
          .rank = std::ssize(shape),
          .length = shape.size() == 1 ? shape[0] : kUnknown};
}

Value firstOperand(const Call& call) {
  return operandOf(call, call.argument(0, "x x1 a input inputs tensor"));
}

Values commonOperands(const Call& call, const Vector<Argument>& arguments) {
  if (arguments.empty()) fail(ErrorCode::Format, "it has no operands");
  std::optional<Dtype> dtype;
  for (const Value& x : Argument{.items = arguments}.tensors())
    dtype = promote(dtype.value_or(x.dtype), x.dtype);
  Values operands;
  for (const Argument& argument : arguments) {
    operands.push_back(operandOf(call, argument, dtype.value_or(Dtype::Float32)));
    dtype = promote(dtype.value_or(operands.back().dtype), operands.back().dtype);
  }
  for (Value& x : operands) x = call.cast(x, *dtype);
  return operands;
}

Json settingOf(const Call& call, size_t position, std::string_view names) {
  const Argument argument = call.argument(position, names);
  if (!argument.tensors().empty()) call.refuse(format("with a computed {}", textBefore(names, " ")));
  const Json data = arrayData(argument.literal);
  return data.isNull() ? argument.literal : data;
}

Value stack(const Call& call, const Values& parts, int64_t axis) {
  Refs rows;
  for (const Value& part : parts) rows.push_back(unsqueeze(call.b, part.ref, {axis}));
  Value stacked = parts[0].with(call.b.op("Concat", rows, {{"axis", axis}}), parts[0].rank + 1);
  if (stacked.rank == 1) stacked.length = std::ssize(parts);
  return stacked;
}

}  // namespace reflexarc::keras
