#pragma once

#include <array>
#include <memory>

#include "exec/run.h"

#include "core/vector.h"

namespace reflexarc {

/// Divides large steps among this thread and workers that share its memory. Each gets one range of the step's
/// items, and any division gives the same bits. A part that its worker does not do is done here.
class StepSharing : public exec::Sharing {
 public:
  /// What one worker reads and writes; web/threads is the other half.
  struct Desk {
    static constexpr size_t kMostOperands = 64;
    static constexpr size_t kBlockBytes = 1 << 20;

    /// Only the host touches it, with atomic operations.
    int32_t state = 0;
    kernels::RoutineFunction kernel = nullptr;
    const int32_t* parameters = nullptr;
    kernels::Operands operands = nullptr;
    int32_t begin = 0;
    int32_t end = 0;

    std::array<void*, kMostOperands> ownOperands;
    alignas(64) std::array<uint8_t, kBlockBytes> scratch;
    std::array<uint8_t, kBlockBytes> stack;
  };

  void addWorker(Desk& desk) { desks_.push_back(&desk); }
  bool run(const exec::Machine& machine) final;

 protected:
  ~StepSharing() = default;

  /// Lets the worker take what is on its desk.
  virtual void offer(Desk& desk) = 0;
  /// Withdraws the offer, or waits until the worker is done. False if the part is still to do.
  virtual bool collect(Desk& desk) = 0;

 private:
  Vector<Desk*> desks_;
};

}  // namespace reflexarc
