#include "io/scanning.h"
#include "models/keras/graph.h"
#include "models/keras/operations/operands.h"

namespace reflexarc::keras {
namespace {

constexpr uint64_t kStepsPerLayer = 100;

bool matches(std::string_view pattern, std::string_view kind) {
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '*') return true;
    if (at == kind.size() ||
        (pattern[at] == '#' ? kind[at] < '1' || kind[at] > '3' : kind[at] != pattern[at]))
      return false;
  }
  return pattern.size() == kind.size();
}

const LayerRule* findRule(std::string_view kind, std::initializer_list<LayerRules> families) {
  for (const LayerRules family : families) {
    for (const LayerRule& rule : family) {
      for (std::string_view kinds = rule.kinds; !kinds.empty(); kinds = textAfter(kinds, " ")) {
        if (matches(textBefore(kinds, " "), kind)) return &rule;
      }
    }
  }
  return nullptr;
}

/// A class of the user's may have the name of one of Keras's.
bool isCustom(const Json& layer) {
  const std::string module = textOf(layer["module"]);
  const std::string_view package = textBefore(module, ".");
  return (!module.empty() && indexOfWord("keras tf_keras tensorflow", package) < 0) ||
         (layer.find("module") != nullptr && module.empty() && !layer["registered_name"].isNull());
}

Values translate(Call& call, bool isAnOperation) {
  const LayerRule* rule =
      isAnOperation ? findRule(call.kind, {arrayOperations(), arithmeticOperations()})
                    : findRule(call.kind, {coreLayers(), activationLayers(), windowLayers(),
                                           reshapingLayers(), normalizationLayers(), mergingLayers(),
                                           recurrentLayers(), attentionLayers(), preprocessingLayers()});
  if (rule == nullptr || isCustom(call.layer())) {
    fail(ErrorCode::Unsupported, "{} {}", isAnOperation ? "operation" : "layer", call.kind);
  }
  Values outputs = {rule->translate(call)};
  if (rule->keepsMask) outputs[0].mask = call.input().mask;
  outputs.insert(outputs.end(), call.laterOutputs().begin(), call.laterOutputs().end());
  for (const Value& output : outputs) {
    if (output.rank < 0) fail(ErrorCode::Format, "its input has too few axes");
    checkRank(Shape(static_cast<size_t>(output.rank)));
  }
  return outputs;
}

Values translate(Translation& translation, const Json& layer, const Place& place,
                 const Arguments& arguments) {
  if (std::optional<Call> operation = asOperation(translation, layer, place, arguments))
    return translate(*operation, true);
  Call call(translation, layer, place, arguments);
  return isModel(layer) ? applyInnerModel(call) : translate(call, false);
}

Values tensorsOf(const Arguments& arguments) {
  Argument all{.items = arguments.positional};
  all.items.insert(all.items.end(), arguments.named.begin(), arguments.named.end());
  return all.tensors();
}

}  // namespace

Values applyLayer(Translation& translation, const Json& layer, const Place& place,
                  const Arguments& arguments) {
  translation.spend(kStepsPerLayer);
  const Values inputs = tensorsOf(arguments);
  std::string_view guessedFrom;
  Refs refs;
  for (const Value& input : inputs) {
    if (!input.guessedFrom.empty()) guessedFrom = input.guessedFrom;
    refs.push_back(input.ref);
  }

  ModelBuilder& builder = translation.builder;
  const std::string outerLabel = builder.label(join(place.names, "/"));
  Values outputs;
  try {
    outputs = translate(translation, layer, place, arguments);
  } catch (const Error& error) {
    // Behind a layer without a translation, a fault may only follow from a wrong guess.
    if (error.code() == ErrorCode::Unsupported)
      guessedFrom = *translation.refusals.insert(error.message()).first;
    if (guessedFrom.empty() || error.code() == ErrorCode::Limit)
      throw error.within(format("layer \"{}\"", nameOf(layer)));
    outputs = {{builder.unsupported(std::string(guessedFrom), refs)[0], Dtype::Float32,
                inputs.empty() ? 2 : inputs[0].rank}};
  }
  builder.label(outerLabel);
  for (Value& output : outputs) {
    if (output.guessedFrom.empty()) output.guessedFrom = guessedFrom;
  }
  return outputs;
}

}  // namespace reflexarc::keras
