#include "api/callable_reports.h"

#include <algorithm>

#include "api/nests.h"

namespace reflexarc {
namespace {

/// Whether flat data with the elements of `shape` is read as that shape, given that it has one row.
bool fillsFlat(const Spec& spec, const Shape& shape) {
  if (!spec.hasRank)
    return shape.size() == spec.shape.size() && elementCount(shape, 0, shape.size() - 1) == 1;
  const auto openAxes = std::count(spec.shape.begin(), spec.shape.end(), kUnknown);
  return openAxes == 0 || (openAxes == 1 && elementCount(shape) > 0);
}

Dynamic describeInput(const Callable& callable, size_t signature, size_t leaf) {
  const InputPlace place = callable.inputPlace(signature, leaf);
  if (!place.isGiven) return {};
  Dynamic input = toDynamic(Spec(place.type));
  input.set("offset", place.offset);
  const Spec spec = callable.inputSpec(leaf);
  Shape oneRow = place.type.shape;
  if (place.rowAxis >= 0) oneRow[place.rowAxis] = 1;
  const bool isOneRow = !spec.hasRank && place.rowAxis >= 0 && oneRow.size() > 1;
  input.set("rowAxis", place.rowAxis);
  input.set("flatIs", place.hasMembers || !fillsFlat(spec, oneRow) ? "refused"
                      : isOneRow                                   ? "one row"
                                                                   : "whole");
  return input;
}

}  // namespace

Dynamic acceptedDtypes(const Spec& spec, bool allowDowncast) {
  const Dtype dtype = spec.dtype;
  const bool wordsAreBits = spec.storedDtype && isFloat(*spec.storedDtype);
  Dynamic::List names;
  for (uint8_t code = 0; code < static_cast<uint8_t>(Dtype::Float16); ++code) {
    const auto from = static_cast<Dtype>(code);
    if (wordsAreBits && from == Dtype::Uint16) continue;
    const bool rounds = allowDowncast && isFloat(dtype) && (isFloat(from) || itemSize(from) < 8);
    if (rounds || widens(from, dtype)) names.emplace_back(dtypeName(from));
  }
  return names;
}

Dynamic numbered(const Structure& structure) {
  const Dynamic numbers = Dynamic::fromDims(dimRange(0, static_cast<int64_t>(structure.leafCount())));
  return packNest(structure, numbers.asList(), false);
}

Dynamic describeCallable(const Callable& callable) {
  Vector<Spec> inputs;
  bool ranksAreKnown = true;
  Dynamic::List accepts;
  for (size_t leaf = 0; leaf < callable.arguments().leafCount(); ++leaf) {
    inputs.push_back(callable.inputSpec(leaf));
    ranksAreKnown = ranksAreKnown && inputs[leaf].hasRank;
    accepts.push_back(acceptedDtypes(inputs[leaf], callable.options().allowInputDowncast));
  }
  Dynamic::List outputs(callable.results().leafCount());
  for (size_t leaf = 0, next = 0; leaf < outputs.size(); ++leaf) {
    if (callable.isNullResult(leaf)) continue;
    Spec spec(callable.resultType(next++));
    spec.hasRank = ranksAreKnown;
    outputs[leaf] = toDynamic(spec);
  }
  Dynamic description;
  description.set("name", callable.options().name);
  description.set("inputSpec", toDynamic(Nest<Spec>(callable.arguments(), std::move(inputs))));
  description.set("outputSpec", packNest(callable.results(), outputs, false));
  description.set("inputLeaves", numbered(callable.arguments()));
  description.set("outputLeaves", numbered(callable.results()));
  description.set("positional", callable.isPositional());
  description.set("bareKey", callable.bareKey());
  description.set("accepts", accepts);
  Dynamic::List isNullResult;
  for (const Dynamic& output : outputs) isNullResult.emplace_back(output.isNull());
  description.set("isNullResult", isNullResult);
  description.set("warnings", Dynamic::fromStrings(callable.warnings()));
  return description;
}

Dynamic describeSignature(const Callable& callable, size_t signature) {
  Dynamic::List inputs;
  for (size_t leaf = 0; leaf < callable.arguments().leafCount(); ++leaf) {
    inputs.push_back(describeInput(callable, signature, leaf));
  }
  return Dynamic::map({{"signature", signature},
                       {"base", reinterpret_cast<uintptr_t>(callable.inputBase())},
                       {"rows", callable.rowsOf(signature)},
                       {"capacity", callable.rowCapacity(signature)},
                       {"inputs", inputs}});
}

Dynamic describeState(const Callable& callable) {
  const RecurrentState& state = callable.state();
  if (state.tensors().size() != state.count()) return {};
  return packNest(state.structure(), Dynamic::List(state.tensors().begin(), state.tensors().end()), false);
}

Dynamic describeProfile(const Callable& callable) {
  if (!callable.options().profile) return {};
  Dynamic::List steps;
  for (const StepTime* step : callable.stepTimes()) {
    steps.push_back(Dynamic::map({{"name", step->name},
                                  {"shape", Dynamic::fromDims(step->type.shape)},
                                  {"calls", step->calls},
                                  {"ms", step->milliseconds}}));
  }
  const CallableProfile& profile = callable.profile();
  return Dynamic::map({{"name", callable.options().name},
                       {"calls", profile.calls},
                       {"compilations", profile.compilations},
                       {"compileMs", profile.compileMilliseconds},
                       {"runMs", std::max(profile.totalMilliseconds - profile.compileMilliseconds, 0.0)},
                       {"steps", steps}});
}

}  // namespace reflexarc
