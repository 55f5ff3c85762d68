#include "graph/evaluate.h"

#include <cstring>

#include "core/limits.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/variable.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

class Interpreter {
 public:
  explicit Interpreter(const Body& body) : outputs_(body.outputs), parameterCount_(body.parameters.size()) {
    for (const Value& parameter : body.parameters) placeOf_[parameter.key()] = addPlace({});
    for (const Node* node : sortedNodes(body.outputs, body.parameters)) add(*node);
    for (const Value& output : outputs_) outputPlaces_.push_back(placeOf_[output.key()]);
    addresses_.resize(places_.size());
    placeOf_.clear();
  }

  size_t scratchBytes() const { return scratchBytes_; }

  void run(void* const* arguments) {
    void* const* results = arguments + parameterCount_;
    auto* scratch = static_cast<uint8_t*>(results[outputs_.size()]);
    for (size_t i = 0; i < places_.size(); ++i) {
      addresses_[i] = i < parameterCount_ ? arguments[i] : addressOf(places_[i], scratch);
    }
    for (Step& step : steps_) {
      for (size_t i = 0; i < step.places.size(); ++i) step.arguments[i] = addresses_[step.places[i]];
      step.run(step.arguments.data());
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      std::memcpy(results[i], addresses_[outputPlaces_[i]], outputs_[i].type().byteCount());
    }
  }

 private:
  /// A constant or variable, or else an offset in the scratch space.
  struct Place {
    const Node* leaf = nullptr;
    size_t offset = 0;
  };
  struct Step {
    Kernel::Run run;
    std::vector<size_t> places;
    std::vector<void*> arguments;
  };

  static void* addressOf(const Place& place, uint8_t* scratch) {
    if (place.leaf == nullptr) return scratch + place.offset;
    const Attributes& attributes = place.leaf->attributes;
    return (attributes.variable ? attributes.variable->value() : attributes.tensor).data();
  }

  size_t addPlace(Place place) {
    places_.push_back(place);
    return places_.size() - 1;
  }

  size_t addScratch(size_t bytes) { return addPlace({nullptr, reserveBytes(scratchBytes_, bytes)}); }

  void add(const Node& node) {
    if (node.is(prim::kPlaceholder)) {
      fail(ErrorCode::Unsupported, "a shape depends on a value that changes inside a loop");
    }
    if (node.inputs.empty() || node.primitive->has(Primitive::kView)) {
      const size_t place = node.inputs.empty() ? addPlace({&node}) : placeOf_[node.inputs[0].key()];
      placeOf_.emplace(Value(node, 0).key(), place);
      return;
    }
    Step step;
    for (const Value& input : node.inputs) step.places.push_back(placeOf_[input.key()]);
    for (const Value& output : node.outputs()) {
      step.places.push_back(addScratch(output.type().byteCount()));
      placeOf_.emplace(output.key(), step.places.back());
    }
    if (allOutputsEmpty(node)) return;
    Kernel kernel = referenceKernel(node);
    step.run = std::move(kernel.run);
    step.places.push_back(addScratch(kernel.scratchBytes));
    step.arguments.resize(step.places.size());
    steps_.push_back(std::move(step));
  }

  Values outputs_;
  size_t parameterCount_;
  size_t scratchBytes_ = 0;
  std::unordered_map<uint64_t, size_t> placeOf_;
  std::vector<Place> places_;
  std::vector<size_t> outputPlaces_;
  std::vector<void*> addresses_;
  std::vector<Step> steps_;
};

}  // namespace

size_t alignedBytes(size_t bytes) { return (bytes + 15) / 16 * 16; }

size_t reserveBytes(size_t& total, size_t bytes) {
  if (static_cast<int64_t>(total) + static_cast<int64_t>(bytes) > kMaxTensorBytes) {
    fail(ErrorCode::Limit, "out of memory: the call needs more than 2 GiB");
  }
  return std::exchange(total, total + alignedBytes(bytes));
}

bool allOutputsEmpty(const Node& node) {
  for (const TensorType& type : node.types) {
    if (elementCount(type.shape) != 0) return false;
  }
  return true;
}

Kernel referenceKernel(const Node& node) {
  if (node.primitive->reference != nullptr) return node.primitive->reference(node);
  if (node.primitive->decompose == nullptr)
    fail(ErrorCode::Unsupported, "{} cannot run here", node.description());
  const ScopeChange change(Stage::Lowering);
  return interpret({node.inputs, node.primitive->decompose(node)});
}

Kernel interpret(const Body& body) {
  const auto interpreter = std::make_shared<Interpreter>(body);
  return {[interpreter](void* const* arguments) { interpreter->run(arguments); },
          interpreter->scratchBytes()};
}

Tensor evaluate(const Value& value, const std::unordered_map<uint64_t, Tensor>& known) {
  if (const Tensor* tensor = constantOf(value)) return *tensor;
  Body body{{}, {value}};
  std::vector<void*> arguments;
  sortedNodesUntil(body.outputs, [&](const Value& reached) {
    const auto found = known.find(reached.key());
    if (found == known.end()) return false;
    body.parameters.push_back(reached);
    arguments.push_back(found->second.data());
    return true;
  });
  const Kernel kernel = interpret(body);
  Tensor result(value.dtype(), value.shape());
  const Storage scratch = allocateStorage(kernel.scratchBytes);
  arguments.push_back(result.data());
  arguments.push_back(scratch.get());
  kernel.run(arguments.data());
  return result;
}

}  // namespace reflexarc
