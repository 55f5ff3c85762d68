// Random numbers as functions of a key, so that gradients and branches that recompute them see the same ones.
#include "graph/ops/rules.h"
#include "kernels/general.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Kernel randomKernel(const Node& node) {
  const auto& [shape, dtype, isNormal] = node.as<prim::Drawing>();
  Kernel kernel{kernels::Routine::Draw, elementCount(node.inputs[0].shape())};
  kernel.add(kernels::DrawOf<int64_t>{dtype, isNormal, elementCount(shape)});
  return kernel;
}

Value draw(const Value& key, const Shape& shape, Dtype dtype, bool isNormal) {
  if (dtype != Dtype::Float32 && dtype != Dtype::Float64)
    fail(ErrorCode::Dtype, "cannot draw {} numbers", dtype);
  return applyOne(prim::kRandom, {key}, {prim::Drawing{shape, dtype, isNormal}});
}

Value drawLike(const Value& key, const Value& like, bool isNormal) {
  return composite("random", {key, like},
                   [=](const Values& in) { return draw(in[0], in[1].shape(), in[1].dtype(), isNormal); });
}

}  // namespace

const Primitive prim::kRandom{
    .name = "random",
    .infer = [](const Node& node) -> Types {
      const auto& drawing = node.as<Drawing>();
      return {{drawing.dtype, joinDims(node.inputs[0].shape(), drawing.shape)}};
    },
    .batch = [](const Batched& b) { return rebuild(b.node, b.inputs); },
    .reference = randomKernel,
    .flags = Primitive::kPiecewiseConstant,
};

const Primitive prim::kSessionKey{.name = "randomKey", .flags = Primitive::kRecordedOnly};

namespace ops {

Value randomKey() {
  if (scope().stage != Stage::Recording)
    fail(ErrorCode::Structure, "a random key is taken inside a composite; pass it in");
  Value key = applyTyped(prim::kSessionKey, {}, {}, {{Dtype::Int64, {}}})[0];
  for (const Value& row : scope().rowNumbers) key = mixKey(key, row);
  return key;
}

Value mixKey(const Value& key, const Operand& salt) { return applyOne(prim::kMixKey, promoted(key, salt)); }

Value uniform(const Value& key, const Shape& shape, Dtype dtype) { return draw(key, shape, dtype, false); }
Value normal(const Value& key, const Shape& shape, Dtype dtype) { return draw(key, shape, dtype, true); }
Value uniformLike(const Value& key, const Value& like) { return drawLike(key, like, false); }
Value normalLike(const Value& key, const Value& like) { return drawLike(key, like, true); }

Value categorical(const Value& key, const Value& logits) {
  // Gumbel's trick, in float64: float32 noise is too coarse for rare classes, and for large logits.
  const Value wide = cast(logits, Dtype::Float64);
  return argMax(wide - log(-log(maximum(uniformLike(key, wide), 0x1p-54))), -1);
}

}  // namespace ops
}  // namespace reflexarc
