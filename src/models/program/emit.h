#pragma once

#include "models/program/builder.h"

// `ModelBuilder::op` without a vector at each place that calls it, for code in the main download.
namespace reflexarc::models {

using RefList = std::initializer_list<Ref>;

Ref emit(ModelBuilder& builder, const char* type, RefList inputs);
Ref emit(ModelBuilder& builder, const char* type, RefList inputs, const Attribute& attribute);
/// With one integer attribute.
Ref emit(ModelBuilder& builder, const char* type, RefList inputs, const char* attribute, int64_t value);
Ref concat(ModelBuilder& builder, const Refs& parts, int64_t axis);
Ref addAxis(ModelBuilder& builder, Ref x, int64_t axis);
Ref dropAxis(ModelBuilder& builder, Ref x, int64_t axis);

}  // namespace reflexarc::models
