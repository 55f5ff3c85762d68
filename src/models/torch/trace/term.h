#pragma once

#include "models/program/builder.h"
#include "models/torch/trace/borrowed.h"

namespace reflexarc::torch {

class Draft;
struct Block;
struct Slot;
struct Setting;
struct Index;
class Term;

using Terms = Vector<Term>;
using Settings = ListOf<Setting>;

/// A tensor of the draft, whose shape and dtype are known only when the model is lowered. The default one
/// leaves out an optional input. Axes may be negative.
class Term {
 public:
  Term() = default;
  explicit Term(Slot& slot) : slot_(&slot) {}

  explicit operator bool() const { return slot_ != nullptr; }
  bool operator==(const Term&) const = default;
  Slot* operator->() const { return slot_; }
  /// Null unless it is a literal. A variable is none.
  const Tensor* literal() const;

  /// An operator of the neutral model, with this as its first input.
  Term op(const char* type) const;
  Term op(const char* type, Term other) const;
  Term op(const char* type, ListOf<Term> others) const;
  Term op(const char* type, ListOf<Term> others, Settings settings) const;

  /// A scalar of this dtype.
  Term like(double value) const;
  Term cast(Dtype dtype) const;
  Term castLike(Term other) const;
  Term isOf(Dtype dtype) const;

  Term shape() const;
  /// The sizes of the axes from `begin` up to `end`.
  Term shape(Index begin, Index end) const;
  Term shapeFrom(Index begin) const;
  Term size(Index axis) const;
  Term rank() const;
  Term count() const;
  /// `axis`, counted from the front.
  Term axis(Index axis) const;

  Term reshape(Term shape) const;
  Term flat() const;
  /// The one element.
  Term item() const;
  /// Makes one axis of those from `first` to `last`, both included.
  Term merge(Index first, Index last) const;
  /// Makes axes of these sizes from one.
  Term unmerge(Index axis, Term sizes) const;
  Term expand(Term shape) const { return op("Expand", shape); }
  Term unsqueeze(Index axis) const;
  Term squeeze(Index axis) const;
  Term permute(Term order) const;
  Term swap(Index first, Index second) const;
  Term move(Index from, Index to) const;
  Term slice(Index axis, Index begin, Index end) const;
  Term slice(Index axis, Index begin, Index end, Index step) const;
  Term take(Index axis, Index indices) const;
  /// `type` is a reduction, and no axes mean all.
  Term reduce(const char* type, Term axes, bool keepsAxes) const;
  Term reduce(const char* type, int64_t axis, bool keepsAxes) const;

 private:
  Slot* slot_ = nullptr;
};

/// Past the end of any axis.
inline constexpr int64_t kEnd = INT64_MAX;

/// A term, or an integer that stands for an int64 scalar.
struct Index : Term {
  Index(Term term) : Term(term) {}
  Index(int64_t value);
};

/// A term, or a number that takes the dtype of the term beside it.
struct Operand : Term {
  Operand(Term term) : Term(term) {}
  Operand(double value);
};

/// An attribute of an operator. One of integers may be a term, as long as that follows from shapes.
struct Setting {
  Setting(const char* name, Term value) : name(name), value(value) {}
  template <std::integral T>
  Setting(const char* name, T value) : Setting(name, Index(value)) {}
  Setting(const char* name, double value) : Setting(name, Operand(value)) {}
  /// The text must last as long as the draft.
  Setting(const char* name, std::string_view text) : name(name), text(text) {}

  const char* name;
  Term value;
  std::optional<std::string_view> text;
};

// Literals.
Term integer(int64_t value);
Term integers(ListOf<int64_t> values);
Term scalar(double value, Dtype dtype);

/// An operator of two inputs of one dtype.
Term combine(const char* type, Operand a, Operand b);
inline Term operator+(Operand a, Operand b) { return combine("Add", a, b); }
inline Term operator-(Operand a, Operand b) { return combine("Sub", a, b); }
inline Term operator*(Operand a, Operand b) { return combine("Mul", a, b); }
/// Integers round toward zero.
inline Term operator/(Operand a, Operand b) { return combine("Div", a, b); }
inline Term equal(Operand a, Operand b) { return combine("Equal", a, b); }
inline Term less(Operand a, Operand b) { return combine("Less", a, b); }
inline Term maximum(Operand a, Operand b) { return combine("Max", a, b); }
inline Term minimum(Operand a, Operand b) { return combine("Min", a, b); }
Term negate(Term condition);
Term where(Term condition, Operand a, Operand b);
/// Python's `//` and `%`.
Term floorDivide(Operand a, Operand b);
Term remainder(Operand a, Operand b);

Term concat(ListOf<Term> parts, Index axis);
Term concat(ListOf<Term> parts);
Term stack(ListOf<Term> parts, Index axis);
/// One vector of scalars and vectors.
Term vectorOf(ListOf<Term> parts, Dtype dtype);
Term sizesOf(std::initializer_list<Index> parts);
Term range(Index begin, Index end);
/// One of two terms, of which only the chosen one is computed.
Term either(Term condition, FunctionRef<Term()> whenTrue, FunctionRef<Term()> whenFalse);

}  // namespace reflexarc::torch
