#include <gtest/gtest.h>

#include <cmath>

#include "api/callables.h"
#include "nn/layers.h"
#include "nn/parallel.h"
#include "runtime/callable.h"

namespace reflexarc::nn {
namespace {

using Reals = Vector<double>;

class Networks : public testing::Test {
 protected:
  NetworkPtr linear() { return makeLinear(context, {}, 2, 1); }
  static void fill(Module& root, const std::string& path, double value) {
    for (const Field& field : namedVariables(root)) {
      if (field.name != path) continue;
      return field.variable->set(Tensor::full(Dtype::Float32, field.variable->type().shape, value));
    }
    FAIL() << "no variable " << path;
  }
  std::shared_ptr<Callable> callableOf(const NetworkPtr& network) {
    return std::make_shared<Callable>(context, defineCallable(*network));
  }
  static Reals call(const std::shared_ptr<Callable>& callable, const Dynamic& x) {
    return callable->call(inputsFrom(*callable, {x})).leaf().reals();
  }

  Context context;
};

TEST_F(Networks, ALayerComputesWithItsVariables) {
  const NetworkPtr layer = linear();
  fill(*layer, "weight", 2);
  fill(*layer, "bias", 1);
  EXPECT_EQ(call(callableOf(layer), Dynamic::list({3, 4})), (Reals{15}));
}

TEST_F(Networks, EachMemberOfAnEnsembleHasItsOwnVariables) {
  const NetworkPtr ensemble = makeEnsemble({linear(), linear()});
  fill(*ensemble, "0.weight", 1);
  fill(*ensemble, "0.bias", 0);
  fill(*ensemble, "1.weight", -2);
  fill(*ensemble, "1.bias", 5);
  EXPECT_EQ(call(callableOf(ensemble), Dynamic::list({3, 4})), (Reals{7, -9}));
}

TEST_F(Networks, ACallableCarriesRecurrentState) {
  const NetworkPtr gru = makeRecurrent(context, {}, {.kind = CellKind::Gru, .in = 1, .hidden = 1});
  for (const Field& field : namedVariables(*gru)) fill(*gru, field.name, 0);
  fill(*gru, "weight_ih_l0", 1);
  const auto step = callableOf(gru);
  // With no recurrent weights, h' = (1 - z) tanh(x) + z h, where z = sigmoid(x).
  const double gate = 1 / (1 + std::exp(-1.0));
  const double first = (1 - gate) * std::tanh(1.0);
  EXPECT_NEAR(call(step, Dynamic::list({1}))[0], first, 1e-6);
  EXPECT_NEAR(call(step, Dynamic::list({1}))[0], first + gate * first, 1e-6);
}

}  // namespace
}  // namespace reflexarc::nn
