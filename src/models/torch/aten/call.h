#pragma once

#include "models/torch/trace/tracer.h"

namespace reflexarc::torch {

/// What an operator's translation sees of one call. An argument that was left out is None. Asking for one
/// of another type throws `unsupported`, since that is an overload without a translation.
class Call {
 public:
  Call(Tracer& tracer, std::string_view name, bool isInPlace, const Values& arguments)
      : tracer(tracer), draft(tracer.draft), name(name), isInPlace(isInPlace), arguments_(arguments) {}

  size_t count() const { return arguments_.size(); }
  /// As it was given, even if it is a Maybe.
  const Value& raw(size_t at) const { return at < arguments_.size() ? arguments_[at] : none_; }
  const Value& operator[](size_t at) const { return tracer.resolved(raw(at)); }
  bool has(size_t at) const { return !(*this)[at].is(Kind::None); }
  bool isTensor(size_t at) const { return (*this)[at].is(Kind::Tensor); }

  /// A number gives a scalar.
  Term tensor(size_t at) const { return tracer.termOf((*this)[at]); }
  Term optionalTensor(size_t at) const { return has(at) ? tensor(at) : Term(); }
  Terms tensors(size_t at) const;
  /// A tensor or a number, in the dtype of `like`.
  Term tensorLike(size_t at, Term like) const { return tensor(at).castLike(like); }
  Term tensorLike(size_t at, Term like, double fallback) const;
  /// A tensor as int64 or as bool. An input of the model that is used so gets that dtype.
  Term indices(size_t at) const { return usedAs(tensor(at), Dtype::Int64); }
  Term mask(size_t at) const { return usedAs(tensor(at), Dtype::Bool); }

  /// An int64 scalar.
  Term integer(size_t at) const;
  Term integer(size_t at, int64_t fallback) const { return has(at) ? integer(at) : torch::integer(fallback); }
  /// An int64 vector, from a list or from one int.
  Term integers(size_t at) const { return tracer.vectorOf((*this)[at]); }
  /// `count` ints, from as many or from one. An empty list stands for the fallback too.
  Term integers(size_t at, int64_t count, int64_t fallback) const;

  // These must be known before any call.
  int64_t knownInteger(size_t at, int64_t fallback) const;
  double knownReal(size_t at, double fallback) const;
  /// A null character follows it.
  std::string_view text(size_t at, const char* fallback) const;
  /// Need not be: the operator is then translated for both values.
  bool flag(size_t at, bool fallback = false) const {
    return has(at) ? tracer.decide((*this)[at]) : fallback;
  }

  /// `x` in the dtype that an argument names; as it is for None.
  Term inDtype(Term x, size_t at) const;
  /// The arguments at these places, in the dtype that PyTorch computes them in.
  const Terms& promoted(std::initializer_list<size_t> places, bool asFloats = false) const;
  /// The digit in a name such as `conv2d`.
  int64_t spatialRank() const;

  Tracer& tracer;
  Draft& draft;
  /// Without the underscore of an in-place form.
  std::string_view name;
  bool isInPlace;

 private:
  Term usedAs(Term tensor, Dtype dtype) const;

  const Values& arguments_;
  Value none_;
};

/// Integers and bools become float32.
Term asFloat(Term x);
/// Bools and narrow integers become int64, as for a sum.
Term widened(Term x);
/// The dtype for a number of `c10::ScalarType`, if there is one.
std::optional<Dtype> dtypeOfScalarType(int64_t number);
/// The number of `c10::ScalarType` that a tensor has.
Term scalarTypeOf(Term tensor);

}  // namespace reflexarc::torch
