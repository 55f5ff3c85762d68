#pragma once

#include "checkpoint/stored.h"

namespace reflexarc {

struct WrittenFile {
  std::string name;
  /// Of uint8.
  Tensor bytes;
};

using WrittenFiles = Vector<WrittenFile>;

/// `<stem>.safetensors`, with the metadata, which must be strings. Throws `unsupported` for string tensors.
WrittenFiles writeSafetensors(const StoredCheckpoint& checkpoint, const std::string& stem = "model");

/// `<stem>.index` and `<stem>.data-00000-of-00001`. The object graph, if any, is encoded and added here.
WrittenFiles writeTensorFlow(const StoredCheckpoint& checkpoint, const std::string& stem = "model");

}  // namespace reflexarc
