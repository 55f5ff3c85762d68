#pragma once

#include <map>

#include "io/pickle.h"
#include "models/program/importer.h"

namespace reflexarc::torch {

/// The parts of a TorchScript archive.
struct ScriptFile {
  const Pickled* module = nullptr;
  /// Null if the archive has none.
  const Pickled* constants = nullptr;
  /// By the dotted name of each Python module.
  std::map<std::string, std::string> sources;
  /// For each call in the pickles that rebuilds a tensor: that tensor's number in `tensors`. Calls that
  /// give the same elements have the same.
  std::map<const Pickled*, size_t> tensorNumbers;
  Vector<Tensor> tensors;
};

models::Model translateScript(const ScriptFile& file, const models::ImportRequest& request);

}  // namespace reflexarc::torch
