#include "core/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "core/error.h"

namespace reflexarc {
namespace {

struct Half {
  uint16_t bits;
};
struct BrainHalf {
  uint16_t bits;
};
struct Flag {
  uint8_t byte;
};

float widen(Half half) {
  const uint32_t sign = (half.bits & 0x8000U) << 16;
  const uint32_t rest = (half.bits & 0x7fffU) << 13;
  if (rest >= 0x0f800000U) return std::bit_cast<float>(sign | 0x7f800000U | rest);
  return std::bit_cast<float>(sign | rest) * 0x1p112F;
}
float widen(BrainHalf half) { return std::bit_cast<float>(static_cast<uint32_t>(half.bits) << 16); }
bool widen(Flag flag) { return flag.byte != 0; }
template <class T>
T widen(T value) {
  return value;
}

template <class From, class To>
void convertRun(const void* source, ptrdiff_t stride, size_t count, void* out) {
  const auto* bytes = static_cast<const uint8_t*>(source);
  for (size_t i = 0; i < count; ++i) {
    From stored;
    std::memcpy(&stored, bytes + static_cast<ptrdiff_t>(i * sizeof(From)) * stride, sizeof(From));
    const auto value = widen(stored);
    if constexpr (std::is_floating_point_v<decltype(value)> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool>) {
      static_cast<To*>(out)[i] = static_cast<To>(saturatingInteger(value));
    } else {
      static_cast<To*>(out)[i] = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
    }
  }
}

using Run = void (*)(const void*, ptrdiff_t, size_t, void*);

template <class To>
void load(Dtype dtype, const void* source, ptrdiff_t stride, size_t count, To* out) {
  static constexpr std::array<Run, 13> kRuns = {
      convertRun<float, To>,    convertRun<double, To>,   convertRun<int8_t, To>,   convertRun<uint8_t, To>,
      convertRun<int32_t, To>,  convertRun<int64_t, To>,  convertRun<Flag, To>,     convertRun<int16_t, To>,
      convertRun<uint16_t, To>, convertRun<uint32_t, To>, convertRun<uint64_t, To>, convertRun<Half, To>,
      convertRun<BrainHalf, To>};
  if (dtype == Dtype::String) fail(ErrorCode::Dtype, "strings do not convert to numbers");
  kRuns[static_cast<size_t>(dtype)](source, stride, count, out);
}

template <class From>
void store(const From* values, ptrdiff_t stride, size_t count, Dtype dtype, void* out) {
  static constexpr std::array<Run, 7> kRuns = {convertRun<From, float>,   convertRun<From, double>,
                                               convertRun<From, int8_t>,  convertRun<From, uint8_t>,
                                               convertRun<From, int32_t>, convertRun<From, int64_t>,
                                               convertRun<From, bool>};
  if (!isComputed(dtype)) fail(ErrorCode::Dtype, "{} is a stored dtype: nothing converts to it", dtype);
  kRuns[static_cast<size_t>(dtype)](values, stride, count, out);
}

template <class Wide>
void convertThrough(Dtype from, const uint8_t* source, size_t count, Dtype to, uint8_t* out) {
  std::array<Wide, 256> block;
  for (size_t done = 0; done < count; done += block.size()) {
    const size_t size = std::min(block.size(), count - done);
    load(from, source + done * itemSize(from), 1, size, block.data());
    store(block.data(), 1, size, to, out + done * itemSize(to));
  }
}

}  // namespace

int64_t saturatingInteger(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(value);
}

void loadReals(Dtype dtype, const void* source, ptrdiff_t stride, size_t count, double* out) {
  load(dtype, source, stride, count, out);
}

void loadIntegers(Dtype dtype, const void* source, ptrdiff_t stride, size_t count, int64_t* out) {
  load(dtype, source, stride, count, out);
}

void storeReals(const double* values, ptrdiff_t stride, size_t count, Dtype dtype, void* out) {
  store(values, stride, count, dtype, out);
}

void storeIntegers(const int64_t* values, ptrdiff_t stride, size_t count, Dtype dtype, void* out) {
  store(values, stride, count, dtype, out);
}

void convertElements(Dtype from, const void* source, size_t count, Dtype to, void* out) {
  const bool real = isFloat(from) || (from == Dtype::Uint64 && isFloat(to));
  (real ? convertThrough<double> : convertThrough<int64_t>)(from, static_cast<const uint8_t*>(source), count,
                                                            to, static_cast<uint8_t*>(out));
}

}  // namespace reflexarc
