#pragma once

#include "models/program/builder.h"

namespace reflexarc::tensorflow {

using models::AttributeList;
using models::ModelBuilder;
using models::Ref;
using models::Refs;

/// A value of the model together with its builder, so that translations read as formulas. Nothing is known
/// of its shape or rank, but arithmetic on them is folded away when the model is lowered.
class Term {
 public:
  Term() = default;
  Term(ModelBuilder& builder, Ref ref) : builder_(&builder), ref_(ref) {}

  explicit operator bool() const { return static_cast<bool>(ref_); }
  bool operator==(const Term& other) const { return ref_ == other.ref_; }
  Ref ref() const { return ref_; }
  ModelBuilder& builder() const { return *builder_; }
  /// Another value of the same model.
  Term sibling(Ref other) const { return {*builder_, other}; }
  /// Null unless it is a constant.
  const Tensor* constant() const { return builder_->constantOf(ref_); }
  /// An integer attribute that has this value.
  models::Attribute asAttribute(const char* name) const;

  Term cast(Dtype dtype) const;
  /// As an int64 vector.
  Term asSizes() const;
  Term flattened() const;
  Term unsqueeze(int64_t axis) const;
  Term permute(const Dims& order) const;
  Term slice(int64_t axis, int64_t begin, int64_t end = INT64_MAX, int64_t step = 1) const;
  /// Item `index` of an axis, which goes.
  Term select(int64_t axis, int64_t index) const;

  // Each is an int64 vector.
  Term shape(int64_t begin = 0, int64_t end = INT32_MAX) const;
  Term size(int64_t axis) const;
  Term rank() const { return shape().shape(); }

 private:
  ModelBuilder* builder_ = nullptr;
  Ref ref_;
};

using Terms = Vector<Term>;

/// A term, a list that becomes an int64 vector, or a number, which takes the dtype of the last term beside
/// it.
struct Operand {
  Operand(const Term& term) : term(term) {}
  Operand(double number) : number(number) {}
  Operand(Dims list) : list(std::move(list)) {}

  Term term;
  std::optional<double> number;
  std::optional<Dims> list;
};

using Operands = Vector<Operand>;

/// An operator of the neutral model. At least one operand must be a term.
Term op(std::string_view type, const Operands& operands, const AttributeList& attributes = {});
Terms opWithOutputs(size_t count, std::string_view type, const Operands& operands,
                    const AttributeList& attributes = {});
Refs refsOf(const Terms& terms);
Terms termsOf(ModelBuilder& builder, const Refs& refs);

Term operator+(const Operand& a, const Operand& b);
Term operator-(const Operand& a, const Operand& b);
Term operator*(const Operand& a, const Operand& b);
Term operator/(const Operand& a, const Operand& b);
Term operator-(const Term& x);
Term less(const Operand& a, const Operand& b);
Term equal(const Operand& a, const Operand& b);
Term where(const Term& condition, const Operand& whenTrue, const Operand& whenFalse);
Term clip(const Term& x, const Operand& low, const Operand& high);

Term reshape(const Term& x, const Operand& shape);
Term concat(const Operands& parts, int64_t axis = 0);
Term stack(const Terms& parts, int64_t axis = 0);
Term gather(const Term& x, const Term& indices, int64_t axis = 0);
/// `type` is as in `ReduceSum`.
Term reduce(std::string_view type, const Term& x, const Operand& axes, bool keepsAxes = false);
/// A shape filled with `value`, in the dtype of `like`.
Term filled(const Operand& shape, double value, const Term& like);
/// 0, 1, ... up to `count`, which has one element.
Term countTo(const Term& count);
/// Appends axes of size 1 until it has the rank of `like`.
Term alignFront(const Term& x, const Term& like);
Term swapLastAxes(const Term& x);
Term atan2(const Term& y, const Term& x);

}  // namespace reflexarc::tensorflow
