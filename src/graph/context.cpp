#include "graph/context.h"

#include "graph/variable.h"

namespace reflexarc {

Context::Context(uint64_t seed) : seeds_(seed) {
  const Tensor start = Tensor::fromIntegers(Dtype::Int64, {}, {static_cast<int64_t>(drawSeed())});
  randomCounter_ = std::make_shared<Variable>(*this, start, "random counter");
}

Context::~Context() {
  for (const std::weak_ptr<Variable>& entry : withDefaultUpdate) {
    if (const VariablePtr variable = entry.lock()) variable->setDefaultUpdate({});
  }
}

}  // namespace reflexarc
