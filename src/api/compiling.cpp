#include "api/compiling.h"

#include "api/callable_reports.h"
#include "api/callables.h"
#include "runtime/export.h"

namespace reflexarc {
namespace {

Dynamic describeDeclared(const std::string& name, const Spec& spec, bool allowDowncast) {
  Dynamic declared;
  declared.set("name", name);
  declared.set("dtype", dtypeName(spec.dtype));
  // Without a rank, flat data is one row.
  const bool isRow = !spec.hasRank && !spec.shape.empty();
  declared.set("shape", Dynamic::fromShape(isRow ? joinDims(Shape(spec.shape.size() - 1, 1), {kUnknown})
                                                 : spec.shape));
  declared.set("accepts", acceptedDtypes(spec, allowDowncast));
  return declared;
}

Dynamic describeForLoader(const Callable& callable, bool isTraced) {
  const bool allowDowncast = callable.options().allowInputDowncast;
  Dynamic::List inputs;
  for (const std::string& name : callable.inputNames()) {
    const size_t leaf = inputs.size();
    Spec spec = callable.inputSpec(leaf);
    if (isTraced) spec.shape = {kUnknown};
    Dynamic& input = inputs.emplace_back(describeDeclared(name, spec, allowDowncast));
    input.set("optional", callable.isOptional(leaf));
    input.set("words",
              spec.storedDtype && isFloat(*spec.storedDtype) ? dtypeName(*spec.storedDtype) : Dynamic());
  }
  const RecurrentState& state = callable.state();
  Dynamic::List states;
  for (size_t i = 0; i < state.count(); ++i) {
    states.push_back(describeDeclared(state.nameOf(i), state.declaredType(i), allowDowncast));
    states[i].set("batchAxis", state.declared(i).batchAxis);
  }
  Dynamic::List outputs(callable.results().leafCount());
  for (size_t leaf = 0, next = 0; leaf < outputs.size(); ++leaf) {
    if (!callable.isNullResult(leaf)) outputs[leaf] = dtypeName(callable.resultType(next++).dtype);
  }
  const Dynamic plain = describeCallable(callable);
  Dynamic description;
  for (const char* key : {"name", "inputSpec", "outputSpec", "positional", "bareKey"})
    description.set(key, plain[key]);
  description.set("arguments", plain["inputLeaves"]);
  description.set("results", plain["outputLeaves"]);
  description.set("state", numbered(state.structure()));
  description.set("allowInputDowncast", allowDowncast);
  description.set("inputs", inputs);
  description.set("states", states);
  description.set("outputs", outputs);
  return description;
}

/// Equal for traces that one file can hold.
std::string kindOf(const Callable& callable) {
  std::string kind = callable.arguments().text() + callable.results().text();
  for (size_t leaf = 0; leaf < callable.inputNames().size(); ++leaf)
    kind += dtypeName(callable.inputType(leaf).dtype);
  for (size_t leaf = 0, next = 0; leaf < callable.results().leafCount(); ++leaf) {
    kind += callable.isNullResult(leaf) ? "null" : dtypeName(callable.resultType(next++).dtype);
  }
  return kind;
}

}  // namespace

Dynamic exportCallable(const Context& context, const Dynamic& callables, const Dynamic& options,
                       const Dynamic& calls) {
  options.allowOnly("examples weights");
  const Dynamic examples = options["examples"].isNull() ? Dynamic::list() : options["examples"];
  const size_t count = examples.asList().size();
  const bool isTraced = callables.is(Dynamic::Kind::List);
  if (isTraced && count == 0)
    fail(ErrorCode::Shape, "a trace without inputSpec has no shapes: give examples");
  Callable& first = *(isTraced ? callables.at(0) : callables).as<Callable>();
  if (first.options().mode == Mode::NanGuard)
    fail(ErrorCode::Unsupported, "the checks of 'nan-guard' cannot be compiled");

  PlansAhead ahead;
  for (size_t i = 0; i < count; ++i) {
    try {
      Callable& callable = isTraced ? *callables.at(i).as<Callable>() : first;
      if (kindOf(callable) != kindOf(first))
        fail(ErrorCode::Unsupported, "its nests or dtypes differ from the first's");
      const Dynamic example = (calls.isNull() ? examples : calls).at(i);
      const bool isList = callable.isPositional() || !calls.isNull();
      ahead.addExample(callable, inputsFrom(callable, isList ? example.asList() : Dynamic::List(1, example)));
    } catch (const Error& error) {
      throw error.within(format("example {}", i));
    }
  }
  if (!isTraced) ahead.addDeclared(first);
  return Dynamic::list({describeForLoader(first, isTraced), exportPlans(context, ahead.plans())});
}

}  // namespace reflexarc
