#include "api/nn/catalog.h"

#include "api/callables.h"
#include "api/nn/makers.h"

namespace reflexarc::nn {
namespace {

NetworkPtr make(Context& context, const Listing& listing, const char* sharedKeys, const Dynamic& args) {
  try {
    args.allowOnly(format(*listing.keys == 0 ? "{}{}" : "{} {}", listing.keys, sharedKeys));
    NetworkPtr network = listing.make({context, listing.kind, args});
    network->setName(args["name"].stringOr(network->name().c_str()));
    network->setRecipe(std::make_shared<Recipe>(Recipe{args}));
    return network;
  } catch (const Error& error) {
    throw error.within(listing.kind);
  }
}

}  // namespace

std::optional<Nest<Spec>> Request::input() const {
  return args["inputSpec"].isNull() ? std::nullopt : std::optional(specsFrom(args["inputSpec"]));
}

NetworkPtr Request::step(const Dynamic& given) const {
  if (!given.is(Dynamic::Kind::String)) return networkFrom(given);
  return makeNetwork(context, "Activation", Dynamic::map({{"function", given}}));
}

NetworkPtr makeNetwork(Context& context, std::string_view kind, const Dynamic& args) {
  for (const Listing& listing : layerListings()) {
    if (kind == listing.kind) return make(context, listing, "name inputSpec layout dtype", args);
  }
  for (const Listing& listing : networkListings()) {
    if (kind == listing.kind) return make(context, listing, "name", args);
  }
  fail(ErrorCode::Unsupported, "there is no built-in network \"{}\"", kind);
}

NetworkPtr networkFrom(const Dynamic& value) {
  Network* network = value.holds<Module>() ? value.as<Module>()->asNetwork() : nullptr;
  if (network == nullptr)
    fail(ErrorCode::Structure, "expected a network or a layer, got {}", value.describe());
  return network->shared();
}

CallableDefinition callableDefinitionOf(Network& network, const Dynamic& options) {
  using Action = NetworkCallOptions::Action;
  NetworkCallOptions call;
  call.hasExplicitState = choiceOption(options, "state", "managed explicit", {false, true});
  if (!options["action"].isNull())
    call.action = choiceOption(options, "action", "mode sample", {Action::Mode, Action::Sample});
  if (!options["pick"].isNull()) call.pick = options["pick"].asStrings();
  CallableOptions general = callableOptionsFrom(options, "state pick action", OnUnusedInput::Ignore);
  if (general.name.empty()) general.name = network.name();
  CallableDefinition definition = defineCallable(network, call);
  definition.options = std::move(general);
  return definition;
}

}  // namespace reflexarc::nn
