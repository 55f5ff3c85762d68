#include "models/program/emit.h"

namespace reflexarc::models {

Ref emit(ModelBuilder& builder, const char* type, RefList inputs) { return builder.op(type, inputs); }

Ref emit(ModelBuilder& builder, const char* type, RefList inputs, const Attribute& attribute) {
  return builder.op(type, inputs, AttributeList(1, attribute));
}

Ref emit(ModelBuilder& builder, const char* type, RefList inputs, const char* attribute, int64_t value) {
  return emit(builder, type, inputs, Attribute(attribute, value));
}

Ref concat(ModelBuilder& builder, const Refs& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0]
                           : builder.op("Concat", parts, AttributeList(1, Attribute("axis", axis)));
}

Ref addAxis(ModelBuilder& builder, Ref x, int64_t axis) {
  return emit(builder, "Unsqueeze", {x, builder.integer(axis)});
}
Ref dropAxis(ModelBuilder& builder, Ref x, int64_t axis) {
  return emit(builder, "Squeeze", {x, builder.integer(axis)});
}

}  // namespace reflexarc::models
