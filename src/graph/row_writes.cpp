#include "graph/row_writes.h"

#include "graph/primitives.h"

namespace reflexarc {
namespace {

const Value& originOf(const Value& value) {
  const Value* origin = &value;
  while (const std::optional<size_t> basis = basisOf(*origin)) origin = &(*origin)->inputs[*basis];
  return *origin;
}

}  // namespace

std::optional<size_t> basisOf(const Value& value) {
  if (value->is(prim::kScatter) || value->is(prim::kReshape)) return 0;
  if (!value->is(prim::kCond)) return std::nullopt;
  const Vector<Body>& bodies = value->attributes.bodies;
  const Value& whenTrue = originOf(bodies[0].outputs[value.index()]);
  const Value& whenFalse = originOf(bodies[1].outputs[value.index()]);
  for (size_t i = 0; i < bodies[0].parameters.size(); ++i) {
    if (bodies[0].parameters[i] == whenTrue && bodies[1].parameters[i] == whenFalse) return i + 1;
  }
  return std::nullopt;
}

VariablePtr variableBehind(const Value& value) {
  const Value& origin = originOf(value);
  return origin->is(prim::kPlaceholder) ? origin->attributes.variable : nullptr;
}

}  // namespace reflexarc
