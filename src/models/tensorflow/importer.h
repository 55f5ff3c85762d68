#pragma once

#include "models/program/importer.h"

namespace reflexarc::tensorflow {

/// For a `saved_model.pb`, a frozen GraphDef, or the `model.json` of a TF.js graph model.
std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request);

}  // namespace reflexarc::tensorflow
