// What a Callable tells its host about itself.
#include <algorithm>

#include "runtime/callable.h"

namespace reflexarc {
namespace {

/// The dtypes of typed data that a host may copy into an input with its own conversion.
Dynamic acceptedDtypes(Dtype dtype, bool allowDowncast) {
  Dynamic::List names;
  for (uint8_t code = 0; code < static_cast<uint8_t>(Dtype::Float16); ++code) {
    const auto from = static_cast<Dtype>(code);
    const bool rounds = allowDowncast && isFloat(dtype) && (isFloat(from) || itemSize(from) < 8);
    if (rounds || widens(from, dtype)) names.emplace_back(dtypeName(from));
  }
  return names;
}

}  // namespace

Dynamic Callable::describe() const {
  Dynamic::List inputs;
  Dynamic::List accepts;
  for (size_t i = 0; i < inputNames_.size(); ++i) {
    inputs.push_back(toDynamic(Spec(argumentType(i, false))));
    accepts.push_back(acceptedDtypes(graph_.body.parameters[i].dtype(), options_.allowInputDowncast));
  }
  Dynamic::List outputs;
  size_t next = 0;
  for (const bool isNull : isNullResult_) {
    outputs.push_back(isNull ? Dynamic() : toDynamic(Spec(graph_.body.outputs[next++].type())));
  }
  const auto numbered = [](const Structure& structure) {
    return structure.pack(
        Dynamic::fromDims(dimRange(0, static_cast<int64_t>(structure.leafCount()))).asList(), false);
  };
  return Dynamic::map({{"name", options_.name},
                       {"inputSpec", arguments_.pack(inputs, false)},
                       {"outputSpec", results_.pack(outputs, false)},
                       {"inputLeaves", numbered(arguments_)},
                       {"outputLeaves", numbered(results_)},
                       {"positional", positional_},
                       {"accepts", accepts},
                       {"warnings", Dynamic::fromStrings(graph_.warnings)}});
}

Dynamic Callable::describeSignature(size_t signature) const {
  const Signature& chosen = signatures_[signature];
  Dynamic::List inputs;
  for (size_t i = 0; i < chosen.shapes.size(); ++i) {
    const TensorType declared = argumentType(i, chosen.hasMembers[i]);
    const bool isShared = i < members_.leafCount && !chosen.hasMembers[i];
    const Shape shape = isShared ? eraseDim(chosen.shapes[i], members_.axis) : chosen.shapes[i];
    const auto openAxes = std::count(declared.shape.begin(), declared.shape.end(), kUnknown);
    const bool fillsFlat = openAxes == 0 || (openAxes == 1 && elementCount(shape) > 0);
    inputs.push_back(!chosen.isGiven[i] ? Dynamic()
                                        : Dynamic::map({{"dtype", dtypeName(declared.dtype)},
                                                        {"shape", Dynamic::fromDims(shape)},
                                                        {"offset", chosen.offsets[i]},
                                                        {"takesFlat", fillsFlat && !chosen.hasMembers[i]}}));
  }
  return Dynamic::map(
      {{"signature", signature}, {"base", reinterpret_cast<uintptr_t>(inputs_.data())}, {"inputs", inputs}});
}

Dynamic Callable::describeResults() const {
  Dynamic::List results;
  size_t next = 0;
  for (const bool isNull : isNullResult_) {
    results.emplace_back();
    if (isNull) continue;
    results.back() = toDynamic(Spec(lastPlan_->outputType(next)));
    results.back().set("address", reinterpret_cast<uintptr_t>(lastPlan_->output(next++)));
  }
  return results;
}

Dynamic Callable::profile() const {
  if (!options_.profile) return {};
  Dynamic::List steps;
  for (const Signature& signature : signatures_) {
    for (const BoundPlan& bound : signature.plans) {
      for (const StepTime& step : bound.plan->times()) {
        steps.push_back(Dynamic::map({{"name", step.name},
                                      {"shape", Dynamic::fromDims(step.type.shape)},
                                      {"calls", step.calls},
                                      {"ms", step.milliseconds}}));
      }
    }
  }
  return Dynamic::map({{"name", options_.name},
                       {"calls", calls_},
                       {"compilations", compilations_},
                       {"compileMs", compileMilliseconds_},
                       {"runMs", std::max(totalMilliseconds_ - compileMilliseconds_, 0.0)},
                       {"steps", steps}});
}

}  // namespace reflexarc
