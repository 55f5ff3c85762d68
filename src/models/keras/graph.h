#pragma once

#include "models/keras/call.h"

// Walks the layers of a Sequential or functional model.
namespace reflexarc::keras {

/// One output of one call of a layer.
struct NamedValue {
  std::string layer;
  Value value;
  /// Its shape, where the config gives one.
  Json shape;
};

struct Walk {
  Vector<NamedValue> outputs;
  /// What each layer gave, inputs aside.
  Vector<NamedValue> values;
};

/// The configs of the layers that take the model's inputs, in their order. A Sequential's need be no
/// `InputLayer`.
Json::List inputLayersOf(const Json& model);

Walk walkModel(Translation& translation, const Json& model, const Place& place, const Values& inputs);
Values applyInnerModel(Call& call);

/// Fills `sharedPaths`: a layer that is in several models has its weights only where Keras meets it first.
void findSharedLayers(Translation& translation, const Json& model, const Place& place = {});

}  // namespace reflexarc::keras
