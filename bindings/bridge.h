#pragma once

#include <emscripten/bind.h>

#include "api/dynamic.h"
#include "graph/context.h"

// Every exposed function maps a list of Dynamic arguments to a Dynamic; web/bridge.ts is the other half.
// An Error that it throws reaches JavaScript as a ReflexarcError. Each area registers its own:
//
//   EMSCRIPTEN_BINDINGS(files) {
//     expose("save", [](const Dynamic& args) -> Dynamic { return save(args.at(0).as<Module>()); });
//   }
namespace reflexarc::bindings {

using Exposed = Dynamic (*)(const Dynamic& arguments);

void expose(const char* name, Exposed function);

/// Each session has a wasm instance to itself, and so one context.
Context& context();

/// Keeps the exception being handled for JavaScript to collect. Call it only inside a `catch`.
void keepCurrentException();

/// The object behind a handle that JavaScript holds.
const Dynamic& objectOfHandle(int handle);

}  // namespace reflexarc::bindings
