#pragma once

#include "checkpoint/formats/collector.h"
#include "core/json_value.h"

namespace reflexarc::tfjs {

/// Reads the shards that the `weightsManifest` of a TF.js `model.json` lists, for layers and graph models.
/// Ask `nextFile` first. Each weight goes to the collector under its name, in the manifest's order: quantised
/// ones as their real values, and a complex one as float32 with a last axis of 2.
std::unique_ptr<Reader> makeWeightsReader(Collector& collector, const Json& manifest);

}  // namespace reflexarc::tfjs
