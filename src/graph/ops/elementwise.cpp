// The primitives of the table of elementwise operations, with casts and selection.
#include "graph/ops/derivatives.h"
#include "graph/ops/rules.h"
#include "kernels/general.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)
using kernels::Form;
using kernels::Operation;

/// Each input broadcast over the output, and then the output, with their axes merged.
Vector<Layout> broadcastLayouts(const Node& node) {
  const Shape& shape = node.type().shape;
  Vector<Layout> layouts;
  for (const Value& input : node.inputs) layouts.push_back({shape, broadcastStrides(input.shape(), shape)});
  layouts.push_back(Layout::rowMajor(shape));
  mergeAxes(layouts);
  return layouts;
}

Kernel mapKernel(const Node& node) {
  const Vector<Layout> layouts = broadcastLayouts(node);
  const size_t count = node.inputs.size();
  const Dtype from = node.inputs[0].dtype();
  const Dtype to = node.type().dtype;
  Kernel kernel{kernels::Routine::Map};
  kernel.add(kernels::MapOf<int64_t>{
      .grid = gridOf(layouts[0].shape),
      .operation =
          node.is(prim::kCast) ? Operation::Copy : kernel.onElements(*operationOf(*node.primitive), from),
      .from = from,
      .to = to,
      .a = stridedOf(layouts[0], 0, itemSize(from)),
      .b = stridedOf(layouts[count - 1], count - 1, itemSize(from)),
      .output = stridedOf(layouts[count], count, itemSize(to))});
  return kernel;
}

Kernel chooseKernel(const Node& node) {
  const Vector<Layout> layouts = broadcastLayouts(node);
  const size_t bytes = itemSize(node.type().dtype);
  Kernel kernel{kernels::Routine::Choose};
  kernel.add(kernels::ChooseOf<int64_t>{gridOf(layouts[0].shape), static_cast<int64_t>(bytes),
                                        stridedOf(layouts[0], 0, 1), stridedOf(layouts[1], 1, bytes),
                                        stridedOf(layouts[2], 2, bytes)});
  return kernel;
}

Types inferComparison(const Node& node) { return {{Dtype::Bool, broadcastInputs(node)[0].shape}}; }

constexpr Primitive primitiveOf(const char* name, Form form, kernels::Slope slope) {
  const bool isStepped = slope == kernels::Slope::Stepped;
  return {.name = name,
          .infer = form == Form::Comparison ? inferComparison
                   : form == Form::Binary   ? broadcastInputs
                                            : sameAsInput,
          .gradient = isStepped ? nullptr : elementwiseGradient,
          .batch = batchElementwise,
          .reference = mapKernel,
          .flags = static_cast<uint8_t>(isStepped ? Primitive::kPiecewiseConstant : 0)};
}

Value apply(const Primitive& primitive, const Operand& a, const Operand& b) {
  return applyOne(primitive, promoted(a, b));
}

Value asBool(const Operand& x) {
  return x.value ? cast(x.value, Dtype::Bool) : scalar(x.number, Dtype::Bool);
}

}  // namespace

const Primitive prim::kElementwise[] = {
#define REFLEXARC_PRIMITIVE(Name, name, form, slope) primitiveOf(#name, Form::form, kernels::Slope::slope),
    REFLEXARC_OPERATIONS(REFLEXARC_PRIMITIVE)
#undef REFLEXARC_PRIMITIVE
};

const Primitive prim::kWhere{
    .name = "where",
    .infer = broadcastInputs,
    .gradient = [](const Backward& b) -> Values {
      return {{}, where(b.input(), b.gradient(), 0.0), where(b.input(), 0.0, b.gradient())};
    },
    .batch = batchElementwise,
    .reference = chooseKernel,
};

const Primitive prim::kCast{
    .name = "cast",
    .infer = [](const Node& node) -> Types {
      return {{node.as<CastTo>().dtype, node.inputs[0].shape()}};
    },
    .gradient = [](const Backward& b) -> Values { return {cast(b.gradient(), b.input().dtype())}; },
    .batch = batchElementwise,
    .reference = mapKernel,
};

std::optional<Operation> operationOf(const Primitive& primitive) {
  if (primitive.reference != mapKernel || &primitive == &prim::kCast) return std::nullopt;
  return static_cast<Operation>(&primitive - prim::kElementwise);
}

Value operator-(const Value& x) { return ops::neg(x); }
Value operator+(const Value& a, const Value& b) { return add(a, b); }
Value operator+(const Value& a, double b) { return add(a, b); }
Value operator+(double a, const Value& b) { return add(a, b); }
Value operator-(const Value& a, const Value& b) { return sub(a, b); }
Value operator-(const Value& a, double b) { return sub(a, b); }
Value operator-(double a, const Value& b) { return sub(a, b); }
Value operator*(const Value& a, const Value& b) { return mul(a, b); }
Value operator*(const Value& a, double b) { return mul(a, b); }
Value operator*(double a, const Value& b) { return mul(a, b); }
Value operator/(const Value& a, const Value& b) { return ops::div(a, b); }
Value operator/(const Value& a, double b) { return ops::div(a, b); }
Value operator/(double a, const Value& b) { return ops::div(a, b); }

