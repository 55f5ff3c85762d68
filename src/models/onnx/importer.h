#pragma once

#include "models/program/importer.h"

namespace reflexarc::onnx {

/// Whether a file that starts with `head` may be an ONNX model. Protobuf has no magic number, so ask this
/// after ruling out the formats that have one. Any length of head will do; 16 bytes tell all there is.
bool mayBeOnnx(Bytes head);

/// Reads a model and then its external data, streaming every tensor into its final storage.
std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request);

}  // namespace reflexarc::onnx
