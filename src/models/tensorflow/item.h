#pragma once

#include "models/tensorflow/graph_def.h"
#include "models/tensorflow/term.h"

namespace reflexarc::tensorflow {

/// A variable of the file. It outlives a translation, which may find out only at its end that it is state.
struct Variable {
  std::string key;
  /// Empty until the checkpoint or the initialiser has given it.
  Tensor initial;
  bool isTrainable = true;
  bool isWritten = false;
};

/// By the name that their handles share.
using Variables = std::map<std::string, Variable, std::less<>>;

/// What one edge of a TensorFlow graph carries.
struct Item {
  enum class Kind : uint8_t {
    /// What only assertions, savers and gradients read, and the result of an operator that has none.
    Nothing,
    Tensor,
    Complex,
    /// A tensor list or tensor array, held as one tensor with a leading axis.
    List,
    Handle,
    Strings,
    /// Stands for every result of an operator that has no translation.
    Unsupported,
  };

  struct Write {
    Term index;
    Term element;
  };

  Item() = default;
  Item(const Term& tensor) : kind(tensor ? Kind::Tensor : Kind::Nothing), value(tensor) {}
  Item(Kind kind, const Term& value) : kind(kind), value(value) {}
  static Item complex(const Term& real, const Term& imaginary);
  /// From a last axis of 2.
  static Item fromPairs(const Term& pairs);

  bool is(Kind other) const { return kind == other; }

  Kind kind = Kind::Nothing;
  /// Of a complex one, the real part.
  Term value;
  Term imaginary;
  Variable* variable = nullptr;
  /// For a tensor that comes straight from the checkpoint, its key.
  Names strings;

  // Of a list.
  /// Not yet in `value`. A loop that only writes to a list gathers them, and does not carry the list.
  Vector<Write> writes;
  /// Whether `value` may be zeros that still have to be broadcast to the shape of the elements.
  bool isBlank = false;
  /// Whether a write past its end makes it longer.
  bool grows = false;
};

using Items = Vector<Item>;

}  // namespace reflexarc::tensorflow
