#pragma once

#include "io/reader.h"
#include "models/onnx/proto.h"

namespace reflexarc::onnx {

/// Collects the data of one TensorProto, whose fields may come in any order. Raw bytes and packed floats
/// land in the storage that the tensor will keep.
class TensorData {
 public:
  /// Whether this field of TensorProto holds numbers.
  static bool isDataField(uint32_t number);

  /// Announces `size` more bytes of a data field.
  void expect(uint32_t field, size_t size);
  void append(Bytes bytes);
  /// Gives `proto` its tensor, and is then ready for the next one. Throws `format` unless the data fits.
  void finish(TensorProto& proto);

 private:
  Tensor decodeVarints(const TensorType& type) const;

  Storage storage_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  uint32_t field_ = 0;
};

/// The dense tensor of a SparseTensorProto.
Tensor densify(const Tensor& values, const Tensor& indices, const Shape& shape);

/// Streams the files of external data into the tensors that name them.
class ExternalData {
 public:
  ExternalData(const Vector<TensorProtoPtr>& tensors, const ReadLimits& limits);

  std::optional<std::string> nextFile();
  void feed(Bytes chunk);
  void finish();

 private:
  ReadLimits limits_;
  /// By file, then by offset.
  Vector<TensorProtoPtr> tensors_;
  /// The tensors of the current file that still lack bytes.
  size_t first_ = 0;
  size_t end_ = 0;
  int64_t position_ = 0;
};

}  // namespace reflexarc::onnx
