#pragma once

#include "models/program/importer.h"

namespace reflexarc::tflite {

/// For a `.tflite` file.
std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request);

}  // namespace reflexarc::tflite
