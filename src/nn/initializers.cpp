#include "nn/initializers.h"

#include <algorithm>
#include <cmath>

#include "core/convert.h"

namespace reflexarc::nn {
namespace {

Tensor draw(const TensorType& type, const Initializer& initializer, uint64_t seed) {
  if (initializer.noise == Initializer::Noise::None)
    return Tensor::full(type.dtype, type.shape, initializer.offset);
  const Tensor tensor(type.dtype, type.shape);
  Random random(seed);
  constexpr size_t kBlock = 256;
  double block[kBlock];
  for (size_t done = 0; done < tensor.size(); done += kBlock) {
    const size_t count = std::min(kBlock, tensor.size() - done);
    for (size_t i = 0; i < count; ++i) {
      const bool isNormal = initializer.noise == Initializer::Noise::Normal;
      block[i] =
          initializer.offset + initializer.width * (isNormal ? random.normal() : random.uniform(-1, 1));
    }
    storeReals(block, 1, count, type.dtype, tensor.data() + done * itemSize(type.dtype));
  }
  return tensor;
}

}  // namespace

Initializer Initializer::forFanIn(int64_t fanIn) {
  return uniform(1 / std::sqrt(static_cast<double>(std::max<int64_t>(fanIn, 1))));
}

Initializer Initializer::glorot(const Shape& shape) {
  const size_t rank = shape.size();
  const int64_t fans = rank == 0   ? 2
                       : rank == 1 ? 2 * shape[0]
                                   : (shape[rank - 2] + shape[rank - 1]) * elementCount(shape, 0, rank - 2);
  return uniform(std::sqrt(6 / static_cast<double>(std::max<int64_t>(fans, 1))));
}

VariablePtr lazyVariable(Context& context, std::string name, const TensorType& type,
                         Variable::Initializer first, bool trainable) {
  if (!isKnown(type.shape)) {
    fail(ErrorCode::Shape, "variable \"{}\" needs a shape with known sizes, got {}", name, type.shape);
  }
  type.byteCount();
  return std::make_shared<Variable>(context, type, std::move(first), std::move(name), trainable);
}

VariablePtr makeVariable(Context& context, std::string name, const TensorType& type, Initializer initializer,
                         bool trainable) {
  const uint64_t seed = context.drawSeed();
  return lazyVariable(
      context, std::move(name), type, [type, initializer, seed] { return draw(type, initializer, seed); },
      trainable);
}

}  // namespace reflexarc::nn
