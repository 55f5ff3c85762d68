#pragma once

#include <optional>

#include "graph/kernel.h"
#include "graph/node.h"

namespace reflexarc::fusion {

/// Elements of `source`, picked by strides. Fused operators read their inputs through views, so transposes,
/// slices and broadcasts cost nothing until something needs them in row-major order.
struct View {
  Value source;
  Shape shape;
  Dims strides;
  int64_t offset = 0;

  /// Row-major over `source`, which may be empty for a view of an output.
  static View dense(Value source, Shape shape);
  /// Sees through the nodes that `value()` builds.
  static View of(const Value& value);
  /// The view with this index in a fused node's attributes.
  static View at(const Node& node, size_t index);

  /// Its elements as a tensor: a free reshape or slice if they are adjacent, otherwise a copy.
  Value value() const;
  /// The same elements, adjacent in row-major order.
  View compacted() const;

  Layout layout() const { return {shape, strides, offset}; }
  size_t rank() const { return shape.size(); }
  bool isDense() const;
  /// Whether the axis is longer than 1, with a stride of 0.
  bool repeats(size_t axis) const { return shape[axis] > 1 && strides[axis] == 0; }
  /// The axes from outermost to innermost in memory. Those with no place there keep their positions.
  Dims memoryOrder() const;

  void slice(size_t axis, int64_t start, int64_t size, int64_t step = 1);

  View permuted(const Dims& order) const;
  View sliced(size_t axis, int64_t start, int64_t size, int64_t step = 1) const;
  View withAxis(size_t at, int64_t size, int64_t stride) const;
  View broadcast(const Shape& target) const;
  /// With one element along each of the first `count` axes that repeat.
  View withoutRepeats(size_t count) const;
  /// Nothing if strides cannot express it.
  std::optional<View> tryReshaped(const Shape& target) const;
  /// Copies if it must.
  View reshaped(const Shape& target) const;
};

using Views = Vector<View>;

/// A row-major `source` that holds a tensor of `shape` with its axes in `order`.
View storedInOrder(const Value& source, const Shape& shape, const Dims& order);

/// `other`, which has the shape of `whole`, over the axes of `whole.source`. Nothing unless `whole` shows
/// each element of its source once, and strides can express the result.
std::optional<View> inSourceAxes(const View& whole, const View& other);

/// The order that suits the first changing view that fills its shape, or else row-major.
Dims preferredOrder(const Views& views);

}  // namespace reflexarc::fusion
