#include "runtime/step_checks.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/convert.h"
#include "graph/evaluate.h"

namespace reflexarc {
namespace {

double realAt(const TensorType& type, const void* data, size_t index) {
  double value = 0;
  loadReals(type.dtype, static_cast<const uint8_t*>(data) + index * itemSize(type.dtype), 1, 1, &value);
  return value;
}

void compare(const std::string& name, const TensorType& type, const void* actual, const void* expected) {
  const size_t count = elementCount(type.shape);
  // A sum that cancels is as inexact as its largest terms, so the slack follows the whole tensor.
  double scale = 0.1;
  for (size_t i = 0; i < count; ++i) {
    const double size = std::abs(realAt(type, expected, i));
    if (std::isfinite(size)) scale = std::max(scale, size);
  }
  const double slack = isFloat(type.dtype) ? 1e-3 * scale : 0;
  for (size_t i = 0; i < count; ++i) {
    const double got = realAt(type, actual, i);
    const double want = realAt(type, expected, i);
    if (got == want || std::abs(got - want) <= slack || (std::isnan(got) && std::isnan(want))) continue;
    fail(ErrorCode::Mismatch, "{} gives {} at element {}, but the reference kernel gives {}", name, got, i,
         want);
  }
}

void refuseNan(const std::string& name, const char* verb, const Types& types, void* const* data) {
  for (size_t at = 0; at < types.size(); ++at) {
    const size_t count = isFloat(types[at].dtype) ? elementCount(types[at].shape) : 0;
    for (size_t i = 0; i < count; ++i) {
      if (std::isnan(realAt(types[at], data[at], i))) {
        fail(ErrorCode::Nan, "{} {} NaN, at element {} of {}", name, verb, i, types[at].text());
      }
    }
  }
}

}  // namespace

Kernel checkedAgainstReference(const Node& node, const Kernel& fast) {
  const Kernel reference = referenceKernel(node);
  size_t scratchBytes = 0;
  reserveBytes(scratchBytes, std::max(fast.scratchBytes, reference.scratchBytes));
  std::vector<size_t> offsets;
  for (const TensorType& type : node.types) offsets.push_back(reserveBytes(scratchBytes, type.byteCount()));
  const size_t inputCount = node.inputs.size();
  return {[=, name = node.description(), types = node.types,
           arguments = std::vector<void*>(inputCount + offsets.size() + 1)](void* const* data) mutable {
            fast.run(data);
            std::copy_n(data, arguments.size(), arguments.data());
            for (size_t i = 0; i < offsets.size(); ++i) {
              arguments[inputCount + i] = static_cast<uint8_t*>(arguments.back()) + offsets[i];
            }
            reference.run(arguments.data());
            for (size_t i = 0; i < types.size(); ++i)
              compare(name, types[i], data[inputCount + i], arguments[inputCount + i]);
          },
          scratchBytes};
}

Kernel guardedAgainstNan(const Node& node, const Kernel& kernel) {
  return {[run = kernel.run, name = node.description(), inputs = typesOf(node.inputs),
           outputs = node.types](void* const* data) {
            refuseNan(name, "is given", inputs, data);
            run(data);
            refuseNan(name, "makes", outputs, data + inputs.size());
          },
          kernel.scratchBytes};
}

double nowInMilliseconds() {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

Kernel timed(const Kernel& kernel, StepTime& time) {
  return {[run = kernel.run, &time](void* const* data) {
            const double start = nowInMilliseconds();
            run(data);
            time.milliseconds += nowInMilliseconds() - start;
            ++time.calls;
          },
          kernel.scratchBytes};
}

}  // namespace reflexarc
