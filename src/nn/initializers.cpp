#include "nn/initializers.h"

#include <algorithm>
#include <cmath>

#include "api/tensor_input.h"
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

VariablePtr lazyVariable(Context& context, std::string name, const TensorType& type,
                         Variable::Initializer first, bool trainable) {
  if (!isKnown(type.shape)) {
    fail(ErrorCode::Shape, "variable \"{}\" needs a shape with known sizes, got {}", name, type.shape);
  }
  type.byteCount();
  return std::make_shared<Variable>(context, type, std::move(first), std::move(name), trainable);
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

VariablePtr makeVariable(Context& context, std::string name, const TensorType& type, Initializer initializer,
                         bool trainable) {
  const uint64_t seed = context.drawSeed();
  return lazyVariable(
      context, std::move(name), type, [type, initializer, seed] { return draw(type, initializer, seed); },
      trainable);
}

VariablePtr variableFrom(Context& context, std::string name, const Dynamic& options) {
  options.allowOnly("shape dtype initializer trainable");
  const Dynamic initializer = options["initializer"];
  const Dynamic shape = options["shape"];
  const bool trainable = options["trainable"].boolOr(true);
  const TensorType type{options["dtype"].dtypeOr(Dtype::Float32), shape.isNull() ? Shape() : shape.asShape()};

  if (initializer.isNull()) {
    const Initializer standard = isFloat(type.dtype) ? Initializer::glorot(type.shape) : Initializer();
    return makeVariable(context, std::move(name), type, standard, trainable);
  }
  if (initializer.is(Dynamic::Kind::Function)) {
    const auto seed = static_cast<uint32_t>(context.drawSeed());
    const auto run = [type, initializer, seed, name] {
      const Dynamic value = initializer.call({Dynamic::fromShape(type.shape), dtypeName(type.dtype), seed});
      try {
        return tensorFrom(value, type);
      } catch (const Error& error) {
        throw error.within(format("the initializer of \"{}\"", name));
      }
    };
    return lazyVariable(context, std::move(name), type, run, trainable);
  }
  if (!shape.isNull()) {
    fail(ErrorCode::Structure, "variable \"{}\": a constant initializer has its own shape, so give none",
         name);
  }
  const Tensor value =
      options["dtype"].isNull() ? tensorFrom(initializer) : tensorFrom(initializer, type.dtype);
  return std::make_shared<Variable>(context, value.clone(), std::move(name), trainable);
}

}  // namespace reflexarc::nn
