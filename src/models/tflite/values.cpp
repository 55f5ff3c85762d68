#include "models/tflite/values.h"

#include "core/error.h"
#include "models/tflite/tensor_data.h"

namespace reflexarc::tflite {
namespace {

using tensorflow::op;

Shape shapeOfParameters(const Quantization& quantization) {
  return quantization.scales.size() == 1 ? Shape{} : Shape{std::ssize(quantization.scales)};
}

Dtype computedDtypeOf(const TensorInfo& info) {
  return models::computedDtype(*tensorflow::storedDtype(info.dataType));
}

void expectOneScale(const TensorInfo& info) {
  if (info.quantization.scales.size() > 1)
    fail(ErrorCode::Unsupported, "of values with a scale for each channel");
}

}  // namespace

bool hasEightBits(const TensorInfo& info) {
  return info.quantization && itemSize(*tensorflow::storedDtype(info.dataType)) == 1;
}

const Item& StoredValues::once(const TensorInfo& info, Part part, const std::function<Item()>& make) {
  const auto found = made_.find({&info, part});
  return found != made_.end() ? found->second : made_[{&info, part}] = make();
}

Term StoredValues::frozen(const std::string& key, const Tensor& value) {
  return translation_.term(translation_.builder().variable(key, value, false));
}

Dtype StoredValues::reserve(const TensorInfo& info) {
  const std::optional<Dtype> dtype = tensorflow::storedDtype(info.dataType);
  if (!dtype) fail(ErrorCode::Unsupported, "of {} values", tensorflow::dataTypeName(info.dataType));
  bytesLeft_ -= static_cast<int64_t>(byteCount(*dtype, info.shape));
  if (bytesLeft_ < 0) fail(ErrorCode::Limit, "\"{}\" takes the model past its size limit", info.name);
  return *dtype;
}

Item StoredValues::constant(const TensorInfo& info, bool asReal) {
  const bool dequantizes = asReal && info.quantization;
  // A value that a variable starts from is no weight.
  const bool isWeight = !translation_.isInitialising;
  return once(info, dequantizes ? Part::Real : Part::Stored, [&]() -> Item {
    reserve(info);
    const Tensor stored = decodeConstant(info);
    if (dequantizes)
      return translation_.stored(info.name, tflite::dequantize(stored, info.quantization), isWeight);
    if (info.quantization && isWeight) return frozen(info.name, stored.converted(computedDtypeOf(info)));
    return translation_.stored(info.name, stored, isWeight, tensorflow::isComplex(info.dataType));
  });
}

Term StoredValues::scale(const TensorInfo& info) {
  const auto make = [&] {
    return frozen(
        info.name + "/scale",
        Tensor::fromReals(Dtype::Float32, shapeOfParameters(info.quantization), info.quantization.scales));
  };
  return once(info, Part::Scale, make).value;
}

Term StoredValues::zeroPoint(const TensorInfo& info) {
  const auto make = [&] {
    return frozen(info.name + "/zero_point",
                  Tensor::fromIntegers(computedDtypeOf(info), shapeOfParameters(info.quantization),
                                       info.quantization.zeroPoints));
  };
  return once(info, Part::ZeroPoint, make).value;
}

tensorflow::Variable& StoredValues::state(const TensorInfo& info) {
  tensorflow::Variable*& variable = states_[&info];
  if (variable != nullptr) return *variable;
  const Dtype dtype = models::computedDtype(reserve(info));
  // Converters give several such tensors one name.
  variable = translation_.handle(format("{}#{}", info.name, states_.size())).variable;
  variable->initial = Tensor::full(
      dtype, info.shape, info.quantization ? static_cast<double>(info.quantization.zeroPoints[0]) : 0);
  return *variable;
}

Term StoredValues::quantize(const TensorInfo& info, const Term& real) {
  expectOneScale(info);
  if (hasEightBits(info)) return op("QuantizeLinear", {real, scale(info), zeroPoint(info)});
  const double largest = tensorflow::storedDtype(info.dataType) == Dtype::Int16 ? INT16_MAX : INT32_MAX - 128;
  const Term steps = op("Round", {real / scale(info)}) + zeroPoint(info).cast(Dtype::Float32);
  return clip(steps, -largest - 1, largest).cast(computedDtypeOf(info));
}

Term StoredValues::dequantize(const TensorInfo& info, const Term& integers) {
  if (hasEightBits(info)) {
    return op("DequantizeLinear", {integers, scale(info), zeroPoint(info)},
              {{"axis", info.quantization.axis}});
  }
  expectOneScale(info);
  return (integers - zeroPoint(info)).cast(Dtype::Float32) * scale(info);
}

}  // namespace reflexarc::tflite
