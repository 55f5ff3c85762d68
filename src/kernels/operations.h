#pragma once

#include <cstddef>
#include <cstdint>

// The one table of elementwise operations. Each row gives an Operation, a primitive and, in the first part,
// an operator of one input. definitions.h says what each computes.
namespace reflexarc::kernels {

enum class Form : uint8_t {
  /// One operand, with integers and bools taken as float32.
  OnFloats,
  /// One operand, which may be an integer.
  OnNumbers,
  /// One operand; an integer stays as it is.
  Rounding,
  Binary,
  /// Two operands, giving a bool.
  Comparison,
};

enum class Slope : uint8_t { Smooth, Stepped };

#define REFLEXARC_UNARY_OPERATIONS(OPERATION)   \
  OPERATION(Neg, neg, OnNumbers, Smooth)        \
  OPERATION(Abs, abs, OnNumbers, Smooth)        \
  OPERATION(Sign, sign, OnNumbers, Stepped)     \
  OPERATION(Relu, relu, OnNumbers, Smooth)      \
  OPERATION(Floor, floor, Rounding, Stepped)    \
  OPERATION(Ceil, ceil, Rounding, Stepped)      \
  OPERATION(Round, round, Rounding, Stepped)    \
  OPERATION(Sqrt, sqrt, OnFloats, Smooth)       \
  OPERATION(Exp, exp, OnFloats, Smooth)         \
  OPERATION(Expm1, expm1, OnFloats, Smooth)     \
  OPERATION(Log, log, OnFloats, Smooth)         \
  OPERATION(Log1p, log1p, OnFloats, Smooth)     \
  OPERATION(Sin, sin, OnFloats, Smooth)         \
  OPERATION(Cos, cos, OnFloats, Smooth)         \
  OPERATION(Atan, atan, OnFloats, Smooth)       \
  OPERATION(Erf, erf, OnFloats, Smooth)         \
  OPERATION(Tanh, tanh, OnFloats, Smooth)       \
  OPERATION(Sigmoid, sigmoid, OnFloats, Smooth) \
  OPERATION(Softplus, softplus, OnFloats, Smooth)

#define REFLEXARC_OPERATIONS(OPERATION)                \
  REFLEXARC_UNARY_OPERATIONS(OPERATION)                \
  OPERATION(Add, add, Binary, Smooth)                  \
  OPERATION(Sub, sub, Binary, Smooth)                  \
  OPERATION(Mul, mul, Binary, Smooth)                  \
  OPERATION(Div, div, Binary, Smooth)                  \
  OPERATION(Pow, pow, Binary, Smooth)                  \
  OPERATION(Maximum, maximum, Binary, Smooth)          \
  OPERATION(Minimum, minimum, Binary, Smooth)          \
  OPERATION(Fmod, fmod, Binary, Smooth)                \
  OPERATION(Elu, elu, Binary, Smooth)                  \
  OPERATION(MixKey, mixKey, Binary, Stepped)           \
  OPERATION(Equal, equal, Comparison, Stepped)         \
  OPERATION(Less, less, Comparison, Stepped)           \
  OPERATION(LessEqual, lessEqual, Comparison, Stepped) \
  /* Only fusion and kernels use the rest. */          \
  OPERATION(Copy, copy, OnNumbers, Smooth)             \
  OPERATION(FromBytes, fromBytes, OnNumbers, Stepped)  \
  OPERATION(Silu, silu, OnFloats, Smooth)              \
  OPERATION(FlushTiny, flushTiny, OnFloats, Smooth)    \
  OPERATION(Prelu, prelu, Binary, Smooth)              \
  OPERATION(Overwrite, overwrite, Binary, Smooth)

enum class Operation : uint8_t {
#define REFLEXARC_NAME(Name, name, form, slope) Name,
  REFLEXARC_OPERATIONS(REFLEXARC_NAME)
#undef REFLEXARC_NAME
};

inline constexpr Form kForms[] = {
#define REFLEXARC_FORM(Name, name, form, slope) Form::form,
    REFLEXARC_OPERATIONS(REFLEXARC_FORM)
#undef REFLEXARC_FORM
};
inline constexpr size_t kOperationCount = sizeof kForms / sizeof(Form);

constexpr size_t indexOf(Operation operation) { return static_cast<size_t>(operation); }
constexpr Form formOf(Operation operation) { return kForms[indexOf(operation)]; }
constexpr bool givesBools(Operation operation) { return formOf(operation) == Form::Comparison; }
constexpr bool takesTwo(Operation operation) {
  return formOf(operation) == Form::Binary || givesBools(operation);
}

}  // namespace reflexarc::kernels
