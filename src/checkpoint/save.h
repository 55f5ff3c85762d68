#pragma once

#include "checkpoint/formats/writers.h"
#include "checkpoint/object_graph.h"

// Each stores every variable once.
namespace reflexarc {

WrittenFiles saveSafetensors(const ObjectGraph& graph);
WrittenFiles saveTensorFlow(const ObjectGraph& graph);

}  // namespace reflexarc
