#include "api/nn/modules.h"

#include "api/nn/initializers.h"
#include "api/operands.h"
#include "api/tensor_input.h"
#include "graph/ops.h"

namespace reflexarc::nn {

VariablePtr variableFrom(Context& context, std::string name, const Dynamic& options) {
  options.allowOnly("shape dtype initializer trainable");
  const Dynamic initializer = options["initializer"];
  const Dynamic shape = options["shape"];
  const bool trainable = options["trainable"].boolOr(true);
  const TensorType type{options["dtype"].dtypeOr(Dtype::Float32), shape.isNull() ? Shape() : shape.asShape()};

  if (initializer.isNull()) {
    const Initializer standard = isFloat(type.dtype) ? Initializer::glorot(type.shape) : Initializer();
    return makeVariable(context, std::move(name), type, standard, trainable);
  }
  if (isNamedInitializer(initializer)) {
    VariablePtr variable = variableMakerFrom(initializer)(context, name, type, false);
    if (!trainable) variable->setTrainable(false);
    return variable;
  }
  if (initializer.is(Dynamic::Kind::Function)) {
    const auto seed = static_cast<uint32_t>(context.drawSeed());
    const auto run = [type, initializer, seed, name] {
      const Dynamic value = initializer.call({Dynamic::fromShape(type.shape), dtypeName(type.dtype), seed});
      try {
        return tensorFrom(value, type);
      } catch (const Error& error) {
        throw error.within(format("the initializer of \"{}\"", name));
      }
    };
    return lazyVariable(context, std::move(name), type, run, trainable);
  }
  if (!shape.isNull()) {
    fail(ErrorCode::Structure, "variable \"{}\": a constant initializer has its own shape, so give none",
         name);
  }
  const Tensor value =
      options["dtype"].isNull() ? tensorFrom(initializer) : tensorFrom(initializer, type.dtype);
  return std::make_shared<Variable>(context, value.clone(), std::move(name), trainable);
}

ObjectGraph objectGraphFrom(const Dynamic& walk) {
  Vector<ObjectGraph::Node> nodes;
  for (const Dynamic& item : walk.asList()) {
    ObjectGraph::Node& node = nodes.emplace_back();
    const Dynamic object = item.at(0);
    const Dynamic names = item.at(1);
    const Dynamic children = item.at(2);
    for (size_t i = 0; i < names.asList().size(); ++i) {
      node.children.push_back({names.at(i).asString(), static_cast<size_t>(children.at(i).asInteger())});
    }
    node.wrapped = static_cast<size_t>(item.at(3).integerOr(0));
    if (object.holds<Variable>()) node.variable = object.as<Variable>();
    if (object.holds<Module>()) completeNode(*object.as<Module>(), node);
  }
  return ObjectGraph(std::move(nodes));
}

Distribution distributionFrom(const std::string& name, const Dynamic& parameters) {
  // Plain numbers keep their precision beside a float64 parameter.
  std::optional<Dtype> dtype;
  for (const Dynamic::Entry& entry : parameters.asMap()) {
    const bool isSymbolic = entry.second.is(Dynamic::Kind::Object);
    if (isSymbolic && valueFrom(entry.second).dtype() == Dtype::Float64) dtype = Dtype::Float64;
  }
  const auto optional = [&](const char* key) {
    const Dynamic operand = parameters[key];
    return operand.isNull() ? Value()
                            : valueFrom(operand, operand.is(Dynamic::Kind::Object) ? std::nullopt : dtype);
  };
  const auto needed = [&](const char* key) {
    if (parameters[key].isNull()) fail(ErrorCode::Structure, "{} needs \"{}\"", name, key);
    return optional(key);
  };
  if (name == "Categorical") {
    parameters.allowOnly("logits probs dtype min");
    const bool hasProbs = !parameters["probs"].isNull();
    if (hasProbs && !parameters["logits"].isNull())
      fail(ErrorCode::Structure, "give logits or probs, not both");
    return categorical(hasProbs ? ops::log(needed("probs")) : needed("logits"),
                       parameters["dtype"].dtypeOr(Dtype::Int64), optional("min"));
  }
  if (name == "Beta") {
    parameters.allowOnly("concentration1 concentration0 min max");
    return beta(needed("concentration1"), needed("concentration0"), optional("min"), optional("max"));
  }
  parameters.allowOnly(name == "Normal" ? "loc scale" : "loc scale min max");
  if (name == "Normal") return normal(needed("loc"), needed("scale"));
  return squashedNormal(needed("loc"), needed("scale"), optional("min"), optional("max"));
}

}  // namespace reflexarc::nn
