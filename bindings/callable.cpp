#include <emscripten/em_macros.h>

#include "api/callable_reports.h"
#include "api/callables.h"
#include "api/recording.h"
#include "bridge.h"

namespace reflexarc::bindings {
namespace {

Callable& callableOf(const Dynamic& args) { return *args.at(0).as<Callable>(); }

Callable& callableOf(int handle) {
  return *static_cast<Callable*>(objectOfHandle(handle).objectOf(Callable::kObjectClass).get());
}

/// The hot path takes and gives bare integers; 0 means that it failed.
template <int (Callable::*kStep)(size_t, int)>
int step(int handle, size_t signature, int rows) {
  try {
    return (callableOf(handle).*kStep)(signature, rows);
  } catch (...) {
    keepCurrentException();
    return 0;
  }
}

}  // namespace

// Plain exports, which engines call directly: embind's wrappers would be a good part of a small call.
extern "C" {
EMSCRIPTEN_KEEPALIVE int runCall(int handle, size_t signature, int rows) {
  return step<&Callable::run>(handle, signature, rows);
}
EMSCRIPTEN_KEEPALIVE int computeCall(int handle, size_t signature, int rows) {
  return step<&Callable::compute>(handle, signature, rows);
}
EMSCRIPTEN_KEEPALIVE int rehearseCall(int handle, size_t signature, int rows) {
  return step<&Callable::rehearse>(handle, signature, rows);
}
EMSCRIPTEN_KEEPALIVE const intptr_t* resultTable(int handle) {
  return callableOf(handle).resultTable().data();
}
EMSCRIPTEN_KEEPALIVE void commitCall(int handle) { callableOf(handle).commit(); }
}

EMSCRIPTEN_BINDINGS(callable) {
  expose("callable", [](const Dynamic& args) -> Dynamic {
    return std::make_shared<Callable>(context(), callableDefinitionFrom(args.at(0)));
  });
  expose("specsOfArguments", [](const Dynamic& args) { return toDynamic(specsOfArguments(args.at(0))); });
  expose("trace", [](const Dynamic& args) -> Dynamic {
    return traceCallable(context(), args.at(0), specsFrom(args.at(1)), args.at(2), args.at(3).asBool());
  });
  expose("describeCallable", [](const Dynamic& args) { return describeCallable(callableOf(args)); });
  expose("accept", [](const Dynamic& args) {
    Callable& callable = callableOf(args);
    return describeSignature(callable, callable.accept(inputsFrom(callable, args.at(1).asList())));
  });
  expose("profile", [](const Dynamic& args) { return describeProfile(callableOf(args)); });
  expose("state", [](const Dynamic& args) { return describeState(callableOf(args)); });
  expose("setState", [](const Dynamic& args) -> Dynamic {
    setStateFrom(callableOf(args), args.at(1));
    return {};
  });
  expose("reindex", [](const Dynamic& args) -> Dynamic {
    reindexFrom(callableOf(args), args.at(1));
    return {};
  });
  expose("reset", [](const Dynamic& args) -> Dynamic {
    resetFrom(callableOf(args), args.at(1));
    return {};
  });
}

}  // namespace reflexarc::bindings
