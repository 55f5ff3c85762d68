#include "api/nn/copying.h"

#include "api/nn/hosted.h"
#include "core/scoped_value.h"

namespace reflexarc::nn {
namespace {

/// Each original, followed by its copy.
using Copies = Vector<NetworkPtr>;

thread_local Copies* copiesUnderWay = nullptr;

Dynamic withCopiedNetworks(const Dynamic& value) {
  if (value.is(Dynamic::Kind::List)) {
    Dynamic::List items;
    for (const Dynamic& item : value.asList()) items.push_back(withCopiedNetworks(item));
    return items;
  }
  if (value.is(Dynamic::Kind::Map)) {
    Dynamic::Map entries;
    for (const auto& [key, item] : value.asMap()) entries.emplace_back(key, withCopiedNetworks(item));
    return Dynamic::map(std::move(entries));
  }
  Network* network = value.holds<Module>() ? value.as<Module>()->asNetwork() : nullptr;
  return network != nullptr ? Dynamic(copyOf(*network)) : value;
}

Dynamic argsForCopy(const Network& network, const Dynamic& overrides) {
  Dynamic args = Dynamic::map();
  if (!overrides.isNull()) {
    for (const auto& [key, value] : overrides.asMap()) {
      if (!value.isNull()) args.set(key, value);
    }
  }
  const Dynamic saved = savedArgsOf(network);
  if (saved.isNull()) return args;
  for (const auto& [key, value] : saved.asMap()) {
    if (args.find(key) == nullptr) args.set(key, withCopiedNetworks(value));
  }
  return args;
}

}  // namespace

Dynamic savedArgsOf(const Network& network) {
  if (network.recipe() != nullptr) return network.recipe()->args;
  // Adapters and linear layers are also made by the networks that hold them.
  if (network.wrapped()) return Dynamic::map({{"network", network.wrapped()}});
  if (network.kind() != std::string_view("Linear")) return {};
  const TensorType& weight = network.variable("weight")->type();
  Dynamic args = Dynamic::map({{"inFeatures", weight.shape[1]}, {"outFeatures", weight.shape[0]}});
  if (!network.variable("bias")) args.set("bias", false);
  if (weight.dtype != Dtype::Float32) args.set("dtype", dtypeName(weight.dtype));
  return args;
}

NetworkPtr copyOf(Network& network, const Dynamic& overrides) {
  if (network.isSingleton()) return network.shared();
  Copies own;
  Copies& made = copiesUnderWay != nullptr ? *copiesUnderWay : own;
  for (size_t i = 0; i < made.size(); i += 2) {
    if (made[i].get() == &network) return made[i + 1];
  }
  const ScopedValue shares(copiesUnderWay, &made);
  const Dynamic args =
      isHosted(network) ? copierOfHosted(network, overrides) : argsForCopy(network, overrides);
  // A constructor that makes copies of its own wants a new one each time.
  const ScopedValue<Copies*> forgets(copiesUnderWay, nullptr);
  NetworkPtr result = isHosted(network) ? networkFrom(args.call({})) : network.clone();
  if (!result) result = makeNetwork(network.context(), network.kind(), args);
  made.push_back(network.shared());
  made.push_back(result);
  return result;
}

}  // namespace reflexarc::nn
