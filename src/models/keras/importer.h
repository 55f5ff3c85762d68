#pragma once

#include "models/program/importer.h"

namespace reflexarc::keras {

/// Reads `.keras`, `.h5` and TF.js layers models, and weights in HDF5 or Flax's MessagePack.
std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request);

}  // namespace reflexarc::keras
