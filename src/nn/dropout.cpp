#include "nn/dropout.h"

#include "graph/ops.h"

namespace reflexarc::nn {

void checkDropoutRate(double rate) {
  if (!(rate >= 0 && rate <= 1)) fail(ErrorCode::Structure, "p must be from 0 to 1, got {}", rate);
}

Value dropout(const Value& key, const Value& x, double rate, const Value& isTraining) {
  checkDropoutRate(rate);
  const Value scale =
      ops::where(ops::lt(ops::uniformLike(key, x), rate), 0.0, ops::scalar(1 / (1 - rate), x.dtype()));
  if (!isTraining) return x * scale;
  if (isTraining.rank() != 0)
    fail(ErrorCode::Shape, "training: expected a scalar, got {}", isTraining.shape());
  return x * ops::where(ops::cast(isTraining, Dtype::Bool), scale, 1.0);
}

}  // namespace reflexarc::nn
