#include "api/loops.h"
#include "api/named/named_ops.h"
#include "api/operands.h"
#include "api/recording.h"
#include "bridge.h"
#include "graph/scope.h"

namespace reflexarc::bindings {
namespace {

Variable& variableOf(const Dynamic& args) { return *args.at(0).as<Variable>(); }

Dynamic namedOp(const Dynamic& args) { return applyNamedOp(args.at(0).asString(), args.at(1).asList()); }

}  // namespace

EMSCRIPTEN_BINDINGS(graph) {
  expose("placeholder",
         [](const Dynamic& args) { return toDynamic(placeholderFrom(context(), args.at(0))); });
  expose("typeOf", [](const Dynamic& args) { return toDynamic(Spec(targetFrom(args.at(0)).type())); });
  expose("op", namedOp);
  // For an operation that was written before it met a session: it belongs to no branch or trace.
  expose("looseOp", [](const Dynamic& args) {
    const ScopeChange change(Stage::Recording);
    return namedOp(args);
  });
  expose("after", [](const Dynamic& args) { return recordAfter(args.at(0), args.at(1)); });
  expose("cond", [](const Dynamic& args) { return recordCond(args.at(0), args.at(1), args.at(2)); });
  expose("scan", [](const Dynamic& args) { return recordScan(args.at(0), args.at(1), args.at(2)); });
  expose("whileLoop",
         [](const Dynamic& args) { return recordWhileLoop(args.at(0), args.at(1), args.at(2)); });
  expose("vmap", [](const Dynamic& args) { return recordMapped(args.at(0), args.at(1).asList()); });
  expose("gradients",
         [](const Dynamic& args) { return recordGradients(args.at(0), args.at(1), args.at(2)); });

  expose("variable",
         [](const Dynamic& args) -> Dynamic { return variableFrom(context(), args.at(0), args.at(1)); });
  expose("variableName", [](const Dynamic& args) -> Dynamic { return variableOf(args).name(); });
  expose("variableTrainable", [](const Dynamic& args) -> Dynamic {
    if (!args.at(1).isNull()) variableOf(args).setTrainable(args.at(1).asBool());
    return variableOf(args).trainable();
  });
  expose("variableGet", [](const Dynamic& args) -> Dynamic { return variableOf(args).value(); });
  expose("variableSet", [](const Dynamic& args) -> Dynamic {
    setFrom(variableOf(args), args.at(1));
    return {};
  });
  expose("variableAccess", [](const Dynamic& args) {
    return toDynamic(accessVariable(variableOf(args), args.at(1).asString(), args.at(2), args.at(3)));
  });
  expose("defaultUpdate", [](const Dynamic& args) { return toDynamic(variableOf(args).defaultUpdate()); });
  expose("setDefaultUpdate", [](const Dynamic& args) -> Dynamic {
    variableOf(args).setDefaultUpdate(args.at(1).isNull() ? Value() : valueFor(variableOf(args), args.at(1)));
    return {};
  });
}

}  // namespace reflexarc::bindings
