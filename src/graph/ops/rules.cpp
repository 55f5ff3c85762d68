#include "graph/ops/rules.h"

#include "core/convert.h"
#include "core/strided.h"

namespace reflexarc::ops {

Types sameAsInput(const Node& node) { return {node.inputs[0].type()}; }

Types broadcastInputs(const Node& node) {
  Shape shape;
  for (const Value& input : node.inputs) shape = broadcastShapes(shape, input.shape());
  return {{node.inputs.back().dtype(), shape}};
}

Values batchElementwise(const Batched& batched) {
  Values inputs;
  for (size_t i = 0; i < batched.inputs.size(); ++i) {
    inputs.push_back(batched.aligned(i, batched.node.type().shape.size()));
  }
  return rebuild(batched.node, inputs);
}

Dtype dtypeBeside(Dtype other, const Tensor& numbers) {
  if (isFloat(other)) return other;
  if (other == Dtype::Bool) return Dtype::Float32;
  for (const Dtype candidate : {other, Dtype::Int32, Dtype::Int64}) {
    if (numbers.converted(candidate).reals() == numbers.reals()) return candidate;
  }
  return Dtype::Float32;
}

Values promoted(const Operand& a, const Operand& b) {
  const auto resolve = [](const Operand& operand, const Operand& other) {
    if (operand.value) return operand.value;
    const Dtype beside = other.value ? other.value.dtype() : Dtype::Float32;
    if (isFloat(beside)) return scalar(operand.number, beside);
    return scalar(operand.number, dtypeBeside(beside, Tensor::full(Dtype::Float64, {}, operand.number)));
  };
  return promoted({resolve(a, b), resolve(b, a)});
}

Values promoted(Values values) {
  Dtype dtype = Dtype::Bool;
  for (const Value& value : values) dtype = promote(dtype, value.dtype());
  for (Value& value : values) value = cast(value, dtype);
  return values;
}

Value asFloat(const Value& x) { return isFloat(x.dtype()) ? x : cast(x, Dtype::Float32); }

Value zerosLike(const Value& x) { return fullLike(x, 0); }

Value composite1(const char* name, const Value& x, std::function<Value(const Value&)> build) {
  if (scope().stage != Stage::Recording) return build(x);
  return composite(name, {x}, [build = std::move(build)](const Values& in) { return build(in[0]); });
}

Dims normalizeAxes(const Dims& axes, size_t rank) {
  std::vector<bool> chosen(rank);
  for (const int64_t axis : axes) {
    const int64_t at = normalizeAxis(axis, rank);
    if (chosen[at]) fail(ErrorCode::Shape, "axis {} is named twice", at);
    chosen[at] = true;
  }
  Dims sorted;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (chosen[axis]) sorted.push_back(static_cast<int64_t>(axis));
  }
  return sorted;
}

AroundAxis::AroundAxis(const Shape& shape, size_t axis)
    : outer(elementCount(shape, 0, axis)),
      size(shape[axis]),
      inner(elementCount(shape, axis + 1, shape.size())) {}

void loadWide(Dtype dtype, const void* base, ptrdiff_t offset, ptrdiff_t stride, size_t count, Wide* out) {
  const uint8_t* first = static_cast<const uint8_t*>(base) + offset * static_cast<ptrdiff_t>(itemSize(dtype));
  if (isFloat(dtype)) {
    loadReals(dtype, first, stride, count, &out->real);
  } else {
    loadIntegers(dtype, first, stride, count, &out->integer);
  }
}

void storeWide(const Wide* values, bool areReal, size_t count, Dtype dtype, void* base, size_t offset) {
  uint8_t* first = static_cast<uint8_t*>(base) + offset * itemSize(dtype);
  if (areReal) {
    storeReals(&values->real, 1, count, dtype, first);
  } else {
    storeIntegers(&values->integer, 1, count, dtype, first);
  }
}

Kernel elementwiseKernel(const Node& node, Arithmetic arithmetic) {
  const Shape& shape = node.type().shape;
  std::vector<Dims> strides;
  for (const Value& input : node.inputs) strides.push_back(broadcastStrides(input.shape(), shape));
  const Dtype from = node.inputs[0].dtype();
  const Dtype to = node.type().dtype;
  const size_t arity = node.inputs.size();
  const Wide parameter{.real = node.attributes.numbers.empty() ? 0 : node.number()};
  return {[=, loop = StridedLoop(shape, strides)](void* const* data) {
    constexpr size_t kBlock = 64;
    std::array<std::array<Wide, kBlock>, 2> blocks;
    for (StridedCursor at(loop, kBlock); at.next();) {
      for (size_t i = 0; i < arity; ++i) {
        loadWide(from, data[i], at.offset(i), at.stride(i), at.count(), blocks[i].data());
      }
      for (size_t i = 0; i < at.count(); ++i) {
        blocks[0][i] = arithmetic.apply(isFloat(from), blocks[0][i], arity == 2 ? blocks[1][i] : parameter);
      }
      storeWide(blocks[0].data(), isFloat(from), at.count(), to, data[arity], at.flat());
    }
  }};
}

}  // namespace reflexarc::ops
