#pragma once

#include "models/tensorflow/translation.h"
#include "models/tflite/schema.h"

namespace reflexarc::tflite {

using tensorflow::Item;
using tensorflow::Items;
using tensorflow::Term;
using tensorflow::Terms;
using tensorflow::Translation;

/// What a file stores for its tensors, made part of the model when it is first needed. Scales and zero points
/// are variables too, so that a quantised model restores from another.
class StoredValues {
 public:
  StoredValues(Translation& translation, int64_t maxBytes)
      : translation_(translation), bytesLeft_(maxBytes) {}

  /// A constant as stored, or with its real values if it is quantised and `asReal`.
  Item constant(const TensorInfo& info, bool asReal);
  /// A scalar, or a vector for a tensor that has one for each channel.
  Term scale(const TensorInfo& info);
  Term zeroPoint(const TensorInfo& info);
  /// The variable of a tensor in which an operator keeps its state. It starts at a real zero.
  tensorflow::Variable& state(const TensorInfo& info);

  Term quantize(const TensorInfo& info, const Term& real);
  Term dequantize(const TensorInfo& info, const Term& integers);

 private:
  enum class Part : uint8_t { Stored, Real, Scale, ZeroPoint };

  const Item& once(const TensorInfo& info, Part part, const std::function<Item()>& make);
  Term frozen(const std::string& key, const Tensor& value);
  /// Throws `unsupported` for a tensor without one, and `limit` if the model's tensors become too large.
  Dtype reserve(const TensorInfo& info);

  Translation& translation_;
  int64_t bytesLeft_;
  std::map<std::pair<const TensorInfo*, Part>, Item> made_;
  std::map<const TensorInfo*, tensorflow::Variable*> states_;
};

/// Whether it is quantised to int8 or uint8.
bool hasEightBits(const TensorInfo& info);

}  // namespace reflexarc::tflite
