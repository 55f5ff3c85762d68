#pragma once

#include <memory>

#include "checkpoint/stored.h"
#include "io/reader.h"

namespace reflexarc {
class Context;
namespace nn {
class Network;
}
}  // namespace reflexarc

namespace reflexarc::onnx {

/// Whether a file that starts with `head` may be an ONNX model. Protobuf has no magic number, so ask this
/// after ruling out the formats that have one. Any length of head will do; 16 bytes tell all there is.
bool mayBeOnnx(Bytes head);

/// Reads a model and then its external data, streaming every tensor into its final storage.
/// Once the last file has finished, call one of the `take` functions, once.
class ModelReader : public Reader {
 public:
  /// The weights, under the names of the variables that `takeNetwork` would make.
  virtual StoredCheckpoint takeWeights() = 0;
  /// `state` is Null, or maps input names to the outputs that feed them at the next call.
  virtual std::shared_ptr<nn::Network> takeNetwork(Context& context, const Dynamic& state) = 0;
};

std::unique_ptr<ModelReader> makeModelReader(const ReadLimits& limits = {});

}  // namespace reflexarc::onnx
