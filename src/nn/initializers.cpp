#include "nn/initializers.h"

#include <algorithm>
#include <cmath>

#include "core/convert.h"

namespace reflexarc::nn {
namespace {

/// Gram-Schmidt on normal numbers, which makes every orthogonal matrix as likely as any other.
Tensor drawOrthogonal(const TensorType& type, const Initializer& initializer, Random& random) {
  const Tensor tensor(type.dtype, type.shape);
  const size_t rows = std::max<size_t>(initializer.rows, 1);
  const size_t columns = tensor.size() / rows;
  const size_t length = std::max(rows, columns);
  const Tensor vectors(Dtype::Float64, type.shape);
  double* const first = vectors.data<double>();
  for (double* vector = first; vector < first + tensor.size(); vector += length) {
    for (size_t i = 0; i < length; ++i) vector[i] = random.normal();
    for (const double* other = first; other <= vector; other += length) {
      double overlap = 0;
      for (size_t i = 0; i < length; ++i) overlap += vector[i] * other[i];
      // Last of all, a share of itself is taken away to leave a length of 1.
      const double share = other == vector ? 1 - 1 / std::sqrt(overlap) : overlap;
      for (size_t i = 0; i < length; ++i) vector[i] -= share * other[i];
    }
  }
  for (size_t i = 0; i < tensor.size(); ++i) first[i] *= initializer.width;
  const bool isTall = rows > columns;
  for (size_t row = 0; row < rows; ++row) {
    storeReals(first + (isTall ? row : row * columns), isTall ? static_cast<ptrdiff_t>(rows) : 1, columns,
               type.dtype, tensor.data() + row * columns * itemSize(type.dtype));
  }
  return tensor;
}

Tensor draw(const TensorType& type, const Initializer& initializer, uint64_t seed) {
  if (initializer.noise == Initializer::Noise::None)
    return Tensor::full(type.dtype, type.shape, initializer.offset);
  Random random(seed);
  if (initializer.noise == Initializer::Noise::Orthogonal) return drawOrthogonal(type, initializer, random);
  const Tensor tensor(type.dtype, type.shape);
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
