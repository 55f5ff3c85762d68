#pragma once

#include "models/program/importer.h"

namespace reflexarc::sb3 {

/// Reads the zip that an agent's `save` writes.
std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request);

/// The policy of an agent, from the `data` and the `policy.pth` of its zip.
models::Model importAgent(std::string_view json, StoredCheckpoint weights,
                          const models::ImportRequest& request);

}  // namespace reflexarc::sb3
