#include "models/lowering/lowering.h"

#include <utility>

#include "graph/scope.h"

namespace reflexarc::models {
namespace {

constexpr int64_t kMaxUnrolledNodes = 400'000;

}  // namespace

ModelLowering::ModelLowering(const CheckedModel& model, const Values& variables, Value key)
    : slots_(joinValues(variables, Values(model.slotCount - variables.size()))), key_(std::move(key)) {}

void ModelLowering::spend(int64_t nodes) {
  spent_ += nodes;
  if (spent_ > kMaxUnrolledNodes) {
    fail(ErrorCode::Limit, "the model unrolls to more than {} nodes", kMaxUnrolledNodes);
  }
}

Values ModelLowering::tryTo(const std::function<Values()>& build) {
  try {
    return attempt(build);
  } catch (const Error&) {
    spend(0);
    return {};
  }
}

Values ModelLowering::run(const CheckedGraph& graph, const Values& arguments) {
  spend(static_cast<int64_t>(graph.nodes.size()) + 1);
  for (size_t at = 0; at < graph.parameters.size(); ++at) slots_[graph.parameters[at]] = arguments[at];
  for (const CheckedNode& node : graph.nodes) {
    const LabelScope label(node.label);
    try {
      node.attributeSources.empty() ? runNode(node) : runNode(withComputedAttributes(node));
    } catch (const Error& error) {
      throw error.within(format("{} \"{}\"", node.op->name, *node.label));
    }
  }
  Values outputs;
  for (const int64_t slot : graph.outputs) outputs.push_back(slots_[slot]);
  return outputs;
}

Values ModelLowering::runTrip(const CheckedGraph& graph, const Values& arguments, const Value& trip) {
  if (!key_) return run(graph, arguments);
  const Value outer = std::exchange(key_, ops::mixKey(key_, trip));
  try {
    Values outputs = run(graph, arguments);
    key_ = outer;
    return outputs;
  } catch (const Error&) {
    key_ = outer;
    throw;
  }
}

CheckedNode ModelLowering::withComputedAttributes(CheckedNode node) const {
  const int64_t* source = node.attributeSources.data();
  for (Attribute& attribute : node.attributes) {
    if (attribute.source.empty()) continue;
    attribute.integers = demand(slots_[*source++]).integers();
    for (std::string_view list = node.op->attributes; !list.empty();) {
      const AttributeRule rule = AttributeRule::take(list);
      if (rule.name == attribute.name) rule.check(attribute);
    }
  }
  return node;
}

void ModelLowering::runNode(const CheckedNode& node) {
  Values inputs;
  inputs.reserve(node.inputs.size());
  for (const int64_t slot : node.inputs) {
    inputs.push_back(slot == kNoSlot ? Value() : slots_[slot]);
    if (isSequence(inputs.back()) && !node.op->has(Operator::kTakesSequences)) {
      fail(ErrorCode::Format, "expected a tensor, got a sequence");
    }
  }
  Call call(*this, node, std::move(inputs));
  const Value first = node.op->lower(call);
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    if (!call.wants(at)) continue;
    if (at > call.laterOutputs().size()) fail(ErrorCode::Format, "it has no output {}", at);
    slots_[node.outputs[at]] = at == 0 ? first : call.laterOutputs()[at - 1];
  }
}

const Value& Call::ranked(size_t input, size_t minRank, size_t maxRank) const {
  const Value& value = (*this)[input];
  if (value.rank() < minRank || value.rank() > maxRank) {
    fail(ErrorCode::Shape, "input {} cannot have the shape {}", input, value.shape());
  }
  return value;
}

Value Call::scalar(size_t input) const { return asScalar((*this)[input]); }

Dims Call::demandIntegers(size_t input) const {
  return has(input) ? demand(inputs_[input]).integers() : Dims{};
}

int64_t Call::demandInteger(size_t input) const { return demand(scalar(input)).integer(0); }

int64_t Call::integer(const char* name, int64_t fallback) const {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->integers[0] : fallback;
}

double Call::real(const char* name, double fallback) const {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->reals[0] : fallback;
}

Dims Call::integers(const char* name) const {
  const Attribute* found = attribute(name);
  return found != nullptr ? found->integers : Dims{};
}

Dtype Call::dtype(const char* name, Dtype fallback) const {
  return computedDtype(storedDtype(toDataType(integer(name))).value_or(fallback));
}

Dims Call::listed(const char* name, size_t input) const {
  return has(input) ? demandIntegers(input) : integers(name);
}

int64_t Call::axis(int64_t fallback, size_t rank) const {
  if (rank == SIZE_MAX) rank = inputs_[0].rank();
  const int64_t axis = integer("axis", fallback);
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    fail(ErrorCode::Format, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Dims Call::axes(size_t input, size_t rank) const {
  const Dims given = listed("axes", input);
  const auto count = static_cast<int64_t>(rank);
  Dims axes;
  for (const int64_t axis : given) {
    if (axis < -count || axis >= count || containsDim(axes, normalizeAxis(axis, rank))) {
      fail(has(input) ? ErrorCode::Shape : ErrorCode::Format, "axes {} do not fit rank {}", given, rank);
    }
    axes.push_back(normalizeAxis(axis, rank));
  }
  return axes;
}

Value Call::outputs(const Values& all) {
  outputs_ = subValues(all, 1);
  return all[0];
}

size_t demandCount() { return scope().lowering->guards.size(); }

Value evaluatedOnce(const Value& value) {
  if (value->isConstant) return constant(demand(value));
  // The lowering remembers what it is given, but the plan need not check it.
  const size_t count = demandCount();
  demand(value);
  scope().lowering->guards.resize(count);
  return value;
}

Value asScalar(const Value& value) {
  if (isSequence(value) || elementCount(value.shape()) != 1) {
    fail(ErrorCode::Shape, "expected one element, got {}", value.shape());
  }
  return ops::reshape(value, {});
}

Shape checkedShape(const Shape& shape) {
  checkRank(shape);
  for (const int64_t size : shape) {
    if (size < 0) fail(ErrorCode::Shape, "a size cannot be {}", size);
  }
  elementCount(shape);
  return shape;
}

Value reshapeExactly(const Value& x, const Shape& shape) { return ops::reshape(x, checkedShape(shape)); }

Value alongAxis(const Value& vector, size_t axis, size_t rank) {
  Shape shape(rank - axis, 1);
  shape[0] = elementCount(vector.shape());
  return ops::reshape(vector, shape);
}

Value constantFrom(const ModelTensor& stored) {
  return constant(stored.tensor.converted(computedDtype(stored.tensor.dtype())));
}

}  // namespace reflexarc::models
