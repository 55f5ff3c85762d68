#pragma once

#include "core/nest.h"
#include "models/program/model.h"

namespace reflexarc::models {

/// Some of a model's inputs or outputs, as the nest that their paths describe.
struct Ports {
  /// The empty list, which stands for "no state".
  Ports() : structure(Structure::list({})) {}
  /// Of several with one path the first counts. Throws `format` for paths that make no nest.
  Ports(const Vector<ValueInfo>& values, const Dims& chosen);

  Structure structure;
  /// For each leaf, its place among the values.
  Dims places;
};

/// The place of the value that users call `name`; the count of values if there is none.
size_t findPort(const Vector<ValueInfo>& values, std::string_view name);
/// As `findPort`, but throws `structure` where there is none: `option` names the `kind`, but the model has...
size_t expectPort(const Vector<ValueInfo>& values, std::string_view name, const char* option,
                  const char* kind);

/// In the computed dtype, float32 if none is given. An unknown rank is taken for two unknown sizes.
TensorType recordedType(const ValueType& type);

}  // namespace reflexarc::models
