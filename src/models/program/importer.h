#pragma once

#include "checkpoint/formats/collector.h"
#include "models/program/model.h"

namespace reflexarc::models {

/// What was asked of a file. The options are those of `load`.
struct ImportRequest {
  /// Of the first file, within its folder; may be empty. The content, not this, tells the format.
  std::string fileName;
  /// For `readCheckpoint` and `restore`.
  bool isForWeights = false;
  /// Empty for the default; see `chooseSignature`.
  std::string signature;
  /// These three are applied to the finished model, by its inputs, outputs and cut points. An importer may
  /// also follow them itself, and then names its inputs and outputs so.
  Names inputs;
  Names outputs;
  /// Each by its path.
  Vector<ValueInfo> inputSpec;
  /// Whether images come as [B, C, H, W], for a format that leaves that open.
  bool channelsFirst = false;
  /// The content and the name of the file that the option `normalize` gives. They come after the model's
  /// files.
  std::optional<std::string> normalizer;
  std::string normalizerName;

  /// What `inputSpec` says about the input with this dotted path; null if nothing.
  const ValueInfo* specOf(std::string_view path) const;
};

/// Translates one kind of file. It is fed the first file from its first byte, and then each companion that
/// `nextFile` names; gzip, hashes, progress and stand-in pages are dealt with before it. It keeps to the
/// collector's limits, and may use the collector for its tensors: `work` there has finished before a `take`.
/// Faults of the file are `format` or `truncated`, without the file's name.
class Importer : public Reader {
 public:
  /// Asked after each chunk and each file until it gives false: does a few milliseconds of what was put off.
  virtual bool work() { return false; }

  // One of these is called, once, after the last file.

  /// For a file of weights alone, throws with `failWeightsOnly`.
  virtual Model takeModel() = 0;
  /// Their paths should be the keys of the model's variables, so that a model restores from its own kind of
  /// file. By default these are the weights of `takeModel`, whatever is unsupported in it.
  virtual StoredCheckpoint takeWeights();
};

/// Each format's folder defines one, named `makeImporter` in its own namespace and declared in its
/// `importer.h`. Both arguments outlive the importer.
using ImporterFactory = std::unique_ptr<Importer>(Collector& collector, const ImportRequest& request);

StoredCheckpoint weightsOf(const Model& model);

/// The place among `available` of the signature or method to take. Throws `structure`, listing them.
size_t chooseSignature(const ImportRequest& request, const Names& available);

[[noreturn]] void failWeightsOnly();

}  // namespace reflexarc::models
