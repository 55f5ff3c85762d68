#include "models/tflite/interpreter.h"

#include "core/error.h"
#include "models/tflite/builtins.h"

namespace reflexarc::tflite {

Items Interpreter::call(Library& library, int64_t subgraph, const Items& arguments) {
  const Vector<Subgraph>& all = library.model.subgraphs;
  if (subgraph < 0 || subgraph >= std::ssize(all) || all[subgraph].inputs.size() != arguments.size()) {
    fail(ErrorCode::Format, "there is no subgraph {} with {} inputs", subgraph, arguments.size());
  }
  return library.translation.nested([&] {
    Interpreter inner(library, all[subgraph]);
    library.translation.spend(inner.values_.size());
    for (size_t at = 0; at < arguments.size(); ++at) inner.give(inner.subgraph.inputs[at], arguments[at]);
    inner.run();
    Items results;
    for (const int64_t output : inner.subgraph.outputs) results.push_back(inner.valueOf(output));
    return results;
  });
}

void Interpreter::give(int64_t tensor, const Item& value) {
  values_[tensor] = value;
  isGiven_[tensor] = true;
}

void Interpreter::run() {
  for (const Operation& operation : subgraph.operations) runOperation(operation);
}

void Interpreter::runOperation(const Operation& operation) {
  Translation& translation = library.translation;
  const Dims& outputs = operation.outputs;
  Items computed;
  for (const int64_t input : operation.inputs) {
    if (input != kNoTensor && isSet(input)) computed.push_back(*values_[input]);
  }
  const std::string name = nameOf(operation);
  const std::string label = outputs.empty() ? name : subgraph.tensors[outputs[0]].name;
  const Items results = translation.attempt(name, label, computed, [&]() -> Items {
    std::optional<Items> translated = translate(*this, operation);
    return translated ? std::move(*translated) : Items{translation.unsupported("operator " + name, computed)};
  });
  for (size_t at = 0; at < outputs.size(); ++at) {
    if (at >= results.size() && (results.empty() || !results[0].is(Item::Kind::Unsupported))) {
      fail(ErrorCode::Format, "{} \"{}\" has no output {}", name, label, at);
    }
    if (isGiven_[outputs[at]]) continue;
    values_[outputs[at]] = results[at < results.size() ? at : 0];
    translation.offer(portName(subgraph.tensors[outputs[at]]), *values_[outputs[at]]);
  }
}

Item Interpreter::valueOf(int64_t tensor) {
  if (tensor == kNoTensor) return {};
  if (isSet(tensor)) return *values_[tensor];
  const TensorInfo& info = subgraph.tensors[tensor];
  if (info.isVariable) return library.translation.read(library.stored.state(info));
  if (info.dataType == tensorflow::kString) return {Item::Kind::Strings, {}};
  if (info.data.empty() && !info.sparsity && !containsDim(info.shape, 0)) {
    fail(ErrorCode::Format, "tensor \"{}\" is read, but nothing defines it", info.name);
  }
  return library.stored.constant(info, false);
}

Item Interpreter::realOf(int64_t tensor) {
  if (tensor == kNoTensor || !subgraph.tensors[tensor].quantization) return valueOf(tensor);
  const TensorInfo& info = subgraph.tensors[tensor];
  if (!isSet(tensor) && !info.isVariable && !info.data.empty()) return library.stored.constant(info, true);
  const Item integers = valueOf(tensor);
  return integers.is(Item::Kind::Tensor) ? library.stored.dequantize(info, integers.value) : integers;
}

}  // namespace reflexarc::tflite
