#pragma once

#include <map>

#include "models/program/importer.h"

namespace reflexarc::torch {

/// The parts of a `.pt2` archive.
struct ExportedFile {
  Json program;
  /// The parameters, buffers and constants, by their names in the program's signature.
  std::map<std::string, Tensor> tensors;
};

/// The dtype of a tensor's description in such an archive. Throws `unsupported` if there is none.
Dtype exportedDtype(const Json& description);
models::Model translateExported(const ExportedFile& file);

}  // namespace reflexarc::torch
