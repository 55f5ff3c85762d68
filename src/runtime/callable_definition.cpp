#include "runtime/callable_definition.h"

#include "api/operands.h"
#include "core/tensor_input.h"
#include "graph/scope.h"

namespace reflexarc {
namespace {

size_t choice(const Dynamic& options, const char* key, const std::vector<std::string>& names) {
  const std::string chosen = options[key].stringOr(names[0].c_str());
  for (size_t i = 0; i < names.size(); ++i) {
    if (chosen == names[i]) return i;
  }
  fail(ErrorCode::Structure, "{}: expected one of {}; got \"{}\"", key, join(names), chosen);
}

Dynamic::List pairsOf(const Dynamic& options, const char* key) {
  if (options[key].isNull()) return {};
  Dynamic::List pairs = options[key].asList();
  for (const Dynamic& pair : pairs) {
    if (!pair.is(Dynamic::Kind::List) || pair.asList().size() != 2) {
      fail(ErrorCode::Structure, "{}: expected an array of pairs, got {} in it", key, pair.describe());
    }
  }
  return pairs;
}

Value replacementFor(const Value& target, const Dynamic& operand, bool strict) {
  if (operand.is(Dynamic::Kind::Object)) return valueFrom(operand);
  if (strict) return constant(tensorFrom(operand, target.type()));
  const bool isTyped = operand.is(Dynamic::Kind::Tensor) || operand.is(Dynamic::Kind::Map);
  return valueFrom(operand,
                   isTyped || !isFloat(target.dtype()) ? std::nullopt : std::optional(target.dtype()));
}

}  // namespace

CallableOptions CallableOptions::from(const Dynamic& options, std::string_view otherKeys) {
  options.allowOnly(
      format("updates givens noDefaultUpdates onUnusedInput allowInputDowncast rebuildStrict "
             "acceptInplace mode profile name {}",
             otherKeys));
  CallableOptions result;
  result.onUnusedInput =
      static_cast<OnUnusedInput>(choice(options, "onUnusedInput", {"raise", "warn", "ignore"}));
  result.mode =
      static_cast<Mode>(choice(options, "mode", {"fast-run", "fast-compile", "debug", "nan-guard"}));
  result.allowInputDowncast = options["allowInputDowncast"].boolOr(false);
  result.rebuildStrict = options["rebuildStrict"].boolOr(true);
  result.acceptInplace = options["acceptInplace"].boolOr(true);
  result.profile = options["profile"].boolOr(false);
  result.name = options["name"].stringOr("");
  for (const Dynamic& pair : pairsOf(options, "updates")) {
    const VariablePtr variable = pair.at(0).as<Variable>();
    result.updates.emplace_back(variable, valueFor(*variable, pair.at(1)));
  }
  for (const Dynamic& pair : pairsOf(options, "givens")) {
    const Value target = targetFrom(pair.at(0));
    result.givens.emplace_back(target, replacementFor(target, pair.at(1), result.rebuildStrict));
  }
  const Dynamic without = options["noDefaultUpdates"];
  if (without.is(Dynamic::Kind::List)) {
    for (size_t i = 0; i < without.asList().size(); ++i)
      result.withoutDefaultUpdate.push_back(without.at(i).as<Variable>());
  } else {
    result.noDefaultUpdates = without.boolOr(false);
  }
  return result;
}

CallableDefinition CallableDefinition::from(const Dynamic& definition) {
  CallableDefinition result;
  if (!definition.is(Dynamic::Kind::Map)) {
    fail(ErrorCode::Structure, "makeCallable takes a network or { inputs, outputs }, got {}",
         definition.describe());
  }
  result.options = CallableOptions::from(definition, "inputs outputs");
  if (!definition["inputs"].isNull()) {
    Dynamic::List leaves;
    result.inputs.structure = Structure::of(definition["inputs"], looksLikeTensor, leaves);
    for (const Dynamic& leaf : leaves)
      result.inputs.leaves.push_back(leaf.holds<Value>() ? valueFrom(leaf) : Value());
  }
  result.positional = result.inputs.structure.kind() == Structure::Kind::List;
  if (!definition["outputs"].isNull()) result.outputs = valuesFrom(definition["outputs"]);
  return result;
}

CallableDefinition CallableDefinition::traced(const Context& context, const Nest<Spec>& arguments,
                                              const TracedFunction& function, bool mayCreateVariables) {
  const ScopeChange change(Stage::Recording);
  TraceEffects effects;
  scope().trace = &effects;
  scope().forbidsVariables = !mayCreateVariables;
  CallableDefinition result;
  result.inputs = arguments.transform([&](const Spec& spec) { return placeholder(spec, &context); });
  result.outputs = function(result.inputs);
  result.positional =
      arguments.childCount() != 1 || arguments.child(0).structure.kind() == Structure::Kind::List;
  if (!result.positional) result.inputs = result.inputs.child(0);
  result.effects = effects.writes;
  return result;
}

}  // namespace reflexarc
