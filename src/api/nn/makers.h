#pragma once

#include <span>

#include "api/nn/catalog.h"
#include "api/options.h"

// Each built-in network has a row that reads its arguments and calls its maker in src/nn.
namespace reflexarc::nn {

struct Request {
  Context& context;
  const char* kind;
  const Dynamic& args;

  Dynamic operator[](const char* key) const { return args[key]; }
  int64_t size(const char* key, int64_t fallback = 0) const { return sizeOption(args, key, fallback); }
  bool flag(const char* key, bool fallback) const { return args[key].boolOr(fallback); }
  /// The argument `inputSpec`, if it is given.
  std::optional<Nest<Spec>> input() const;
  /// A network as it is, or the activation of this name.
  NetworkPtr step(const Dynamic& given) const;
};

struct Listing {
  const char* kind;
  /// Its arguments, beside those that its whole table shares.
  const char* keys;
  NetworkPtr (*make)(const Request&);
};

std::span<const Listing> layerListings();
std::span<const Listing> networkListings();

}  // namespace reflexarc::nn