namespace ops {

Value cast(const Value& x, Dtype dtype) {
  if (!isComputed(dtype)) fail(ErrorCode::Dtype, "{} is read from files but not computed with", dtype);
  return x.dtype() == dtype ? x : applyOne(prim::kCast, {x}, {prim::CastTo{dtype}});
}

Value unary(Operation operation, const Value& x) {
  const Primitive& primitive = prim::kElementwise[indexOf(operation)];
  const Form form = formOf(operation);
  if (form == Form::Rounding && !isFloat(x.dtype())) return x;
  if (form == Form::OnNumbers && x.dtype() == Dtype::Bool) {
    fail(ErrorCode::Dtype, "{} needs numbers, got bool", primitive.name);
  }
  return applyOne(primitive, {form == Form::OnFloats ? asFloat(x) : x});
}

#define REFLEXARC_OPERATOR(Name, name, form, slope) \
  Value name(const Value& x) { return unary(Operation::Name, x); }
REFLEXARC_UNARY_OPERATIONS(REFLEXARC_OPERATOR)
#undef REFLEXARC_OPERATOR

Value add(const Operand& a, const Operand& b) { return apply(prim::kAdd, a, b); }
Value sub(const Operand& a, const Operand& b) { return apply(prim::kSub, a, b); }
Value mul(const Operand& a, const Operand& b) { return apply(prim::kMul, a, b); }
Value truncDiv(const Operand& a, const Operand& b) { return apply(prim::kDiv, a, b); }
Value maximum(const Operand& a, const Operand& b) { return apply(prim::kMaximum, a, b); }
Value minimum(const Operand& a, const Operand& b) { return apply(prim::kMinimum, a, b); }
Value fmod(const Operand& a, const Operand& b) { return apply(prim::kFmod, a, b); }
Value eq(const Operand& a, const Operand& b) { return apply(prim::kEqual, a, b); }
Value lt(const Operand& a, const Operand& b) { return apply(prim::kLess, a, b); }
Value le(const Operand& a, const Operand& b) { return apply(prim::kLessEqual, a, b); }
Value ne(const Operand& a, const Operand& b) { return logicalNot(eq(a, b)); }
Value gt(const Operand& a, const Operand& b) { return lt(b, a); }
Value ge(const Operand& a, const Operand& b) { return le(b, a); }
Value logicalAnd(const Operand& a, const Operand& b) { return minimum(asBool(a), asBool(b)); }
Value logicalOr(const Operand& a, const Operand& b) { return maximum(asBool(a), asBool(b)); }
Value logicalXor(const Operand& a, const Operand& b) { return ne(asBool(a), asBool(b)); }

Value div(const Operand& a, const Operand& b) {
  const Values both = promoted(a, b);
  return applyOne(prim::kDiv, {asFloat(both[0]), asFloat(both[1])});
}

Value pow(const Operand& a, const Operand& b) {
  const Values both = promoted(a, b);
  const Tensor* exponent = constantOf(both[1]);
  // Squares are most of all powers, and a product gives the same bits far sooner.
  if (isLowering() && exponent != nullptr && both[1].rank() == 0 && exponent->real(0) == 2)
    return square(both[0]);
  return applyOne(prim::kPow, both);
}

Value remainder(const Operand& a, const Operand& b) {
  const Values both = promoted(a, b);
  const Value rest = fmod(both[0], both[1]);
  const Value signsDiffer = logicalXor(lt(rest, 0.0), lt(both[1], 0.0));
  return where(logicalAnd(ne(rest, 0.0), signsDiffer), rest + both[1], rest);
}

Value where(const Value& condition, const Operand& a, const Operand& b) {
  if (condition.dtype() != Dtype::Bool) {
    fail(ErrorCode::Dtype, "the condition must be bool, got {}", condition.dtype());
  }
  return applyOne(prim::kWhere, joinValues({condition}, promoted(a, b)));
}

Value atLeast(const Value& x, const Operand& low) {
  return applyOne(prim::kMaximum, promoted(x, low), {prim::Bound{}});
}
Value atMost(const Value& x, const Operand& high) {
  return applyOne(prim::kMinimum, promoted(x, high), {prim::Bound{}});
}
Value clamp(const Value& x, const Operand& low, const Operand& high) { return atMost(atLeast(x, low), high); }

}  // namespace ops
}  // namespace reflexarc
