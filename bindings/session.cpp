#include <emscripten/heap.h>
#include <malloc.h>

#include "bridge.h"

namespace reflexarc::bindings {
namespace {

Context* theContext = nullptr;

}  // namespace

Context& context() { return *theContext; }

EMSCRIPTEN_BINDINGS(session) {
  expose("open", [](const Dynamic& args) -> Dynamic {
    const Dynamic options = args.at(0);
    options.allowOnly("seed wasm deterministic threads");
    // Never freed: closing the session drops the whole instance.
    theContext = new Context(static_cast<uint64_t>(options["seed"].asInteger()));
    return {};
  });
  expose("memory", [](const Dynamic&) {
    const size_t usedBytes = mallinfo().uordblks;
    return Dynamic::map({{"heapBytes", emscripten_get_heap_size()}, {"usedBytes", usedBytes}});
  });
}

}  // namespace reflexarc::bindings
