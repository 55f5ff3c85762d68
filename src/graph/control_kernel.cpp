#include "graph/control_kernel.h"

#include <algorithm>
#include <cstring>

#include "core/limits.h"
#include "graph/evaluate.h"
#include "graph/primitives.h"

namespace reflexarc {
namespace {

Kernel condKernel(const Node& node, const BodyCompiler& compile) {
  const Kernel whenTrue = compile(node.attributes.bodies[0]);
  const Kernel whenFalse = compile(node.attributes.bodies[1]);
  return {[=](void* const* data) {
            (*static_cast<const uint8_t*>(data[0]) != 0 ? whenTrue : whenFalse).run(data + 1);
          },
          std::max(whenTrue.scratchBytes, whenFalse.scratchBytes)};
}

/// The carried values live in the node's outputs; each trip writes the next ones to scratch space.
class LoopRunner {
 public:
  LoopRunner(const Node& node, const BodyCompiler& compile)
      : name_(node.description()),
        inputCount_(node.inputs.size()),
        carriedCount_(node.integer(0)),
        scanRows_(node.integer(1)),
        step_(compile(node.attributes.bodies[0])) {
    reserveBytes(scratchBytes_, step_.scratchBytes);
    proceedOffset_ = reserveBytes(scratchBytes_, 1);
    for (const Value& output : node.attributes.bodies[0].outputs) {
      bytes_.push_back(output.type().byteCount());
      offsets_.push_back(reserveBytes(scratchBytes_, bytes_.back()));
    }
    arguments_.resize(inputCount_ + bytes_.size() + 1);
  }

  size_t scratchBytes() const { return scratchBytes_; }

  void run(void* const* data) {
    void* const* outputs = data + inputCount_;
    auto* scratch = static_cast<uint8_t*>(outputs[bytes_.size()]);
    int64_t& trip = *static_cast<int64_t*>(outputs[0]);
    uint8_t& proceed = scratch[proceedOffset_];
    std::copy_n(data, inputCount_, arguments_.data());
    arguments_[0] = &trip;
    arguments_[1] = &proceed;
    for (size_t i = 1; i <= carriedCount_; ++i)
      arguments_[1 + i] = std::memcpy(outputs[i], data[1 + i], bytes_[i]);
    for (size_t i = 0; i < bytes_.size(); ++i) arguments_[inputCount_ + i] = scratch + offsets_[i];
    arguments_.back() = scratch;

    proceed = *static_cast<const uint8_t*>(data[1]);
    for (trip = 0; proceed != 0 && trip < *static_cast<const int64_t*>(data[0]); ++trip) {
      if (trip == kMaxLoopTrips)
        fail(ErrorCode::Limit, "{} did not end within {} trips", name_, kMaxLoopTrips);
      step_.run(arguments_.data());
      proceed = scratch[offsets_[0]];
      for (size_t i = 1; i < bytes_.size() && (i <= carriedCount_ || trip < scanRows_); ++i) {
        const size_t row = i <= carriedCount_ ? 0 : trip;
        std::memcpy(static_cast<uint8_t*>(outputs[i]) + row * bytes_[i], scratch + offsets_[i], bytes_[i]);
      }
    }
  }

 private:
  std::string name_;
  size_t inputCount_;
  size_t carriedCount_;
  int64_t scanRows_;
  Kernel step_;
  size_t scratchBytes_ = 0;
  size_t proceedOffset_;
  std::vector<size_t> bytes_;
  std::vector<size_t> offsets_;
  std::vector<void*> arguments_;
};

}  // namespace

Kernel controlKernel(const Node& node, const BodyCompiler& compile) {
  if (node.is(prim::kCond)) return condKernel(node, compile);
  const auto runner = std::make_shared<LoopRunner>(node, compile);
  return {[runner](void* const* data) { runner->run(data); }, runner->scratchBytes()};
}

}  // namespace reflexarc
