#pragma once

#include "models/torch/aten/call.h"

namespace reflexarc::torch {

/// One or more of PyTorch's operators, with all their overloads. In-place forms and `out=` need no row.
struct AtenOperator {
  /// Separated by spaces, as the parameters are.
  const char* names;
  /// In the order of the positional arguments; `a|b` has two names. A last `...` takes any more.
  const char* parameters;
  /// Gives a term for a new tensor.
  Value (*translate)(const Call&);
};

using AtenOperators = std::span<const AtenOperator>;

AtenOperators elementwiseOperators();
AtenOperators activationOperators();
AtenOperators creationOperators();
AtenOperators viewOperators();
AtenOperators shapeOperators();
AtenOperators indexingOperators();
AtenOperators reductionOperators();
AtenOperators productOperators();
AtenOperators normalizationOperators();
AtenOperators windowOperators();
AtenOperators recurrentOperators();
AtenOperators attentionOperators();
AtenOperators signalOperators();
/// Those with a complex tensor first.
AtenOperators complexOperators();
/// Those on Python's own values: on numbers alone; with a list, dict or string first; and on anything.
AtenOperators numberOperators();
AtenOperators containerOperators();
AtenOperators builtinOperators();
/// Those that are written in TorchScript, in script/decompositions.cpp. The row lasts as long as the tracer.
std::optional<AtenOperator> findDecomposition(Tracer& tracer, std::string_view name);

struct Arguments {
  Values positional;
  Vector<std::pair<std::string_view, Value>> keywords;
};

/// Translates one call; `name` has no namespace or overload. Without a translation, that is noted, and the
/// result is Unknown.
Value callOperator(Tracer& tracer, std::string_view name, const Arguments& arguments);
Value callOperator(Tracer& tracer, std::string_view name, Items positional);
Value callOperator(Tracer& tracer, std::string_view name, const Value& a);
Value callOperator(Tracer& tracer, std::string_view name, const Value& a, const Value& b);

/// The items of a tuple or list that must have `count` of them.
Values unpack(Tracer& tracer, const Value& value, size_t count);

}  // namespace reflexarc::torch
