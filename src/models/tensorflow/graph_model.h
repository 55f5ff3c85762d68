#pragma once

#include "models/program/importer.h"
#include "models/tensorflow/saved_model.h"

namespace reflexarc::tensorflow {

/// A graph whose constants are its weights. If `signature` has no outputs, they are the nodes that nothing
/// reads.
models::Model translateGraph(const GraphDef& graph, const Signature& signature,
                             const models::ImportRequest& request, const ReadLimits& limits);

/// `checkpoint` is null for one without variables.
models::Model translateSavedModel(const SavedModel& saved, const StoredCheckpoint* checkpoint,
                                  const models::ImportRequest& request, const ReadLimits& limits);

}  // namespace reflexarc::tensorflow
