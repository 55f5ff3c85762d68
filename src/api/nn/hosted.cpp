#include "api/nn/hosted.h"

#include "api/json_values.h"
#include "api/nn/copying.h"
#include "api/operands.h"
#include "api/tensor_input.h"

namespace reflexarc::nn {
namespace {

constexpr const char* kHosted = "Hosted";

Nest<Value> valuesLike(const Dynamic& operands, const Nest<Spec>& specs) {
  if (operands.isNull()) return {};
  auto [structure, leaves] = splitNest(operands, looksLikeTensor);
  const bool fits = structure == specs.structure;
  Values values;
  for (const Dynamic& leaf : leaves) {
    const bool isPlain = fits && (leaf.is(Dynamic::Kind::Number) || leaf.is(Dynamic::Kind::List));
    const auto dtype = isPlain ? std::optional(specs.leaves[values.size()].dtype) : std::nullopt;
    values.push_back(leaf.isNull() ? Value() : valueFrom(leaf, dtype));
  }
  return {std::move(structure), std::move(values)};
}

class Hosted final : public Network {
 public:
  Hosted(Context& context, const Dynamic& options, Dynamic host)
      : Network(context, kHosted), host_(std::move(host)) {
    name_ = options["name"].asString();
    if (!options["like"].isNull()) signature_ = networkFrom(options["like"])->signature();
    if (!options["stateSpec"].isNull()) signature_.state = specsFrom(options["stateSpec"]);
    if (!options["inputSpec"].isNull()) declareInput(specsFrom(options["inputSpec"]));
  }

  const Dynamic& host() const { return host_; }

  Vector<Field> fields() override {
    const Dynamic pairs = host_.call({"variables"});
    Vector<Field> named;
    for (const Dynamic& pair : pairs.asList())
      named.push_back({pair.at(0).asString(), pair.at(1).as<Variable>()});
    return named;
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    const Dynamic result = host_.call({"forward", toDynamic(input), toDynamic(state)});
    if (!result.is(Dynamic::Kind::List) || result.asList().size() != 2 || result.at(0).isNull()) {
      fail(ErrorCode::Structure, "forward must return [output, nextState], where no state is [], but gave {}",
           result.describe());
    }
    return {valuesFrom(result.at(0)), valuesLike(result.at(1), stateSpec())};
  }

  Dynamic host_;
};

}  // namespace

NetworkPtr makeHosted(Context& context, const Dynamic& options, const Dynamic& host) {
  return own(new Hosted(context, options, host));
}

bool isHosted(const Network& network) { return network.kind() == kHosted; }

Dynamic copierOfHosted(const Network& network, const Dynamic& overrides) {
  return overrides.isNull() ? static_cast<const Hosted&>(network).host().call({"copy"}) : overrides.call({});
}

Dynamic forwardOperands(Network& network, const Dynamic& given, const Dynamic& state) {
  const Dynamic input = underKey(network.signature().bareKey, given);
  if (input.isNull()) fail(ErrorCode::Structure, "{}: forward needs an input", network.name());
  Nest<Value> values = valuesLike(input, network.signature().input.value_or(Nest<Spec>()));
  if (!network.signature().optionalInputs.empty()) {
    const Structure& declared = network.inputSpec().structure;
    values = valuesLike(packNest(declared, matchNest(declared, input, "input")), network.inputSpec());
  }
  const OutputAndState step = network.forward(values, valuesLike(state, network.stateSpec()));
  return Dynamic::list({toDynamic(step.output), toDynamic(step.state)});
}

Dynamic describeModule(Module& module) {
  const Network* network = module.asNetwork();
  if (network != nullptr && isHosted(*network)) return {};
  Dynamic::List fields;
  for (const Field& field : module.fields()) {
    fields.push_back(
        Dynamic::list({field.name, field.variable ? Dynamic(field.variable) : Dynamic(field.module)}));
  }
  Dynamic description = Dynamic::map({{"fields", std::move(fields)}, {"wrapped", module.wrapped()}});
  if (network == nullptr) return description;
  description.set("kind", network->kind());
  description.set("name", network->name());
  description.set("savedArgs", savedArgsOf(*network));
  description.set("metadata", toDynamic(network->metadata()));
  description.set("origin", toDynamic(network->origin()));
  return description;
}

}  // namespace reflexarc::nn
