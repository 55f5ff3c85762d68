#include "api/recording.h"

#include "api/callables.h"
#include "api/operands.h"
#include "api/tensor_input.h"
#include "core/strided.h"
#include "graph/control.h"
#include "graph/ops/rules.h"
#include "transforms/gradients.h"

namespace reflexarc {
namespace {

using Kind = Dynamic::Kind;

/// A function that gives nothing gives the empty list.
Nest<Value> resultOf(const Dynamic& function, const Dynamic::List& arguments = {}) {
  const Dynamic result = function.call(arguments);
  return result.isNull() ? Nest<Value>() : valuesFrom(result);
}

Tensor initialValue(const Dynamic& initial, const Dynamic& options) {
  const std::optional<Dtype> dtype =
      options["dtype"].isNull() ? std::nullopt : std::optional(options["dtype"].asDtype());
  const Tensor tensor = tensorFrom(initial, dtype);
  if (options["shape"].isNull()) return tensor.clone();
  const TensorType type{tensor.dtype(), options["shape"].asShape()};
  if (!isKnown(type.shape))
    fail(ErrorCode::Shape, "a variable's shape is fixed, so {} cannot be one", type.shape);
  if (!tensor.shape().empty()) return tensorFrom(initial, type).clone();
  Tensor filled(type.dtype, type.shape);
  copyStrided(tensor.data(), 0, filled.data(), 1, filled.size(), itemSize(type.dtype));
  return filled;
}

/// A constant takes the variable's dtype; a flat one that is as long as the variable takes its shape.
Value incrementFor(const Variable& variable, const Dynamic& operand) {
  const Value value = valueFrom(operand, variable.type().dtype);
  const bool isFlat = !operand.is(Kind::Object) && !operand.is(Kind::Map) && value.rank() == 1;
  return isFlat && value.dim(0) == elementCount(variable.type().shape) ? valueFor(variable, operand) : value;
}

}  // namespace

Value placeholderFrom(Context& context, const Dynamic& options) {
  const Spec spec = specFrom(options);
  options.allowOnly("shape dtype name min max");
  const LabelScope label(
      options["name"].isNull() ? nullptr : std::make_shared<const std::string>(options["name"].asString()));
  return placeholder(spec, &context);
}

VariablePtr variableFrom(Context& context, const Dynamic& initial, const Dynamic& options) {
  options.allowOnly("name dtype shape trainable defaultUpdate");
  auto variable = std::make_shared<Variable>(context, initialValue(initial, options),
                                             options["name"].stringOr(""), options["trainable"].boolOr(true));
  Dynamic update = options["defaultUpdate"];
  if (update.is(Kind::Function)) update = update.call({variable});
  if (!update.isNull()) variable->setDefaultUpdate(valueFor(*variable, update));
  return variable;
}

Value accessVariable(Variable& variable, const std::string& method, const Dynamic& first,
                     const Dynamic& second) {
  if (method == "read") return variable.read();
  if (method == "assign") return variable.assign(valueFor(variable, first));
  if (method == "assignAdd") return variable.assignAdd(incrementFor(variable, first));
  if (method == "assignSub") return variable.assignSub(incrementFor(variable, first));
  const Value indices = valueFrom(first, Dtype::Int64);
  const Value updates = valueFrom(second, variable.type().dtype);
  return method == "scatterNdAdd" ? variable.scatterNdAdd(indices, updates)
                                  : variable.scatterNdUpdate(indices, updates);
}

Dynamic recordAfter(const Dynamic& first, const Dynamic& build) {
  Values dependencies;
  for (const Value& value : valuesFrom(first).leaves) {
    if (value) dependencies.push_back(value);
  }
  Nest<Value> result;
  result.leaves = ops::after(dependencies, [&] { return (result = resultOf(build)).leaves; });
  return toDynamic(result);
}

Dynamic recordCond(const Dynamic& predicate, const Dynamic& whenTrue, const Dynamic& whenFalse) {
  Nest<Value> result;
  const auto otherBranch = [&] {
    Nest<Value> other = resultOf(whenFalse);
    result.structure.expect(other.structure, "cond: the second branch");
    for (size_t i = 0; i < other.leaves.size(); ++i) {
      // A plain number follows the first branch.
      const Tensor* numbers = other.leaves[i] ? constantOf(other.leaves[i]) : nullptr;
      if (numbers != nullptr && numbers->dtype() == Dtype::Float32 && result.leaves[i]) {
        other.leaves[i] = constant(numbers->converted(ops::dtypeBeside(result.leaves[i].dtype(), *numbers)));
      }
    }
    return other.leaves;
  };
  result.leaves = ops::cond(
      valueFrom(predicate), [&] { return (result = resultOf(whenTrue)).leaves; }, otherBranch);
  return toDynamic(result);
}

Dynamic recordGradients(const Dynamic& y, const Dynamic& wrt, const Dynamic& options) {
  options.allowOnly("unconnected");
  const std::string unconnected = options["unconnected"].stringOr("null");
  if (unconnected != "null" && unconnected != "zero") {
    fail(ErrorCode::Structure, "unconnected: expected 'null' or 'zero', got \"{}\"", unconnected);
  }
  const Value output = valueFrom(y);
  Nest<Dynamic> nest;
  Dynamic::List& sources = nest.leaves;
  if (wrt.isNull()) {
    for (const VariablePtr& variable : trainableVariablesOf(output)) sources.emplace_back(variable);
  } else {
    nest = splitNest(wrt, looksLikeTensor);
  }
  Values targets;
  for (const Dynamic& source : sources) targets.push_back(targetFrom(source));
  const Values found = gradients(output, targets);
  for (size_t i = 0; i < found.size(); ++i) {
    const Dynamic gradient =
        toDynamic(found[i] || unconnected == "null" ? found[i] : ops::zerosLike(targets[i]));
    sources[i] = wrt.isNull() ? Dynamic::list({sources[i], gradient}) : gradient;
  }
  return wrt.isNull() ? Dynamic(sources) : packNest(nest.structure, sources);
}

Nest<Spec> specsOfArguments(const Dynamic& arguments) {
  Vector<Nest<Spec>> all;
  for (const Dynamic& argument : arguments.asList()) {
    all.push_back(splitNest(argument, looksLikeTensor).transform([](const Dynamic& leaf) {
      return Spec(tensorFrom(leaf).type());
    }));
  }
  return Nest<Spec>::list(all);
}

std::shared_ptr<Callable> traceCallable(Context& context, const Dynamic& function,
                                        const Nest<Spec>& arguments, const Dynamic& options,
                                        bool isFirstTrace) {
  CallableOptions parsed = callableOptionsFrom(options, "inputSpec", OnUnusedInput::Ignore);
  CallableDefinition definition = CallableDefinition::traced(
      context, arguments,
      [&](const Nest<Value>& inputs) { return resultOf(function, toDynamic(inputs).asList()); },
      isFirstTrace);
  definition.options = std::move(parsed);
  return std::make_shared<Callable>(context, std::move(definition));
}

}  // namespace reflexarc
