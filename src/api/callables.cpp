#include "api/callables.h"

#include "api/operands.h"
#include "api/options.h"
#include "api/tensor_input.h"

namespace reflexarc {
namespace {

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

Tensor inputFrom(const Callable& callable, size_t leaf, const Dynamic& given) {
  const std::string& name = callable.inputNames()[leaf];
  if (given.isNull()) {
    if (callable.isOptional(leaf)) return {};
    fail(ErrorCode::Structure, "{} is missing: expected {}", name, callable.inputType(leaf).text());
  }
  try {
    const bool isPerMember = callable.mayHaveMembers(leaf) && callable.hasMembers(leaf, tensorFrom(given));
    return inputTensorFrom(given, callable.inputSpec(leaf, isPerMember),
                           callable.options().allowInputDowncast);
  } catch (const Error& error) {
    throw error.within(name);
  }
}

Dims rowNumbers(const Dynamic& rows, int64_t batch) {
  const bool isMask = rows.is(Dynamic::Kind::List) && rows.at(0).is(Dynamic::Kind::Bool);
  if (!isMask) return tensorFrom(rows, Dtype::Int64).integers();
  const Dims flags = tensorFrom(rows, TensorType{Dtype::Bool, {batch}}).integers();
  Dims numbers;
  for (const int64_t row : dimRange(0, static_cast<int64_t>(flags.size()))) {
    if (flags[row] != 0) numbers.push_back(row);
  }
  return numbers;
}

}  // namespace

CallableOptions callableOptionsFrom(const Dynamic& options, std::string_view otherKeys,
                                    OnUnusedInput byDefault) {
  options.allowOnly(
      format("updates givens noDefaultUpdates onUnusedInput allowInputDowncast rebuildStrict "
             "acceptInplace mode profile name {}",
             otherKeys));
  CallableOptions result;
  result.onUnusedInput =
      options["onUnusedInput"].isNull()
          ? byDefault
          : choiceOption(options, "onUnusedInput", "raise warn ignore",
                         {OnUnusedInput::Raise, OnUnusedInput::Warn, OnUnusedInput::Ignore});
  result.mode = choiceOption(options, "mode", "fast-run fast-compile debug nan-guard",
                             {Mode::FastRun, Mode::FastCompile, Mode::Debug, Mode::NanGuard});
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

CallableDefinition callableDefinitionFrom(const Dynamic& definition) {
  CallableDefinition result;
  if (!definition.is(Dynamic::Kind::Map)) {
    fail(ErrorCode::Structure, "makeCallable takes a network or { inputs, outputs }, got {}",
         definition.describe());
  }
  result.options = callableOptionsFrom(definition, "inputs outputs", OnUnusedInput::Raise);
  if (!definition["inputs"].isNull()) {
    result.inputs = splitNest(definition["inputs"], looksLikeTensor).transform([](const Dynamic& leaf) {
      return leaf.holds<Value>() ? valueFrom(leaf) : Value();
    });
  }
  result.positional = result.inputs.structure.kind() == Structure::Kind::List;
  if (!definition["outputs"].isNull()) result.outputs = valuesFrom(definition["outputs"]);
  return result;
}

Vector<Tensor> inputsFrom(const Callable& callable, const Dynamic::List& arguments) {
  const Structure& structure = callable.arguments();
  const size_t expected = callable.isPositional() ? structure.children().size() : 1;
  bool needsNone = !callable.isPositional() && arguments.empty();
  for (size_t leaf = 0; leaf < structure.leafCount(); ++leaf)
    needsNone = needsNone && callable.isOptional(leaf);
  try {
    if (arguments.size() != expected && !needsNone) {
      fail(ErrorCode::Structure, "expected {} argument{}, as in {}, got {}", expected,
           expected == 1 ? "" : "s", structure.text(), arguments.size());
    }
    Dynamic::List named = arguments;
    if (!named.empty()) named[0] = underKey(callable.bareKey(), named[0]);
    const Dynamic all = std::move(named);
    Vector<Tensor> inputs;
    for (const Dynamic& leaf : matchNest(structure, callable.isPositional() ? all : all.at(0), "")) {
      inputs.push_back(inputFrom(callable, inputs.size(), leaf));
    }
    return inputs;
  } catch (const Error& error) {
    throw error.within(callable.options().name);
  }
}

void resetFrom(Callable& callable, const Dynamic& rows) {
  if (rows.isNull()) {
    callable.reset();
  } else {
    callable.reset(rowNumbers(rows, callable.state().batchSize()));
  }
}

void reindexFrom(Callable& callable, const Dynamic& rows) {
  try {
    if (rows.is(Dynamic::Kind::List) && rows.at(0).is(Dynamic::Kind::Bool))
      fail(ErrorCode::Dtype, "expected row numbers, got booleans");
    const Tensor numbers = tensorFrom(rows, TensorType{Dtype::Int64, {kUnknown}});
    callable.reindex(numbers.integers());
  } catch (const Error& error) {
    throw error.within("reindex");
  }
}

void setStateFrom(Callable& callable, const Dynamic& values) {
  if (values.isNull()) {
    callable.reset();
    return;
  }
  const RecurrentState& state = callable.state();
  Vector<Tensor> tensors;
  for (const Dynamic& leaf : matchNest(state.structure(), values, "state")) {
    const size_t index = tensors.size();
    try {
      TensorType type = state.declaredType(index);
      if (state.isSizedByNext(index)) type.shape = tensorFrom(leaf).shape();
      tensors.push_back(tensorFrom(leaf, type, callable.options().allowInputDowncast).clone());
    } catch (const Error& error) {
      throw error.within(state.nameOf(index));
    }
  }
  callable.setState(std::move(tensors));
}

}  // namespace reflexarc
