#include "graph/evaluate.h"

#include <cstring>

#include "core/limits.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/variable.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

Tensors blankOutputs(const Node& node) {
  Tensors outputs;
  for (const TensorType& type : node.types) outputs.emplace_back(type.dtype, type.shape);
  return outputs;
}

class Interpreter {
 public:
  Tensors run(const Values& roots, KnownTensors& known) {
    const auto isKnown = [&](const Value& value) { return known.contains(value.key()); };
    const auto lookUp = [&](const Values& values) {
      Tensors tensors;
      for (const Value& value : values) tensors.push_back(known[value.key()]);
      return tensors;
    };
    for (const Node* node : sortedNodesUntil(roots, isKnown)) {
      const Tensors outputs = run(*node, lookUp(node->inputs));
      for (size_t i = 0; i < outputs.size(); ++i) known.emplace(Value(*node, i).key(), outputs[i]);
    }
    return lookUp(roots);
  }

  Tensors run(const Node& node, const Tensors& inputs) {
    const Primitive& primitive = *node.primitive;
    if (node.is(prim::kConstant)) return {node.attributes.tensor};
    if (node.is(prim::kVariable)) return {node.attributes.variable->value()};
    if (inputs.empty()) fail(ErrorCode::Unsupported, "a shape depends on a value that changes inside a loop");
    if (primitive.has(Primitive::kView)) return {inputs[0].reshaped(node.type().shape)};
    if (node.is(prim::kCond)) {
      return run(node.attributes.bodies[inputs[0].integer(0) != 0 ? 0 : 1], std::span(inputs).subspan(1));
    }
    if (node.is(prim::kLoop)) return repeat(node, inputs);
    Tensors outputs = blankOutputs(node);
    if (allOutputsEmpty(node)) return outputs;
    if (primitive.reference != nullptr) {
      Tensors operands = inputs;
      for (const Tensor& output : outputs) operands.push_back(output);
      runKernel(node, primitive.reference(node), operands);
      return outputs;
    }
    if (primitive.decompose == nullptr)
      fail(ErrorCode::Unsupported, "{} cannot run here", node.description());
    const ScopeChange change(Stage::Lowering);
    // On stand-ins, since the node's own inputs may be constants that would fold, or come twice.
    Values parameters;
    for (const Value& input : node.inputs) parameters.push_back(placeholder(input.type()));
    return run({parameters, primitive.decompose(rebuild(node, parameters)[0].node())}, inputs);
  }

 private:
  Tensors run(const Body& body, std::span<const Tensor> arguments) {
    KnownTensors known;
    for (size_t i = 0; i < arguments.size(); ++i) known[body.parameters[i].key()] = arguments[i];
    return run(body.outputs, known);
  }

  Tensors repeat(const Node& node, Tensors arguments) {
    const auto& looping = node.as<prim::Looping>();
    Tensors outputs = blankOutputs(node);
    const int64_t mostTrips = arguments[0].integer(0);
    for (int64_t trip = 0;; ++trip) {
      outputs[0] = arguments[0] = Tensor::fromIntegers(Dtype::Int64, {}, {trip});
      for (size_t i = 1; i <= looping.carriedCount; ++i) outputs[i] = arguments[1 + i];
      if (trip >= mostTrips || arguments[1].integer(0) == 0) return outputs;
      if (++trips_ > kMaxLoopTrips) failTooManyTrips(node.description());
      const Tensors next = run(node.attributes.bodies[0], arguments);
      for (size_t i = 0; i < next.size(); ++i) {
        if (i <= looping.carriedCount) {
          arguments[1 + i] = next[i];
        } else if (trip < looping.scanRows) {
          std::memcpy(outputs[i].data() + trip * next[i].byteCount(), next[i].data(), next[i].byteCount());
        }
      }
    }
  }

  int64_t trips_ = 0;
};

}  // namespace

bool allOutputsEmpty(const Node& node) {
  for (const TensorType& type : node.types) {
    if (elementCount(type.shape) != 0) return false;
  }
  return true;
}

void failBadIndex(const std::string& step, kernels::BadIndex bad) {
  fail(ErrorCode::Index, "{}: index {} is out of range for an axis of {}", step, bad.index, bad.size);
}

void failTooManyTrips(const std::string& step) {
  fail(ErrorCode::Limit, "{} did not end within {} trips, which all loops of a call share", step,
       kMaxLoopTrips);
}

void runKernel(const Node& node, const Kernel& kernel, const Tensors& operands) {
  const Tensor scratch(Dtype::Uint8, {kernel.scratchBytes});
  Vector<void*> addresses;
  for (const Tensor& operand : operands) addresses.push_back(operand.data());
  addresses.push_back(scratch.data());
  Vector<int32_t> words(kernel.parameters.size() + 1);
  for (size_t i = 0; i < kernel.parameters.size(); ++i) words[i] = static_cast<int32_t>(kernel.parameters[i]);
  const kernels::RoutineFunction routine = kernels::kRoutines[static_cast<size_t>(kernel.routine)];
  if (!routine(words.data(), addresses.data(), 0, static_cast<int>(kernel.items))) {
    failBadIndex(node.description(), *scratch.data<kernels::BadIndex>());
  }
}

Tensors evaluate(const Node& node, const Tensors& inputs) { return Interpreter().run(node, inputs); }

Tensor evaluateAndKeep(const Value& value, KnownTensors& known) {
  // A view would share the storage of an argument or a variable, which changes.
  return Interpreter().run(Values{value}, known)[0].clone();
}

Tensor evaluate(const Value& value, const KnownTensors& known) {
  if (const Tensor* tensor = constantOf(value)) return *tensor;
  KnownTensors all = known;
  return evaluateAndKeep(value, all);
}

}  // namespace reflexarc
