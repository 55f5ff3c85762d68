// Random numbers as functions of a key, so that gradients and branches that recompute them see the same ones.
#include "core/random.h"

#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Kernel randomKernel(const Node& node) {
  const Dtype dtype = node.type().dtype;
  const size_t keyCount = elementCount(node.inputs[0].shape());
  const size_t count = elementCount(node.list());
  return {[=, isNormal = node.number(1) != 0](void* const* data) {
    for (size_t key = 0; key < keyCount; ++key) {
      Random random(static_cast<const uint64_t*>(data[0])[key]);
      for (size_t i = 0; i < count; ++i) {
        Wide drawn{};
        if (isNormal) {
          drawn.real = random.normal();
        } else {
          // Rounding 53 bits to float32 could give 1.
          drawn.real =
              dtype == Dtype::Float32 ? static_cast<double>(random.bits() >> 40) * 0x1p-24 : random.uniform();
        }
        storeWide(&drawn, true, 1, dtype, data[1], key * count + i);
      }
    }
  }};
}

Kernel mixKeyKernel(const Node& node) {
  return elementwiseKernel(
      node, {nullptr, [](int64_t key, int64_t salt) {
               return static_cast<int64_t>(mixInto(static_cast<uint64_t>(key), static_cast<uint64_t>(salt)));
             }});
}

Value draw(const Value& key, const Shape& shape, Dtype dtype, bool isNormal) {
  if (dtype != Dtype::Float32 && dtype != Dtype::Float64)
    fail(ErrorCode::Dtype, "cannot draw {} numbers", dtype);
  return applyOne(prim::kRandom, {key},
                  {.lists = {shape}, .numbers = {static_cast<double>(dtype), isNormal ? 1.0 : 0.0}});
}

Value drawLike(const Value& key, const Value& like, bool isNormal) {
  return composite("random", {key, like},
                   [=](const Values& in) { return draw(in[0], in[1].shape(), in[1].dtype(), isNormal); });
}

}  // namespace

const Primitive prim::kRandom{
    .name = "random",
    .infer = [](const Node& node) -> Types {
      return {{static_cast<Dtype>(node.integer()), joinDims(node.inputs[0].shape(), node.list())}};
    },
    .batch = [](const Batched& b) { return rebuild(b.node, b.inputs); },
    .reference = randomKernel,
    .flags = Primitive::kPiecewiseConstant,
};

const Primitive prim::kMixKey{
    .name = "mixKey",
    .infer = broadcastInputs,
    .batch = batchElementwise,
    .reference = mixKeyKernel,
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
