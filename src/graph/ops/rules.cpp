#include "graph/ops/rules.h"

#include "kernels/general.h"

namespace reflexarc::ops {

const Value Operand::kNone;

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
  Vector<bool> chosen(rank);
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

kernels::Operation combiningOperation(Combine combine) {
  using kernels::Operation;
  switch (combine) {
    case Combine::Add:
      return Operation::Add;
    case Combine::Multiply:
      return Operation::Mul;
    case Combine::Max:
      return Operation::Maximum;
    case Combine::Min:
      return Operation::Minimum;
    default:
      return Operation::Copy;
  }
}

Kernel accumulateKernel(const Node& node, Combine combine, const Layout& source, const Layout& target) {
  Layout pair[] = {source, target};
  mergeAxes(pair);
  const Dtype dtype = node.type().dtype;
  const int64_t count = elementCount(node.type().shape);
  Kernel kernel{.routine = kernels::Routine::Accumulate,
                .scratchBytes = count * int64_t{sizeof(kernels::Wide)}};
  kernel.add(kernels::AccumulateOf<int64_t>{
      gridOf(pair[0].shape), kernel.onElements(combiningOperation(combine), dtype), dtype, count,
      stridedOf(pair[0], 0, itemSize(dtype)), stridedOf(pair[1], 2, sizeof(kernels::Wide))});
  return kernel;
}

Kernel readStrided(const Node& node, const Layout& source) {
  Kernel kernel = copyKernel(node.type().dtype, node.inputs.size());
  addCopy(kernel, 0, source, Layout::rowMajor(source.shape));
  return kernel;
}

}  // namespace reflexarc::ops
