#include "api/compiling.h"

#include "bridge.h"

namespace reflexarc::bindings {

EMSCRIPTEN_BINDINGS(compiling) {
  expose("export",
         [](const Dynamic& args) { return exportCallable(context(), args.at(0), args.at(1), args.at(2)); });
}

}  // namespace reflexarc::bindings
