#include "models/torch/trace/term.h"

#include "models/torch/trace/draft.h"

namespace reflexarc::torch {
namespace {

/// The number that an index is known to be.
std::optional<int64_t> knownValue(const Index& index) {
  if (!index.term) return index.number;
  const Tensor* literal = index.term.literal();
  if (literal == nullptr || !literal->shape().empty()) return std::nullopt;
  return literal->integer(0);
}

}  // namespace

Term Index::in(Draft& draft) const { return term ? term : draft.integer(number); }

Setting::Setting(const char* name, Term value) {
  const Tensor* literal = value.literal();
  if (literal == nullptr) {
    this->name = name;
    computed = value;
  } else if (literal->shape().empty()) {
    attribute = {name, literal->integer(0)};
  } else {
    attribute = {name, literal->integers()};
  }
}

Draft& Term::draft() const { return *slot_->draft; }

const Tensor* Term::literal() const { return slot_->stored && slot_->key.empty() ? &slot_->stored : nullptr; }

Term Term::op(const char* type) const { return op(type, {}, {}); }
Term Term::op(const char* type, Term other) const { return op(type, {other}, {}); }
Term Term::op(const char* type, const Terms& others) const { return op(type, others, {}); }

Term Term::op(const char* type, const Terms& others, const Settings& settings) const {
  Terms inputs = others;
  inputs.insert(inputs.begin(), *this);
  return draft().op(type, inputs, settings)[0];
}

Term Term::like(double value) const { return draft().scalar(value, Dtype::Float64).castLike(*this); }

Term Term::cast(Dtype dtype) const {
  if (const Tensor* known = literal()) return draft().constant(known->converted(dtype));
  return op("Cast", {}, {{"to", dtype}});
}

Term Term::isOf(Dtype dtype) const {
  return equal(op("DtypeOf"), draft().integer(static_cast<int64_t>(models::dataTypeOf(dtype))));
}

Term Term::shape() const { return slot_->stored ? draft().integers(slot_->stored.shape()) : op("Shape"); }
Term Term::shape(Index begin, Index end) const { return shape().slice(0, begin, end); }
Term Term::shapeFrom(Index begin) const { return shape(begin, kEnd); }
Term Term::size(Index axis) const { return shape().take(0, axis); }
Term Term::rank() const { return shape().count(); }

Term Term::count() const {
  return slot_->stored ? draft().integer(static_cast<int64_t>(slot_->stored.size())) : op("Size");
}

Term Term::axis(Index axis) const {
  return knownValue(axis).value_or(-1) >= 0 ? axis.in(draft()) : range(draft(), 0, rank()).take(0, axis);
}

Term Term::reshape(Term shape) const { return op("Reshape", {shape}, {{"allowzero", 1}}); }

Term Term::reshape(const Dims& shape) const {
  const Tensor* known = literal();
  if (known == nullptr || shape != Dims{-1}) return reshape(draft().integers(shape));
  return draft().constant(known->reshaped({static_cast<int64_t>(known->size())}));
}

Term Term::item() const {
  const Tensor* known = literal();
  return known != nullptr && known->size() == 1 ? draft().constant(known->reshaped({})) : reshape(Dims{});
}

Term Term::merge(Index first, Index last) const {
  const Term end = knownValue(last) == -1 ? draft().integer(kEnd) : axis(last) + 1;
  const Term merged = shape(first, end).reduce("ReduceProd", 0, true);
  return reshape(concat({shape(0, first), merged, shapeFrom(end)}));
}

Term Term::unmerge(Index axis, Term sizes) const {
  // A size of -1 is worked out from the axis alone, since the whole may have no elements.
  const Term rest = sizes.op("Abs").reduce("ReduceProd", 0, true);
  const Term exact = where(less(sizes, 0), size(axis) / maximum(rest, 1), sizes);
  return reshape(concat({shape(0, axis), exact, shapeFrom(this->axis(axis) + 1)}));
}

Term Term::unsqueeze(Index axis) const { return op("Unsqueeze", axis.in(draft()).flat()); }
Term Term::squeeze(Index axis) const { return op("Squeeze", axis.in(draft()).flat()); }
Term Term::permute(Term order) const { return op("Transpose", {}, {{"perm", order}}); }

Term Term::swap(Index first, Index second) const {
  const Term axes = range(draft(), 0, rank());
  const Term swapped = axes.take(0, vectorOf(draft(), {second, first}));
  return permute(axes.op("ScatterElements", {vectorOf(draft(), {first, second}), swapped}));
}

Term Term::move(Index from, Index to) const {
  const Term axes = range(draft(), 0, rank());
  const Term moved = axis(from);
  const Term others = concat({axes.slice(0, 0, moved), axes.slice(0, moved + 1, kEnd)});
  return permute(concat({others.slice(0, 0, axis(to)), moved.flat(), others.slice(0, axis(to), kEnd)}));
}

Term Term::slice(Index axis, Index begin, Index end) const { return slice(axis, begin, end, 1); }

Term Term::slice(Index axis, Index begin, Index end, Index step) const {
  if (knownValue(begin) == 0 && knownValue(end) == kEnd && knownValue(step) == 1) return *this;
  Terms bounds;
  for (const Index& bound : {begin, end, axis, step}) bounds.push_back(bound.in(draft()).flat());
  return op("Slice", bounds);
}

Term Term::take(Index axis, Index indices) const {
  const Tensor* known = literal();
  const std::optional<int64_t> at = knownValue(indices);
  if (known != nullptr && at && known->dtype() == Dtype::Int64 && known->shape().size() == 1) {
    const int64_t size = known->shape()[0];
    if (*at >= -size && *at < size) return draft().integer(known->integer(*at < 0 ? *at + size : *at));
  }
  return op("Gather", {indices.in(draft())}, {{"axis", axis.in(draft())}});
}

Term Term::reduce(const char* type, Term axes, bool keepsAxes) const {
  return op(type, {axes}, {{"keepdims", keepsAxes}});
}

Term Term::reduce(const char* type, int64_t axis, bool keepsAxes) const {
  return reduce(type, draft().integers({axis}), keepsAxes);
}

Term combine(const char* type, Operand a, Operand b) { return a.beside(b.term).op(type, b.beside(a.term)); }

Term negate(Term condition) {
  if (condition->negationOf) return condition->negationOf;
  const Term negation = condition.op("Not");
  negation->negationOf = condition;
  return negation;
}

Term where(Term condition, Operand a, Operand b) {
  return condition.op("Where", {a.beside(b.term), b.beside(a.term)});
}

Term remainder(Operand a, Operand b) { return combine("Mod", a, b); }

Term floorDivide(Operand a, Operand b) {
  // What is left divides exactly, but for the rounding of floats.
  return ((a - remainder(a, b)) / b).op("Round");
}

Term concat(const Terms& parts, Index axis) {
  Draft& draft = parts[0].draft();
  return draft.op("Concat", parts, {{"axis", axis.in(draft)}})[0];
}

Term stack(const Terms& parts, Index axis) {
  Terms raised;
  for (const Term& part : parts) raised.push_back(part.unsqueeze(axis));
  return concat(raised, axis);
}

Term vectorOf(Draft& draft, std::initializer_list<Index> parts) {
  Terms terms;
  for (const Index& part : parts) terms.push_back(part.in(draft));
  return draft.vector(terms, Dtype::Int64);
}

Term range(Draft& draft, Index begin, Index end) {
  return begin.in(draft).op("Range", {end.in(draft), draft.integer(1)});
}

}  // namespace reflexarc::torch
