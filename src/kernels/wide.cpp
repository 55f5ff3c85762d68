#include "kernels/wide.h"

#include <type_traits>

#include "kernels/definitions.h"

namespace reflexarc::kernels {
namespace {

template <class T>
void loadAs(const uint8_t* source, int stride, int count, Wide* out) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < count; ++i, source += stride) {
    T value;
    std::memcpy(&value, source, sizeof value);
    if constexpr (std::is_floating_point_v<T>) {
      out[i].real = value;
    } else {
      out[i].integer = value;  // NOLINT(bugprone-signed-char-misuse)
    }
  }
}

int64_t truncated(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(value);
}

template <class T>
void storeAs(const Wide* values, bool areReal, int count, uint8_t* target, int stride) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (int i = 0; i < count; ++i, target += stride) {
    T value;
    if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
      value = areReal ? static_cast<T>(values[i].real) : static_cast<T>(values[i].integer);
    } else {
      value = static_cast<T>(areReal ? truncated(values[i].real) : values[i].integer);
    }
    std::memcpy(target, &value, sizeof value);
  }
}

template <Operation Op, class Number, auto Function>
Number withTwoOperands(Number a, [[maybe_unused]] Number b) {
  if constexpr (takesTwo(Op)) {
    return Function(a, b);
  } else {
    return Function(a);
  }
}

template <Operation Op, class Definition>
constexpr auto realFunctionOf() -> double (*)(double, double) {
  if constexpr (requires { &Definition::real; }) return withTwoOperands<Op, double, Definition::real>;
  return nullptr;
}

template <Operation Op, class Definition>
constexpr auto integerFunctionOf() -> int64_t (*)(int64_t, int64_t) {
  if constexpr (requires { &Definition::integer; }) return withTwoOperands<Op, int64_t, Definition::integer>;
  return nullptr;
}

}  // namespace

void loadWide(Dtype dtype, const void* source, int stride, int count, Wide* out) {
  const auto* bytes = static_cast<const uint8_t*>(source);
  switch (dtype) {
    case Dtype::Float32:
      return loadAs<float>(bytes, stride, count, out);
    case Dtype::Float64:
      return loadAs<double>(bytes, stride, count, out);
    case Dtype::Int8:
      return loadAs<int8_t>(bytes, stride, count, out);
    case Dtype::Int32:
      return loadAs<int32_t>(bytes, stride, count, out);
    case Dtype::Int64:
      return loadAs<int64_t>(bytes, stride, count, out);
    case Dtype::Bool:
      loadAs<uint8_t>(bytes, stride, count, out);
#pragma clang loop vectorize(disable) unroll(disable)
      for (int i = 0; i < count; ++i) out[i].integer = out[i].integer != 0 ? 1 : 0;
      return;
    default:
      return loadAs<uint8_t>(bytes, stride, count, out);
  }
}

void storeWide(const Wide* values, bool areReal, int count, Dtype dtype, void* target, int stride) {
  auto* bytes = static_cast<uint8_t*>(target);
  switch (dtype) {
    case Dtype::Float32:
      return storeAs<float>(values, areReal, count, bytes, stride);
    case Dtype::Float64:
      return storeAs<double>(values, areReal, count, bytes, stride);
    case Dtype::Int32:
      return storeAs<int32_t>(values, areReal, count, bytes, stride);
    case Dtype::Int64:
      return storeAs<int64_t>(values, areReal, count, bytes, stride);
    case Dtype::Bool:
      return storeAs<bool>(values, areReal, count, bytes, stride);
    default:
      return storeAs<uint8_t>(values, areReal, count, bytes, stride);
  }
}

double (*const kRealFunctions[])(double, double) = {
#define REFLEXARC_FUNCTION(Name, name, form, slope) realFunctionOf<Operation::Name, definition::Name>(),
    REFLEXARC_OPERATIONS(REFLEXARC_FUNCTION)
#undef REFLEXARC_FUNCTION
};

int64_t (*const kIntegerFunctions[])(int64_t, int64_t) = {
#define REFLEXARC_FUNCTION(Name, name, form, slope) integerFunctionOf<Operation::Name, definition::Name>(),
    REFLEXARC_OPERATIONS(REFLEXARC_FUNCTION)
#undef REFLEXARC_FUNCTION
};

}  // namespace reflexarc::kernels
