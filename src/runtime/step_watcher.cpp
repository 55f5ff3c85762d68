#include "runtime/step_watcher.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>

#include "core/convert.h"
#include "graph/any_rows.h"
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

void checkAgainstReference(const Node& node, kernels::Operands operands) {
  Tensors inputs;
  for (const Value& input : node.inputs) {
    inputs.emplace_back(input.dtype(), input.shape());
    std::memcpy(inputs.back().data(), *operands++, inputs.back().byteCount());
  }
  for (const Tensor& expected : evaluate(node, inputs))
    compare(node.description(), expected.type(), *operands++, expected.data());
}

double nowInMilliseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) * 1e-6;
}

void StepWatcher::watch(size_t step, const Node& node, bool isTuned) {
  steps_.resize(step + 1);
  steps_[step] = {{node, 0}, isTuned, {node.description(), node.type()}};
}

void StepWatcher::setRows(int64_t rows) {
  for (Watched& step : steps_) {
    if (step.output) step.time.type.shape = shapeAt(step.output.shape(), rows);
  }
}

exec::Status StepWatcher::run(exec::Machine& machine) {
  exec::Status status = exec::Status::Done;
  for (exec::begin(machine, exec::List::Call);
       status == exec::Status::Done && !exec::isOver(machine, exec::List::Call);) {
    if (static_cast<size_t>(machine.step) >= steps_.size() || !steps_[machine.step].output) {
      status = exec::runStep(machine);
      continue;
    }
    auto& [output, isTuned, time] = steps_[machine.step];
    const kernels::Operands operands = machine.addresses + machine.image->steps()[machine.step].firstPlace;
    if (mode_ == Mode::NanGuard) refuseNan(time.name, "is given", typesOf(output->inputs), operands);
    const double start = profiles_ ? nowInMilliseconds() : 0;
    status = exec::runStep(machine);
    if (status != exec::Status::Done) break;
    if (profiles_) time.milliseconds += nowInMilliseconds() - start;
    ++time.calls;
    if (mode_ == Mode::NanGuard)
      refuseNan(time.name, "makes", output->types, operands + output->inputs.size());
    if (mode_ == Mode::Debug && isTuned) checkAgainstReference(output.node(), operands);
  }
  return status;
}

void StepWatcher::listTimes(Vector<const StepTime*>& times) const {
  for (const Watched& step : steps_) {
    if (profiles_ && step.output) times.push_back(&step.time);
  }
}

}  // namespace reflexarc
