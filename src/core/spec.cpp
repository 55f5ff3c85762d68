#include "core/spec.h"

#include <algorithm>

#include "core/strided.h"

namespace reflexarc {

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

size_t broadcastSource(const Shape& from, const Shape& to, size_t element) {
  size_t source = 0;
  size_t stride = 1;
  for (size_t back = 1; back <= std::min(from.size(), to.size()); ++back) {
    const auto size = static_cast<size_t>(to[to.size() - back]);
    const auto own = static_cast<size_t>(from[from.size() - back]);
    source += element % size % own * stride;
    element /= size;
    stride *= own;
  }
  return source;
}

}  // namespace reflexarc
