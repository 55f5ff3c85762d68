#pragma once

#include <map>
#include <span>

#include "core/error.h"
#include "models/torch/trace/term.h"

namespace reflexarc::torch {

struct Cell;
struct Instance;
struct View;
struct Value;

using Values = Vector<Value>;
using Items = std::span<const Value>;

/// A Python value, as far as it is known before any call. All that it points to belongs to the tracer.
struct Value {
  enum class Kind : uint8_t {
    /// A variable that has not been assigned.
    Unset,
    /// What TorchScript assigns on a path that never reads it.
    Uninitialized,
    /// Has no translation, for the reason in `text`.
    Unknown,
    None,
    /// These three are known, unless they have a `term`.
    Bool,
    Integer,
    Real,
    /// Its `items` are the numbers that belong at each `{}`. Where it varies, `term` is its length.
    Text,
    Tuple,
    /// These three can change, so they are held in a `cell`.
    Tensor,
    List,
    Dict,
    Instance,
    /// A complex tensor: `term` has a last axis for its two parts.
    Complex,
    /// A dotted name in `text`. With an `instance`, one of its methods.
    Name,
    /// `items[0]`, unless `term` is true: then it is `items[1]`, which is None or an empty tensor.
    Maybe,

    // What cells hold, beside a Tuple for a list and a Tuple of keys and values in turn for a dict.

    /// The elements of a tensor. An operator may give one for a new tensor.
    Data,
    View,
    /// A list of numbers of the kind `element`, as one `term`.
    Vector,
    /// A list of tensors, as one `term`.
    Sequence,
  };

  Value() = default;
  Value(Kind kind) : kind(kind) {}
  Value(Term data) : kind(Kind::Data), term(data) {}
  static Value ofBool(bool value);
  static Value ofInteger(int64_t value);
  static Value ofReal(double value);
  /// A number from a scalar of its dtype.
  static Value of(Kind kind, Term term);

  bool is(Kind other) const { return kind == other; }
  bool isNumber() const { return kind >= Kind::Bool && kind <= Kind::Real; }
  bool isKnownNumber() const { return isNumber() && !term; }
  bool isListOrTuple() const { return is(Kind::List) || is(Kind::Tuple); }
  /// As in `a list`.
  const char* describe() const;

  Kind kind = Kind::None;
  Kind element = Kind::Integer;
  /// A known number is in both.
  int64_t integer = 0;
  double real = 0;
  Term term;
  std::string_view text;
  Items items;
  Cell* cell = nullptr;
  Instance* instance = nullptr;
  View* view = nullptr;
};

using Kind = Value::Kind;

/// The dtype that holds numbers of a kind.
Dtype dtypeOfKind(Kind kind);
/// Whether both are the same for certain.
bool isSame(const Value& a, const Value& b);

/// A place whose content changes: a variable, an attribute, or the inside of a tensor, list or dict.
struct Cell {
  /// Another tensor that may share this one's memory, and what it held when they parted.
  struct Alias {
    Cell* root;
    Term seen;
  };

  Value content = Kind::Unset;
  /// How many branches and loops had begun before it was made.
  size_t birth = 0;
  /// Its dotted path, if it is a part of the stored module.
  std::string path;
  bool isWritten = false;
  /// Whether it has been read while it could still hold its first content.
  bool isFirstContentRead = false;
  Vector<Alias> aliases;
  /// Makes the item under a key on request, for as long as the list or dict has not been written.
  std::function<Value(const Value& key)> supply;
};

/// A tensor that shows the memory of another.
struct View {
  using Read = std::function<Term(Term base)>;
  /// Gives the base with the view's elements replaced.
  using Write = std::function<Term(Term base, Term elements)>;

  Cell* base = nullptr;
  Read read;
  /// May be empty: then the elements are scattered, which is slower.
  Write write;
  bool isContiguous = true;
  Term lastBase;
  Term lastResult;
};

struct Instance {
  std::string className;
  std::string path;
  size_t birth = 0;
  std::map<std::string, Cell*, std::less<>> attributes;
};

/// The model's code raises an exception here.
struct Raised {
  Value message;
  /// Whether it stands for a part that has no translation.
  bool isUnsupported = false;
};

/// Throws `unsupported` with only the cause: whoever catches it adds the operator's name.
template <class... Args>
[[noreturn]] void refuse(const char* pattern, const Args&... args) {
  fail(ErrorCode::Unsupported, pattern, args...);
}

}  // namespace reflexarc::torch
