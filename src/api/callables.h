#pragma once

#include "api/dynamic.h"
#include "runtime/callable.h"

// Makes and calls callables with arguments as a caller wrote them.
namespace reflexarc {

/// Other keys than the options' and `otherKeys` throw `structure`.
CallableOptions callableOptionsFrom(const Dynamic& options, std::string_view otherKeys,
                                    OnUnusedInput byDefault);
/// From `{ inputs, outputs, ...options }`.
CallableDefinition callableDefinitionFrom(const Dynamic& definition);

/// Checks and converts the arguments of a call. An optional input that is left out gives an empty Tensor.
Vector<Tensor> inputsFrom(const Callable& callable, const Dynamic::List& arguments);

/// Takes Null for all rows, row numbers, or one boolean a row.
void resetFrom(Callable& callable, const Dynamic& rows);
void reindexFrom(Callable& callable, const Dynamic& rows);
/// Takes a nest of tensors, or Null to reset.
void setStateFrom(Callable& callable, const Dynamic& values);

}  // namespace reflexarc
