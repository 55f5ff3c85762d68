#include <emscripten/val.h>

#include "bridge.h"
#include "runtime/step_sharing.h"

namespace reflexarc::bindings {
namespace {

using emscripten::val;
using Desk = StepSharing::Desk;

/// On the Pool of web/threads/pool.ts.
class PooledSharing final : public StepSharing {
 public:
  explicit PooledSharing(val pool) : pool_(std::move(pool)) {}

 private:
  void offer(Desk& desk) override { pool_.call<void>("offer", reinterpret_cast<uintptr_t>(&desk)); }
  bool collect(Desk& desk) override {
    return pool_.call<bool>("collect", reinterpret_cast<uintptr_t>(&desk));
  }

  val pool_;
};

// Neither this nor a desk is ever freed: closing the session drops the whole instance.
PooledSharing* sharing = nullptr;

}  // namespace

EMSCRIPTEN_BINDINGS(threads) {
  expose("threads.newDesk", [](const Dynamic&) {
    const auto desk = reinterpret_cast<uintptr_t>(new Desk);
    return Dynamic::list({desk, desk + sizeof(Desk)});
  });
  emscripten::function(
      "addWorker", +[](val pool, uintptr_t desk) {
        if (sharing == nullptr) exec::sharing = sharing = new PooledSharing(std::move(pool));
        sharing->addWorker(*reinterpret_cast<Desk*>(desk));  // NOLINT(performance-no-int-to-ptr)
      });
}

}  // namespace reflexarc::bindings
