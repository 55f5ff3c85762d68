#pragma once

#include <string>

#include "core/tensor.h"

namespace reflexarc {

enum class FileFormat : uint8_t {
  Unknown,
  Safetensors,
  ShardIndex,
  TensorFlowIndex,
  TensorFlowState,
  Zip,
  Pickle,
  Npy,
  Gzip,
};

/// How much of a file's start the functions below want, if it has that much.
inline constexpr size_t kSniffBytes = 512;

/// ONNX has no signature, and so is Unknown here.
FileFormat sniffFormat(Bytes head);

/// Throws `format` for what a server or a clone gives in place of a file: a page or a Git LFS pointer.
void refuseStandIn(Bytes head);

/// Throws the best account of a file of unknown format.
[[noreturn]] void failUnknownFormat(Bytes head, std::string_view name);

}  // namespace reflexarc
