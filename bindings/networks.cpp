#include "api/nn/copying.h"
#include "api/nn/hosted.h"
#include "api/nn/modules.h"
#include "api/nn/summary.h"
#include "api/operands.h"
#include "bridge.h"
#include "runtime/callable.h"

namespace reflexarc::bindings {
namespace {

nn::NetworkPtr networkIn(const Dynamic& args) { return nn::networkFrom(args.at(0)); }

Dynamic signature(const Dynamic& args) {
  const nn::NetworkPtr network = networkIn(args);
  return Dynamic::map(
      {{"inputSpec", network->signature().input ? toDynamic(network->inputSpec()) : Dynamic()},
       {"stateSpec", toDynamic(network->stateSpec())},
       {"isRnn", network->isRnn()},
       {"hasBatchAxis", network->hasBatchAxis()}});
}

}  // namespace

EMSCRIPTEN_BINDINGS(networks) {
  using Args = const Dynamic&;
  expose("nn.make",
         [](Args args) -> Dynamic { return nn::makeNetwork(context(), args.at(0).asString(), args.at(1)); });
  expose("nn.host", [](Args args) -> Dynamic { return nn::makeHosted(context(), args.at(0), args.at(1)); });
  expose("nn.describe", [](Args args) { return nn::describeModule(*args.at(0).as<nn::Module>()); });
  expose("nn.signature", signature);
  expose("nn.outputSpec", [](Args args) { return toDynamic(networkIn(args)->outputSpec()); });
  expose("nn.isDistributionOutput",
         [](Args args) -> Dynamic { return networkIn(args)->isDistributionOutput(); });
  expose("nn.forward",
         [](Args args) { return nn::forwardOperands(*networkIn(args), args.at(1), args.at(2)); });
  expose("nn.summary", [](Args args) -> Dynamic { return nn::summaryOf(*networkIn(args), args.at(1)); });
  expose("nn.copy", [](Args args) -> Dynamic { return nn::copyOf(*networkIn(args), args.at(1)); });
  expose("nn.singleton", [](Args args) -> Dynamic {
    networkIn(args)->setSingleton(args.at(1).asBool());
    return {};
  });
  expose("nn.callable", [](Args args) -> Dynamic {
    return std::make_shared<Callable>(context(), nn::callableDefinitionOf(*networkIn(args), args.at(1)));
  });

  expose("distribution",
         [](Args args) { return toDynamic(nn::distributionFrom(args.at(0).asString(), args.at(1))); });
  expose("distribution.mode", [](Args args) { return toDynamic(nn::mode(valuesFrom(args.at(0)))); });
  expose("distribution.sample", [](Args args) { return toDynamic(nn::sample(valuesFrom(args.at(0)))); });
  expose("distribution.entropy", [](Args args) { return toDynamic(nn::entropy(valuesFrom(args.at(0)))); });
  expose("distribution.logProb", [](Args args) {
    const nn::Distribution distribution = valuesFrom(args.at(0));
    const bool isPrecise = distribution.leaves[0].dtype() == Dtype::Float64;
    return toDynamic(
        nn::logProb(distribution, isPrecise ? valueFrom(args.at(1), Dtype::Float64) : valueFrom(args.at(1))));
  });
}

}  // namespace reflexarc::bindings
