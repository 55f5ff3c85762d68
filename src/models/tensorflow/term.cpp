#include "models/tensorflow/term.h"

#include <numbers>

#include "core/error.h"
#include "core/limits.h"
#include "models/program/layers.h"

namespace reflexarc::tensorflow {

models::Attribute Term::asAttribute(const char* name) const { return builder_->computed(name, ref_); }

Term Term::cast(Dtype dtype) const { return sibling(models::cast(*builder_, ref_, dtype)); }
Term Term::asSizes() const { return cast(Dtype::Int64).flattened(); }
Term Term::flattened() const { return sibling(models::reshape(*builder_, ref_, {-1})); }
Term Term::unsqueeze(int64_t axis) const { return sibling(models::unsqueeze(*builder_, ref_, {axis})); }
Term Term::permute(const Dims& order) const { return sibling(models::permute(*builder_, ref_, order)); }

Term Term::slice(int64_t axis, int64_t begin, int64_t end, int64_t step) const {
  return sibling(models::slice(*builder_, ref_, axis, begin, end, step));
}

Term Term::select(int64_t axis, int64_t index) const {
  return sibling(models::select(*builder_, ref_, axis, index));
}

Term Term::shape(int64_t begin, int64_t end) const {
  return op("Shape", {*this}, {{"start", begin}, {"end", end}});
}

Term Term::size(int64_t axis) const { return axis == -1 ? shape(axis) : shape(axis, axis + 1); }

Terms opWithOutputs(size_t count, std::string_view type, const Operands& operands,
                    const AttributeList& attributes) {
  Term last;
  for (const Operand& operand : operands) last = operand.term ? operand.term : last;
  if (!last) fail(ErrorCode::Format, "it has no inputs");
  ModelBuilder& builder = last.builder();
  Refs inputs;
  for (const Operand& operand : operands) {
    inputs.push_back(operand.number ? builder.scalarLike(*operand.number, last.ref())
                     : operand.list ? builder.integers(*operand.list)
                                    : operand.term.ref());
  }
  return termsOf(builder, builder.opWithOutputs(count, type, inputs, attributes));
}

Term op(std::string_view type, const Operands& operands, const AttributeList& attributes) {
  return opWithOutputs(1, type, operands, attributes)[0];
}

Refs refsOf(const Terms& terms) {
  Refs refs;
  for (const Term& term : terms) refs.push_back(term.ref());
  return refs;
}

Terms termsOf(ModelBuilder& builder, const Refs& refs) {
  Terms terms;
  for (const Ref ref : refs) terms.emplace_back(builder, ref);
  return terms;
}

Term operator+(const Operand& a, const Operand& b) { return op("Add", {a, b}); }
Term operator-(const Operand& a, const Operand& b) { return op("Sub", {a, b}); }
Term operator*(const Operand& a, const Operand& b) { return op("Mul", {a, b}); }
Term operator/(const Operand& a, const Operand& b) { return op("Div", {a, b}); }
Term operator-(const Term& x) { return op("Neg", {x}); }
Term less(const Operand& a, const Operand& b) { return op("Less", {a, b}); }
Term equal(const Operand& a, const Operand& b) { return op("Equal", {a, b}); }

Term where(const Term& condition, const Operand& whenTrue, const Operand& whenFalse) {
  return op("Where", {condition, whenTrue, whenFalse});
}

Term clip(const Term& x, const Operand& low, const Operand& high) {
  return op("Min", {op("Max", {x, low}), high});
}

Term reshape(const Term& x, const Operand& shape) { return op("Reshape", {x, shape}, {{"allowzero", 1}}); }

Term concat(const Operands& parts, int64_t axis) { return op("Concat", parts, {{"axis", axis}}); }

Term stack(const Terms& parts, int64_t axis) {
  Operands rows;
  for (const Term& part : parts) rows.emplace_back(part.unsqueeze(axis));
  return concat(rows, axis);
}

Term gather(const Term& x, const Term& indices, int64_t axis) {
  return op("Gather", {x, indices}, {{"axis", axis}});
}

Term reduce(std::string_view type, const Term& x, const Operand& axes, bool keepsAxes) {
  return op(type, {x, axes}, {{"keepdims", keepsAxes}, {"noop_with_empty_axes", 1}});
}

Term filled(const Operand& shape, double value, const Term& like) {
  return op("Expand", {like.sibling(like.builder().scalarLike(value, like.ref())), shape});
}

Term countTo(const Term& count) { return op("Range", {0.0, count, 1.0}); }

Term alignFront(const Term& x, const Term& like) {
  return reshape(x, op("Slice", {concat({x.shape(), Dims(kMaxRank, 1)}), Dims{0}, like.rank()}));
}

Term swapLastAxes(const Term& x) {
  const Term axes = countTo(x.rank());
  return op("Transpose", {x},
            {concat({axes.slice(0, 0, -2), axes.slice(0, -1, -3, -1)}).asAttribute("perm")});
}

Term atan2(const Term& y, const Term& x) {
  // The reciprocal tells the sign of a zero.
  const auto isNegative = [](const Term& value) { return less(value + 1.0 / value, 0.0); };
  const Term angle = op("Atan", {y / where(op("And", {equal(y, 0.0), equal(x, 0.0)}), 1.0, x)});
  const Term turned = where(isNegative(y), angle - std::numbers::pi, angle + std::numbers::pi);
  return where(isNegative(x), turned, angle);
}

}  // namespace reflexarc::tensorflow
