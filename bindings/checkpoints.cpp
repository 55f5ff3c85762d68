#include "api/checkpoint_options.h"
#include "api/nn/modules.h"
#include "bridge.h"

namespace reflexarc::bindings {
namespace {

/// `[path, variable]` pairs.
Dynamic namedVariables(const Dynamic& args) {
  const ObjectGraph graph = nn::objectGraphFrom(args.at(0));
  graph.checkPathsDiffer();
  Dynamic::List pairs;
  for (const size_t node : graph.variables())
    pairs.push_back(Dynamic::list({graph[node].path, graph[node].variable}));
  return pairs;
}

Dynamic keepFunction(const Dynamic& args) {
  const std::shared_ptr<Restoration> restoration = args.at(0).as<Restoration>();
  return Dynamic::function([restoration, filter = restoration->filter(nn::objectGraphFrom(args.at(1)))](
                               const Dynamic::List& about) {
    StoredTensor entry;
    entry.path = about[0].asString();
    entry.isBookkeeping = about[2].asString() == kObjectGraphKey;
    return filter(entry, about[1].asBool());
  });
}

Dynamic reportOf(const Restoration& restoration) {
  return Dynamic::map({{"restored", Dynamic::fromStrings(restoration.restored())},
                       {"unused", Dynamic::fromStrings(restoration.unused())},
                       {"missing", Dynamic::fromStrings(restoration.missing())},
                       {"isWaiting", restoration.hasWaitingValues()}});
}

/// Prepares for the checkpoint if one is given, and else for the waiting values.
Dynamic prepareRestoration(const Dynamic& args) {
  Restoration& restoration = *args.at(0).as<Restoration>();
  const ObjectGraph graph = nn::objectGraphFrom(args.at(1));
  if (args.at(2).isNull()) {
    restoration.resume(graph);
  } else {
    restoration.prepare(graph, std::move(*args.at(2).as<StoredCheckpoint>()));
  }
  return reportOf(restoration);
}

}  // namespace

EMSCRIPTEN_BINDINGS(checkpoints) {
  using Args = const Dynamic&;
  expose("module.newVariable",
         [](Args args) -> Dynamic { return nn::variableFrom(context(), args.at(0).asString(), args.at(1)); });
  expose("module.replaceVariable", [](Args args) -> Dynamic {
    args.at(0).as<nn::Module>()->replaceVariable(
        args.at(1).asString(), args.at(2).holds<Variable>() ? args.at(2).as<Variable>() : nullptr);
    return {};
  });
  expose("module.variables", namedVariables);
  expose("save", [](Args args) { return saveWithOptions(nn::objectGraphFrom(args.at(0)), args.at(1)); });
  expose("restore.start",
         [](Args args) -> Dynamic { return std::make_shared<Restoration>(restoreOptionsFrom(args.at(0))); });
  expose("restore.keep", keepFunction);
  expose("restore.prepare", prepareRestoration);
  expose("restore.attach", [](Args args) -> Dynamic {
    return args.at(0).as<Restoration>()->attach(nn::objectGraphFrom(args.at(1)), args.at(2).asString());
  });
  expose("restore.report", [](Args args) { return reportOf(*args.at(0).as<Restoration>()); });
  // The second argument is the restoration that this one replaces, if any.
  expose("restore.commit", [](Args args) -> Dynamic {
    if (!args.at(1).isNull()) args.at(1).as<Restoration>()->discardUnused();
    args.at(0).as<Restoration>()->commit();
    return {};
  });
  expose("restore.discard", [](Args args) -> Dynamic {
    args.at(0).as<Restoration>()->discardUnused();
    return {};
  });
  expose("restore.assert", [](Args args) -> Dynamic {
    const Restoration& restoration = *args.at(0).as<Restoration>();
    args.at(1).asBool() ? restoration.assertConsumed() : restoration.assertExistingObjectsMatched();
    return {};
  });
}

}  // namespace reflexarc::bindings
