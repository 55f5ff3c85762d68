#include "models/torch/trace/term.h"

#include "io/bytes.h"
#include "models/torch/trace/draft.h"

namespace reflexarc::torch {
namespace {

Draft& draft() { return Draft::current(); }

bool isKnownToBe(Term term, int64_t value) {
  const Tensor* literal = term.literal();
  return literal != nullptr && literal->shape().empty() && literal->integer(0) == value;
}

Term beside(Term term, Term other) { return term->isNumber ? term.castLike(other) : term; }

}  // namespace

Term integer(int64_t value) { return draft().integer(value); }

Term integers(ListOf<int64_t> values) {
  return draft().constant(
      Tensor::fromIntegers(Dtype::Int64, {std::ssize(values)}, Dims(values.begin(), values.end())));
}

Term scalar(double value, Dtype dtype) { return draft().constant(Tensor::full(dtype, {}, value)); }

Index::Index(int64_t value) : Term(integer(value)) {}

Operand::Operand(double value) : Term(scalar(value, Dtype::Float64)) { (*this)->isNumber = true; }

const Tensor* Term::literal() const { return slot_->stored && slot_->key.empty() ? &slot_->stored : nullptr; }

Term Term::op(const char* type) const { return op(type, {}, {}); }
Term Term::op(const char* type, Term other) const { return op(type, {other}, {}); }
Term Term::op(const char* type, ListOf<Term> others) const { return op(type, others, {}); }

Term Term::op(const char* type, ListOf<Term> others, Settings settings) const {
  Terms inputs = {*this};
  for (const Term other : others) inputs.push_back(other);
  return draft().op(type, inputs, settings)[0];
}

Term Term::like(double value) const { return Operand(value).castLike(*this); }
Term Term::castLike(Term other) const { return op("CastLike", other); }

Term Term::cast(Dtype dtype) const {
  if (const Tensor* known = literal()) return draft().constant(known->converted(dtype));
  return op("Cast", {}, {{"to", static_cast<int64_t>(models::dataTypeOf(dtype))}});
}

Term Term::isOf(Dtype dtype) const {
  return equal(op("DtypeOf"), integer(static_cast<int64_t>(models::dataTypeOf(dtype))));
}

Term Term::shape() const { return slot_->stored ? integers(slot_->stored.shape()) : op("Shape"); }
Term Term::shape(Index begin, Index end) const { return shape().slice(0, begin, end); }
Term Term::shapeFrom(Index begin) const { return shape(begin, kEnd); }
Term Term::size(Index axis) const { return shape().take(0, axis); }
Term Term::rank() const { return shape().count(); }

Term Term::count() const {
  return slot_->stored ? integer(static_cast<int64_t>(slot_->stored.size())) : op("Size");
}

Term Term::axis(Index axis) const {
  return axis.literal() != nullptr && axis.literal()->size() == 1 && axis.literal()->integer(0) >= 0
             ? Term(axis)
             : range(0, rank()).take(0, axis);
}

Term Term::reshape(Term shape) const { return op("Reshape", {shape}, {{"allowzero", 1}}); }

Term Term::flat() const {
  const Tensor* known = literal();
  return known == nullptr ? reshape(integers({-1}))
                          : draft().constant(known->reshaped({static_cast<int64_t>(known->size())}));
}

Term Term::item() const {
  const Tensor* known = literal();
  return known != nullptr && known->size() == 1 ? draft().constant(known->reshaped({}))
                                                : reshape(integers({}));
}

Term Term::merge(Index first, Index last) const {
  const Term end = isKnownToBe(last, -1) ? integer(kEnd) : axis(last) + 1;
  const Term merged = shape(first, end).reduce("ReduceProd", 0, true);
  return reshape(concat({shape(0, first), merged, shapeFrom(end)}));
}

Term Term::unmerge(Index axis, Term sizes) const {
  // A size of -1 is worked out from the axis alone, since the whole may have no elements.
  const Term rest = sizes.op("Abs").reduce("ReduceProd", 0, true);
  const Term exact = where(less(sizes, 0), size(axis) / maximum(rest, 1), sizes);
  return reshape(concat({shape(0, axis), exact, shapeFrom(this->axis(axis) + 1)}));
}

Term Term::unsqueeze(Index axis) const { return op("Unsqueeze", axis.flat()); }
Term Term::squeeze(Index axis) const { return op("Squeeze", axis.flat()); }
Term Term::permute(Term order) const { return op("Transpose", {}, {{"perm", order}}); }

Term Term::swap(Index first, Index second) const {
  const Term axes = range(0, rank());
  const Term swapped = axes.take(0, sizesOf({second, first}));
  return permute(axes.op("ScatterElements", {sizesOf({first, second}), swapped}));
}

Term Term::move(Index from, Index to) const {
  const Term axes = range(0, rank());
  const Term moved = axis(from);
  const Term others = concat({axes.slice(0, 0, moved), axes.slice(0, moved + 1, kEnd)});
  return permute(concat({others.slice(0, 0, axis(to)), moved.flat(), others.slice(0, axis(to), kEnd)}));
}

Term Term::slice(Index axis, Index begin, Index end) const { return slice(axis, begin, end, 1); }

Term Term::slice(Index axis, Index begin, Index end, Index step) const {
  if (isKnownToBe(begin, 0) && isKnownToBe(end, kEnd) && isKnownToBe(step, 1)) return *this;
  return op("Slice", {begin.flat(), end.flat(), axis.flat(), step.flat()});
}

Term Term::take(Index axis, Index indices) const {
  const Tensor* known = literal();
  const Tensor* index = indices.literal();
  if (known != nullptr && index != nullptr && index->shape().empty() && known->dtype() == Dtype::Int64 &&
      known->shape().size() == 1) {
    const int64_t size = known->shape()[0];
    const int64_t at = index->integer(0);
    if (at >= -size && at < size) return integer(known->integer(at < 0 ? at + size : at));
  }
  return op("Gather", {indices}, {{"axis", axis}});
}

Term Term::reduce(const char* type, Term axes, bool keepsAxes) const {
  return op(type, {axes}, {{"keepdims", keepsAxes}});
}

Term Term::reduce(const char* type, int64_t axis, bool keepsAxes) const {
  return reduce(type, integers({axis}), keepsAxes);
}

Term combine(const char* type, Operand a, Operand b) { return beside(a, b).op(type, beside(b, a)); }

Term negate(Term condition) {
  if (condition->negationOf) return condition->negationOf;
  const Term negation = condition.op("Not");
  negation->negationOf = condition;
  return negation;
}

Term where(Term condition, Operand a, Operand b) {
  return condition.op("Where", {beside(a, b), beside(b, a)});
}

Term remainder(Operand a, Operand b) { return combine("Mod", a, b); }

Term floorDivide(Operand a, Operand b) {
  // What is left divides exactly, but for the rounding of floats.
  return ((a - remainder(a, b)) / b).op("Round");
}

Term concat(ListOf<Term> parts, Index axis) { return draft().op("Concat", parts, {{"axis", axis}})[0]; }
Term concat(ListOf<Term> parts) { return concat(parts, 0); }

Term stack(ListOf<Term> parts, Index axis) {
  Terms raised;
  for (const Term part : parts) raised.push_back(part.unsqueeze(axis));
  return concat(raised, axis);
}

Term vectorOf(ListOf<Term> parts, Dtype dtype) {
  Terms flat;
  std::string bytes;
  bool isKnown = true;
  for (const Term part : parts) {
    flat.push_back(part.cast(dtype).flat());
    isKnown &= part.literal() != nullptr;
    if (isKnown) bytes += asText(flat.back()->stored.bytes());
    draft().spend(flat.back()->stored.size());
  }
  if (!isKnown) return concat(flat);
  const Tensor joined(dtype, {static_cast<int64_t>(bytes.size() / itemSize(dtype))});
  bytes.copy(joined.data<char>(), bytes.size());
  return draft().constant(joined);
}

Term sizesOf(std::initializer_list<Index> parts) {
  return vectorOf(Terms(parts.begin(), parts.end()), Dtype::Int64);
}

Term range(Index begin, Index end) { return begin.op("Range", {end, integer(1)}); }

Term either(Term condition, FunctionRef<Term()> whenTrue, FunctionRef<Term()> whenFalse) {
  const Term result = draft().newTerm(draft().block(), condition->dependsOnData);
  Block* branches[2];
  for (const bool isFirst : {true, false}) {
    Block& block = *(branches[isFirst ? 0 : 1] = &draft().newBlock());
    const Draft::Visit visit(draft(), block);
    block.results.push_back(isFirst ? whenTrue() : whenFalse());
    result->dependsOnData |= block.results[0]->dependsOnData;
  }
  draft().addIf(condition, *branches[0], *branches[1], {result});
  return result;
}

}  // namespace reflexarc::torch
