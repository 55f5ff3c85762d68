#pragma once

#include "checkpoint/stored.h"

// Each gives a map from file name to a uint8 tensor of that file's bytes.
namespace reflexarc {

/// `<stem>.safetensors`, with the metadata, which must be strings. Throws `unsupported` for string tensors.
Dynamic writeSafetensors(const StoredCheckpoint& checkpoint, const std::string& stem = "model");

/// `<stem>.index` and `<stem>.data-00000-of-00001`. The object graph, if any, is encoded and added here.
Dynamic writeTensorFlow(const StoredCheckpoint& checkpoint, const std::string& stem = "model");

}  // namespace reflexarc
