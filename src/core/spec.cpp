#include "core/spec.h"

#include "core/strided.h"
#include "core/tensor_input.h"

namespace reflexarc {
namespace {

bool looksLikeSpec(const Dynamic& value) {
  if (!value.is(Dynamic::Kind::Map) || !value["shape"].is(Dynamic::Kind::List)) return false;
  const Dynamic first = value["shape"].at(0);
  return !first.is(Dynamic::Kind::Map) && !first.is(Dynamic::Kind::List);
}

/// A number for a scalar, else nested arrays.
Dynamic plainBound(const Tensor& bound, size_t axis, size_t& next) {
  if (axis == bound.shape().size()) return bound.real(next++);
  Dynamic::List items;
  for (int64_t i = 0; i < bound.shape()[axis]; ++i) items.push_back(plainBound(bound, axis + 1, next));
  return items;
}

Dynamic plainBound(const Tensor& bound) {
  size_t next = 0;
  return plainBound(bound, 0, next);
}

}  // namespace

Spec Spec::bounded(TensorType type, const Tensor& minimum, const Tensor& maximum) {
  Spec spec(std::move(type));
  spec.minimum = minimum.converted(Dtype::Float64);
  spec.maximum = maximum.converted(Dtype::Float64);
  const Shape both = broadcastShapes(minimum.shape(), maximum.shape());
  if (!compatible(broadcastShapes(both, spec.shape), spec.shape)) {
    fail(ErrorCode::Shape, "bounds of shape {} do not broadcast to {}", both, spec.shape);
  }
  const StridedLoop loop(both,
                         {broadcastStrides(minimum.shape(), both), broadcastStrides(maximum.shape(), both)});
  for (StridedCursor at(loop, 1); at.next();) {
    const double low = spec.minimum.real(at.offset(0));
    const double high = spec.maximum.real(at.offset(1));
    if (!(low <= high)) fail(ErrorCode::Structure, "the minimum {} is above the maximum {}", low, high);
  }
  return spec;
}

Spec specFrom(const Dynamic& value) {
  if (!value.is(Dynamic::Kind::Map) || value["shape"].isNull()) {
    fail(ErrorCode::Structure, "expected a spec, as in { shape, dtype }, got {}", value.describe());
  }
  TensorType type{value["dtype"].dtypeOr(Dtype::Float32), value["shape"].asShape()};
  if (value["min"].isNull() && value["max"].isNull()) return type;
  const auto bound = [&](const char* key, double fallback) {
    return tensorFrom(value[key].isNull() ? fallback : value[key], Dtype::Float64);
  };
  return Spec::bounded(std::move(type), bound("min", 0), bound("max", 1));
}

Nest<Spec> specsFrom(const Dynamic& value) {
  Dynamic::List leaves;
  Structure structure = Structure::of(value, looksLikeSpec, leaves);
  std::vector<Spec> specs;
  for (const Dynamic& leaf : leaves) specs.push_back(specFrom(leaf));
  return {std::move(structure), std::move(specs)};
}

Dynamic toDynamic(const Spec& spec) {
  Dynamic result =
      Dynamic::map({{"shape", Dynamic::fromShape(spec.shape)}, {"dtype", dtypeName(spec.dtype)}});
  if (spec.isBounded()) {
    result.set("min", plainBound(spec.minimum));
    result.set("max", plainBound(spec.maximum));
  }
  return result;
}

Dynamic toDynamic(const Nest<Spec>& specs) {
  Dynamic::List leaves;
  for (const Spec& spec : specs.leaves) leaves.push_back(toDynamic(spec));
  return specs.structure.pack(leaves, false);
}

}  // namespace reflexarc
