#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/vector.h"

// The Python that TorchScript writes: every operator is a call, and a function returns only at its end.
namespace reflexarc::torch {

/// Also a type, as in `List[int]`.
struct Expression {
  enum class Form : uint8_t {
    Absent,
    Name,
    Integer,
    Real,
    Text,
    /// `parts[0].text`
    Attribute,
    /// `parts[0](parts[1], ...)`
    Call,
    /// `text=parts[0]`, among the arguments of a call.
    Keyword,
    /// `parts[0][parts[1], ...]`
    Subscript,
    Negation,
    Tuple,
    List,
    /// Keys and values in turn.
    Dict,
  };

  bool is(Form other) const { return form == other; }
  /// As in `a.b.c`; empty for anything but a name and its attributes.
  std::string dottedName() const;

  Form form = Form::Absent;
  std::string text;
  int64_t integer = 0;
  double real = 0;
  Vector<Expression> parts;
};

struct Parameter {
  std::string name;
  Expression type;
  Expression fallback;
};

struct Statement {
  enum class Form : uint8_t {
    /// Also an import, or a declaration that has no value.
    Pass,
    /// Syntax without a translation, which `name` shows. It is an error only if it is reached.
    Unreadable,
    Evaluate,
    Assign,
    Delete,
    Return,
    If,
    /// `for target in range(value)`
    For,
    While,
    With,
    Function,
    /// `value` is its base.
    Class,
  };

  bool is(Form other) const { return form == other; }

  Form form = Form::Pass;
  /// Of a function, a class, or what is declared or assigned.
  std::string name;
  Expression target;
  /// Of what is declared.
  Expression type;
  Expression value;
  Vector<Parameter> parameters;
  Vector<Statement> body;
  Vector<Statement> otherwise;
};

using Statements = Vector<Statement>;

/// Throws `format` for bad indentation or an open bracket, and `limit` for what nests too deeply.
Statements parseScript(std::string_view source);
/// The statement that defines, declares or assigns a name; null if there is none.
const Statement* findStatement(const Statements& statements, std::string_view name);

}  // namespace reflexarc::torch
