#include "api/nn/optimizers.h"
#include "api/operands.h"
#include "bridge.h"

namespace reflexarc::bindings {
namespace {

nn::Optimizer& optimizerIn(const Dynamic& args) { return *args.at(0).as<nn::Module>()->asOptimizer(); }

Dynamic optimizerUpdates(const Dynamic& args) {
  const Value loss = valueFrom(args.at(1));
  const Dynamic chosen = args.at(2);
  if (chosen.isNull()) return nn::pairsOf(optimizerIn(args).updates(loss));
  Vector<VariablePtr> variables;
  for (const Dynamic& variable : chosen.asList()) variables.push_back(variable.as<Variable>());
  return nn::pairsOf(optimizerIn(args).updates(loss, variables));
}

}  // namespace

EMSCRIPTEN_BINDINGS(learning) {
  using Args = const Dynamic&;
  expose("optimizer", [](Args args) -> Dynamic {
    return nn::ModulePtr(
        new nn::Optimizer(context(), nn::optimizerOptionsFrom(args.at(0).asString(), args.at(1))));
  });
  expose("optimizer.updates", optimizerUpdates);
  expose("optimizer.apply",
         [](Args args) { return nn::pairsOf(optimizerIn(args).apply(nn::gradientsFrom(args.at(1)))); });
  expose("gradNorm", [](Args args) { return toDynamic(nn::gradientNorm(nn::gradientsFrom(args.at(0)))); });
  expose("clipGradNorm", [](Args args) {
    return nn::pairsOf(
        nn::clipGradientNorm(nn::gradientsFrom(args.at(0)), nn::scalarFrom(args.at(1), "max")));
  });
  expose("clipGradValue", [](Args args) {
    return nn::pairsOf(
        nn::clipGradientValues(nn::gradientsFrom(args.at(0)), nn::scalarFrom(args.at(1), "max")));
  });
  expose("softUpdate", [](Args args) { return nn::softUpdateFrom(args.at(0), args.at(1), args.at(2)); });
  expose("random", [](Args) -> Dynamic { return context().randomCounter(); });
}

}  // namespace reflexarc::bindings
