// Translates one operation: its options, its quantisation, and TensorFlow's own operators in a TFLite file.
#include "core/error.h"
#include "io/scanning.h"
#include "models/program/layers.h"
#include "models/tflite/builtins.h"
#include "models/tflite/layers.h"

namespace reflexarc::tflite {
namespace {

using Integers = Builtin::Integers;

constexpr int64_t kCustom = 32;
/// MediaPipe's, in its segmentation models.
constexpr Builtin kTransposedWithBias = {"Convolution2DTransposeBias", "Conv2DBackpropInput", "",
                                         mediaPipeTransposed};

const Builtin* builtinOf(const Operation& operation) {
  if (operation.code == kCustom)
    return operation.customName == kTransposedWithBias.name ? &kTransposedWithBias : nullptr;
  return findBuiltin(operation.code);
}

void readOption(const FlatTable& options, size_t field, char kind, tensorflow::AttrValue& value) {
  if (kind == 'b') value.integers = {options.scalar<uint8_t>(field)};
  if (kind == 'i' || kind == '1') value.integers = {options.scalar<int32_t>(field, kind == '1' ? 1 : 0)};
  if (kind == 'f') value.reals = {options.scalar<float>(field)};
  if (kind == 's') value.strings = {std::string(options.text(field))};
  if (kind == 'p') value.strings = {options.flag(field) ? "VALID" : "SAME"};
  if (kind == 'I') value.integers = options.integers<int32_t>(field);
  if (kind != 'F') return;
  for (const int64_t bits : options.integers<uint32_t>(field))
    value.reals.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
}

void readOptions(std::string_view list, BuiltinCall& call) {
  for (size_t field = 0; !list.empty(); list = textAfter(list, " "), ++field) {
    const std::string_view entry = textBefore(list, " ");
    if (entry == "_") continue;
    tensorflow::AttrValue& value = call.node.attributes[std::string(textBefore(entry, ":"))];
    readOption(call.operation.options, field, entry.back(), value);
    if (entry.back() == 't') value.integers = {call.outputInfo().dataType};
    call.translation.spend((value.integers.size() + value.reals.size()) / 16);
  }
}

/// Whether its quantised tensors, outputs included, all have one scale and zero point.
bool isUniform(const Subgraph& subgraph, const Operation& operation) {
  if (operation.outputs.empty()) return false;
  const Quantization& common = subgraph.tensors[operation.outputs[0]].quantization;
  for (const int64_t tensor : joinDims(operation.inputs, operation.outputs)) {
    if (tensor != kNoTensor && subgraph.tensors[tensor].quantization &&
        subgraph.tensors[tensor].quantization != common)
      return false;
  }
  return common.scales.size() == 1;
}

/// Its options are the name of the operator and its NodeDef.
std::optional<Items> translateFlex(Interpreter& interpreter, const Operation& operation) {
  BuiltinCall call(interpreter, operation, true);
  call.translation.spend(operation.customOptions.size() / 64);
  const Vector<std::string_view> parts = flexStrings(operation.customOptions);
  if (parts.size() != 2) fail(ErrorCode::Format, "its options are not a name and a node");
  call.node.op = parts[0];
  call.node.attributes = tensorflow::parseNodeDef(asBytes(parts[1])).attributes;
  return call.apply(call.items());
}

}  // namespace

BuiltinCall::BuiltinCall(Interpreter& interpreter, const Operation& operation, bool keepsIntegers)
    : interpreter(interpreter),
      translation(interpreter.library.translation),
      stored(interpreter.library.stored),
      operation(operation),
      keepsIntegers(keepsIntegers) {
  if (!operation.outputs.empty()) node.name = outputInfo().name;
  if (has(0))
    node.attributes["T"].integers = {info(0).quantization && !keepsIntegers ? int64_t{tensorflow::kFloat}
                                                                            : info(0).dataType};
}

const TensorInfo& BuiltinCall::info(size_t input) const {
  if (!has(input)) fail(ErrorCode::Format, "input {} is missing", input);
  return interpreter.subgraph.tensors[operation.inputs[input]];
}

const TensorInfo& BuiltinCall::outputInfo() const {
  if (operation.outputs.empty()) fail(ErrorCode::Format, "it has no output");
  return interpreter.subgraph.tensors[operation.outputs[0]];
}

Item BuiltinCall::item(size_t input) const {
  if (!has(input)) return {};
  return keepsIntegers ? interpreter.valueOf(operation.inputs[input])
                       : interpreter.realOf(operation.inputs[input]);
}

Items BuiltinCall::items() const {
  Items all;
  for (size_t input = 0; input < operation.inputs.size(); ++input) all.push_back(item(input));
  return all;
}

Term BuiltinCall::operator[](size_t input) const {
  const std::string& name = info(input).name;
  const Item given = item(input);
  if (!given.value || given.imaginary)
    fail(ErrorCode::Unsupported, "of \"{}\", which is no real tensor", name);
  return given.value;
}

Term BuiltinCall::integersOf(size_t input) const {
  BuiltinCall plain = *this;
  plain.keepsIntegers = true;
  return plain[input];
}

Items BuiltinCall::apply(const Items& inputs, const char* otherOperator) {
  if (otherOperator != nullptr) node.op = otherOperator;
  return translation.apply(node, inputs);
}

Term BuiltinCall::activate(int64_t activation, const Term& x) const {
  using Kind = models::ActivationSpec::Kind;
  static constexpr Kind kKinds[] = {Kind::Identity, Kind::Relu, Kind::HardTanh, Kind::Relu6, Kind::Tanh};
  if (activation >= std::ssize(kKinds)) fail(ErrorCode::Unsupported, "with activation {}", activation);
  return x.sibling(models::activate(x.builder(), {kKinds[activation]}, x.ref()));
}

std::string nameOf(const Operation& operation) {
  if (operation.code == kCustom) return std::string(operation.customName.substr(0, 100));
  const Builtin* builtin = builtinOf(operation);
  return builtin != nullptr ? builtin->name : format("number {}", operation.code);
}

std::string portName(const TensorInfo& tensor) {
  return tensor.name.ends_with(":0") ? tensor.name.substr(0, tensor.name.size() - 2) : tensor.name;
}

std::optional<Items> translate(Interpreter& interpreter, const Operation& operation) {
  if (operation.code == kCustom && operation.customName.starts_with("Flex"))
    return translateFlex(interpreter, operation);
  const Builtin* builtin = builtinOf(operation);
  if (builtin == nullptr || builtin->op == nullptr) return std::nullopt;
  const Subgraph& subgraph = interpreter.subgraph;
  BuiltinCall call(interpreter, operation,
                   builtin->integers == Integers::Kept ||
                       (builtin->integers == Integers::Moved && isUniform(subgraph, operation)));
  call.node.op = builtin->op;
  readOptions(builtin->options, call);

  Items results = builtin->translate != nullptr ? builtin->translate(call) : call.apply(call.items());
  for (size_t at = 0; at < std::min(results.size(), operation.outputs.size()); ++at) {
    if (!results[at].is(Item::Kind::Tensor)) continue;
    const TensorInfo& output = subgraph.tensors[operation.outputs[at]];
    if (call.node.flag("activation"))
      results[at] = call.activate(call.node.integer("activation"), results[at].value);
    if (output.quantization && !call.keepsIntegers)
      results[at] = call.stored.quantize(output, results[at].value);
  }
  return results;
}

}  // namespace reflexarc::tflite
