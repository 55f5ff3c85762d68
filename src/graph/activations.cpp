#include "graph/activations.h"

#include <algorithm>

#include "graph/ops.h"

namespace reflexarc {
namespace {

using X = const Value&;

template <Value (*kFunction)(X)>
Value plain(X x, double /*alpha*/, double /*beta*/) {
  return kFunction(x);
}

constexpr Activation kActivations[] = {
    {"identity", [](X x, double, double) { return x; }},
    {"relu", plain<ops::relu>},
    {"relu6", [](X x, double, double) { return ops::clamp(x, 0.0, 6.0); }},
    {"tanh", plain<ops::tanh>},
    {"hardTanh", [](X x, double, double) { return ops::clamp(x, -1.0, 1.0); }},
    {"sigmoid", plain<ops::sigmoid>},
    {"logSigmoid", plain<ops::logSigmoid>},
    {"selu", plain<ops::selu>},
    {"silu", plain<ops::silu>},
    {"mish", plain<ops::mish>},
    {"softplus", plain<ops::softplus>},
    {"softsign", plain<ops::softsign>},
    {"hardSwish", plain<ops::hardSwish>},
    {"elu", [](X x, double alpha, double) { return ops::elu(x, alpha); }, 1},
    {"celu", [](X x, double alpha, double) { return ops::celu(x, alpha); }, 1},
    {"gelu", [](X x, double, double) { return ops::gelu(x); }},
    {"leakyRelu", [](X x, double slope, double) { return ops::leakyRelu(x, slope); }, 1, 0.01},
    {"hardSigmoid", ops::hardSigmoid, 2, 1.0 / 6, 0.5},
    {"softmax", [](X x, double, double) { return ops::softmax(x); }},
    {"logSoftmax", [](X x, double, double) { return ops::logSoftmax(x); }},
    {"thresholdedRelu", [](X x, double least, double) { return ops::where(ops::le(x, least), 0.0, x); }, 1, 1,
     0, true},
    {"affine", [](X x, double alpha, double beta) { return x * alpha + beta; }, 2, 1, 0, true},
    {"scaledTanh", [](X x, double alpha, double beta) { return ops::tanh(x * beta) * alpha; }, 2, 1, 1, true},
};

char lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

}  // namespace

std::span<const Activation> activations() { return kActivations; }

const Activation* findActivation(std::string_view name) {
  for (const Activation& activation : kActivations) {
    if (std::ranges::equal(name, std::string_view(activation.name), {}, lowered, lowered)) return &activation;
  }
  return nullptr;
}

}  // namespace reflexarc
