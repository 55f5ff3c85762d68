#include "runtime/executable.h"

#include "core/limits.h"
#include "graph/evaluate.h"
#include "runtime/derived.h"
#include "runtime/step_watcher.h"

namespace reflexarc {

std::string StepOrigin::description() const {
  return describeStep(primitive != nullptr ? primitive->name : "a step", label.get());
}

Executable::Executable(Context& context) : context_(context), blocks_(1) {}
Executable::Executable(Executable&&) noexcept = default;
Executable::~Executable() = default;

size_t Executable::arenaBytes(int64_t rows) const {
  const int64_t bytes = image().arenaBytes + image().arenaBytesPerRow * rows;
  if (bytes > kMaxTensorBytes) fail(ErrorCode::Limit, "out of memory: the call needs more than 2 GiB");
  return static_cast<size_t>(bytes);
}

void Executable::bind(const Vector<void*>& arguments, uint8_t* arena, int64_t rows) {
  blockStarts_.resize(blocks_.size());
  addresses_.resize(image().placeCount);
  machine_ = {reinterpret_cast<exec::Image*>(words_.data()), addresses_.data()};
  blockStarts_[exec::kArenaBlock] = arena;
  for (size_t i = exec::kArenaBlock + 1; i < blocks_.size(); ++i) {
    const MemoryBlock& block = blocks_[i];
    if (block.variable || block.derived) continue;
    blockStarts_[i] =
        block.constant ? block.constant.data() : static_cast<uint8_t*>(arguments[block.argument]);
  }
  exec::setRows(*machine_.image, static_cast<int32_t>(rows));
  if (epoch_ == context_.epoch()) exec::resolve(machine_, blockStarts_.data());
  if (watcher_) watcher_->setRows(rows);
}

void Executable::resolve() {
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const MemoryBlock& block = blocks_[i];
    if (block.variable) blockStarts_[i] = block.variable->value().data();
    if (!block.derived) continue;
    block.derived->refresh();
    blockStarts_[i] = block.derived->value().data();
  }
  exec::resolve(machine_, blockStarts_.data());
  epoch_ = context_.epoch();
}

bool Executable::run() {
  if (epoch_ != context_.epoch()) resolve();
  const exec::Status status = watcher_ ? watcher_->run(machine_) : exec::run(machine_, exec::List::Call);
  if (image().has(exec::List::Undo)) {
    exec::Machine undoing = machine_;
    exec::run(undoing, exec::List::Undo);
  }
  if (status == exec::Status::Done) return true;
  if (status == exec::Status::Stale) return false;
  const std::string step = origins_[machine_.step].description();
  if (status == exec::Status::TooManyTrips) failTooManyTrips(step);
  failBadIndex(step, machine_.badIndex);
}

}  // namespace reflexarc
