#include "models/keras/graph.h"

#include <algorithm>
#include <set>

#include "models/keras/nodes.h"

namespace reflexarc::keras {
namespace {

bool isSequential(const Json& model) { return textOf(model["class_name"]) == "Sequential"; }
bool isInput(const Json& layer) { return textOf(layer["class_name"]) == "InputLayer"; }

/// Of each layer. Its step is its class and, from the second of that class on, a count.
Vector<Place> placesOf(const Translation& translation, const Json::List& layers, const Place& model) {
  models::NameMap counts;
  Vector<Place> places;
  for (const Json& layer : layers) {
    // The config has the name that Keras exports, which for one class is not its own.
    const std::string kind = textOf(layer["class_name"]);
    const std::string step = (isOperation(layer) ? "operations." : "layers.") +
                             snakeCase(kind == "GroupQueryAttention" ? "GroupedQueryAttention" : kind);
    const size_t count = counts[step]++;
    places.push_back(model.inner(count == 0 ? step : format("{}_{}", step, count), nameOf(layer)));
    const auto shared = translation.sharedPaths.find(layer["shared_object_id"].integerOr(-1));
    if (shared != translation.sharedPaths.end()) places.back().path = shared->second;
  }
  return places;
}

Walk walkSequential(Translation& translation, const Json& model, const Place& place, Values values) {
  const Json::List layers = layersOf(model);
  const Vector<Place> places = placesOf(translation, layers, place);
  Walk walk;
  for (size_t at = 0; at < layers.size(); ++at) {
    if (isInput(layers[at])) continue;
    values = applyLayer(translation, layers[at], places[at], {{Argument::of(values)}});
    for (const Value& value : values) walk.values.push_back({nameOf(layers[at]), value});
  }
  for (const Value& value : values) walk.outputs.push_back({nameOf(layers.back()), value});
  return walk;
}

/// Orders calls and not layers, since a shared layer's call can depend on its own earlier one.
class FunctionalWalk {
 public:
  FunctionalWalk(Translation& translation, const Json& model, const Place& place)
      : translation_(translation), config_(model["config"]) {
    const Json::List configs = layersOf(model);
    Vector<Place> places = placesOf(translation, configs, place);
    for (size_t at = 0; at < configs.size(); ++at) {
      byName_.emplace(nameOf(configs[at]), at);
      Layer& layer = layers_.emplace_back(Layer{configs[at], std::move(places[at])});
      const Json nodes = configs[at]["inbound_nodes"];
      if (nodes.isNull() || isInput(configs[at])) continue;
      for (const Json& node : nodes.asList()) layer.calls.push_back({Node(node)});
    }
  }

  Walk run(const Values& inputs) {
    const Vector<Reference> entries = referencesIn(config_["input_layers"]);
    if (entries.size() != inputs.size())
      fail(ErrorCode::Format, "it has {} inputs, and is given {}", entries.size(), inputs.size());
    for (size_t at = 0; at < inputs.size(); ++at) layerOf(entries[at]).input = inputs[at];
    const Vector<Reference> exits = outputReferences();
    numberCalls(exits);
    while (applyReadyCalls()) {
    }
    Walk walk;
    for (const Reference& exit : exits) {
      if (!isReady(exit))
        fail(ErrorCode::Format, "its output \"{}\" does not follow from its inputs", exit.layer);
      walk.outputs.push_back({exit.layer, valueOf(exit)});
    }
    for (const Layer& layer : layers_) {
      for (const LayerCall& call : layer.calls)
        walk.values.insert(walk.values.end(), call.outputs.begin(), call.outputs.end());
    }
    return walk;
  }

 private:
  struct LayerCall {
    Node node;
    Vector<Reference> needs;
    Vector<NamedValue> outputs;
  };

  struct Layer {
    Json config;
    Place place;
    Vector<LayerCall> calls;
    /// The numbers by which its calls are referred to.
    std::set<int64_t> numbers;
    std::optional<Value> input;
  };

  Layer& layerOf(const Reference& reference) {
    const auto found = byName_.find(reference.layer);
    if (found == byName_.end()) fail(ErrorCode::Format, "it has no layer \"{}\"", reference.layer);
    return layers_[found->second];
  }

  /// Keras 3 counts an inner functional model's calls from 1 here, and from 0 everywhere else.
  Vector<Reference> outputReferences() {
    Vector<Reference> exits = referencesIn(config_["output_layers"]);
    if (exits.empty()) fail(ErrorCode::Format, "it has no outputs");
    for (Reference& exit : exits) {
      const Json& layer = layerOf(exit).config;
      if (translation_.dialect == Dialect::Keras3 && isModel(layer) && !isSequential(layer) && exit.call > 0)
        --exit.call;
    }
    return exits;
  }

