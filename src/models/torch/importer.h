#pragma once

#include "models/program/importer.h"

namespace reflexarc::torch {

/// For the zip archives of `torch.jit.save` and of `torch.export.save`.
std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request);

}  // namespace reflexarc::torch
