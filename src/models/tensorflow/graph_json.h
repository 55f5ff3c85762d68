#pragma once

#include "core/json_value.h"
#include "models/tensorflow/graph_def.h"

namespace reflexarc::tensorflow {

/// The `modelTopology` of a TF.js graph model, without its weights. Its dtypes become those that TF.js
/// computes in: float32, int32 and bool.
GraphDef graphFromJson(const Json& topology);
/// None for an unknown rank.
std::optional<Shape> shapeFromJson(const Json& value);

}  // namespace reflexarc::tensorflow
