#pragma once

#include <span>
#include <string_view>

#include "graph/node.h"

// The one table of activations, for layers, recurrent cells and importers.
namespace reflexarc {

struct Activation {
  const char* name;
  Value (*apply)(const Value& x, double alpha, double beta);
  /// How many of `alpha` and `beta` it uses. The table has PyTorch's defaults for them.
  uint8_t parameterCount = 0;
  double alpha = 1;
  double beta = 0;
  /// Whether only files name it, since it means nothing without its parameters.
  bool isForFiles = false;

  Value operator()(const Value& x) const { return apply(x, alpha, beta); }
  bool is(std::string_view other) const { return other == name; }
};

std::span<const Activation> activations();

/// Case is ignored, so `LeakyReLU` and `LeakyRelu` find `leakyRelu`. Null if there is none.
const Activation* findActivation(std::string_view name);

}  // namespace reflexarc