  void numberCalls(const Vector<Reference>& exits) {
    for (const Reference& exit : exits) layerOf(exit).numbers.insert(exit.call);
    for (Layer& layer : layers_) {
      for (LayerCall& call : layer.calls) {
        call.needs = call.node.references();
        for (const Reference& need : call.needs) layerOf(need).numbers.insert(need.call);
      }
    }
  }

  /// Versions differ in whether the numbers count calls outside this model, but all keep their order.
  LayerCall& callOf(const Reference& reference) {
    Layer& layer = layerOf(reference);
    translation_.spend(layer.calls.size());
    int64_t index = reference.call;
    if (layer.numbers.size() == layer.calls.size())
      index = std::distance(layer.numbers.begin(), layer.numbers.find(index));
    if (index < 0 || index >= std::ssize(layer.calls))
      fail(ErrorCode::Format, "the layer \"{}\" has no call {}", reference.layer, reference.call);
    return layer.calls[static_cast<size_t>(index)];
  }

  bool isReady(const Reference& reference) {
    return layerOf(reference).input || !callOf(reference).outputs.empty();
  }

  Value valueOf(const Reference& reference) {
    if (layerOf(reference).input) return *layerOf(reference).input;
    Vector<NamedValue>& outputs = callOf(reference).outputs;
    const bool exists = reference.output >= 0 && reference.output < std::ssize(outputs);
    NamedValue& output = outputs[exists ? static_cast<size_t>(reference.output) : 0];
    const bool isGuessed = !output.value.guessedFrom.empty();
    if (!exists && !isGuessed)
      fail(ErrorCode::Format, "the layer \"{}\" has no output {}", reference.layer, reference.output);
    if (const Json shape = reference.declared["shape"];
        shape.is(Json::Kind::List) && shape.asList().size() <= kMaxRank) {
      output.shape = shape;
      if (isGuessed) output.value.rank = std::ssize(shape.asList());
    }
    return output.value;
  }

  /// Says whether there were any.
  bool applyReadyCalls() {
    bool hasApplied = false;
    for (Layer& layer : layers_) {
      for (LayerCall& call : layer.calls) {
        translation_.spend(1);
        if (!call.outputs.empty() || !std::all_of(call.needs.begin(), call.needs.end(),
                                                  [&](const Reference& need) { return isReady(need); }))
          continue;
        const Arguments arguments = call.node.arguments([&](const Reference& need) {
          Value value = valueOf(need);
          if (translation_.unmasked.contains(value.ref.id)) value.mask.reset();
          return value;
        });
        for (Value& value : applyLayer(translation_, layer.config, layer.place, arguments)) {
          call.outputs.push_back({nameOf(layer.config), value});
        }
        hasApplied = true;
      }
    }
    return hasApplied;
  }

  Translation& translation_;
  Json config_;
  Vector<Layer> layers_;
  models::NameMap byName_;
};

}  // namespace

Json::List inputLayersOf(const Json& model) {
  const Json::List layers = layersOf(model);
  if (isSequential(model)) return isModel(layers[0]) ? inputLayersOf(layers[0]) : Json::List{layers[0]};
  std::map<std::string, Json> byName;
  for (const Json& layer : layers) byName.emplace(nameOf(layer), layer);
  Json::List inputs;
  for (const Reference& entry : referencesIn(model["config"]["input_layers"]))
    inputs.push_back(byName[entry.layer]);
  return inputs;
}

Walk walkModel(Translation& translation, const Json& model, const Place& place, const Values& inputs) {
  translation.spend(layersOf(model).size());
  return isSequential(model) ? walkSequential(translation, model, place, inputs)
                             : FunctionalWalk(translation, model, place).run(inputs);
}

Values applyInnerModel(Call& call) {
  Values inputs = call.inputs();
  if (const std::optional<Value> mask = call.maskOf(inputs[0])) inputs[0] = inputs[0].maskedBy(*mask);
  Values outputs;
  for (NamedValue& output : walkModel(call.translation(), call.layer(), call.place(), inputs).outputs) {
    outputs.push_back(output.value);
  }
  return outputs;
}

void findSharedLayers(Translation& translation, const Json& model, const Place& place) {
  const Json::List layers = layersOf(model);
  const Vector<Place> places = placesOf(translation, layers, place);
  for (size_t at = 0; at < layers.size(); ++at) {
    if (const Json id = layers[at]["shared_object_id"]; !id.isNull())
      translation.sharedPaths.emplace(id.asInteger(), places[at].path);
    findSharedLayers(translation, layers[at], places[at]);
  }
}

}  // namespace reflexarc::keras
