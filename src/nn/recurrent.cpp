#include "graph/ops.h"
#include "nn/layer.h"

namespace reflexarc::nn {
namespace {

/// One step of a GRU or an LSTM. The state is h or [h, c], and a list of those for several layers.
class Recurrent final : public Layer {
 public:
  Recurrent(Context& context, const char* kind, const Dynamic& args)
      : Layer(context, kind, args,
              kind[0] == 'G' ? "inputSize hiddenSize numLayers bias resetAfter"
                             : "inputSize hiddenSize numLayers bias"),
        isGru_(kind[0] == 'G'),
        resetsAfter_(args["resetAfter"].boolOr(true)),
        layers_(sizeArgument(args, "numLayers", 1)) {
    const int64_t in = sizeArgument(args, "inputSize");
    const int64_t hidden = sizeArgument(args, "hiddenSize");
    const int64_t gates = (isGru_ ? 3 : 4) * hidden;
    const bool hasBias = args["bias"].boolOr(true);
    const Initializer initializer = Initializer::forFanIn(hidden);
    if (isKeras_ && layers_ > 1)
      fail(ErrorCode::Structure, "Keras has no numLayers: stack layers in a Sequential");
    if (layers_ > kMaxLayers) fail(ErrorCode::Limit, "numLayers is past the limit of {}", kMaxLayers);

    const Nest<Spec> h = Spec(dtype_, {hidden});
    const Nest<Spec> cell = isGru_ ? h : Nest<Spec>::list({h, h});
    signature_.state = layers_ == 1 ? cell : Nest<Spec>::list(std::vector<Nest<Spec>>(layers_, cell));
    setDefaultInput({in});
    signature_.inputIsDefault = false;

    if (isKeras_) {
      addWeight("kernel", {in, gates}, initializer);
      addWeight("recurrent_kernel", {hidden, gates}, initializer);
      if (hasBias) addWeight("bias", isGru_ && resetsAfter_ ? Shape{2, gates} : Shape{gates}, initializer);
      return;
    }
    for (int64_t layer = 0; layer < layers_; ++layer) {
      addWeight(format("weight_ih_l{}", layer), {gates, layer == 0 ? in : hidden}, initializer);
      addWeight(format("weight_hh_l{}", layer), {gates, hidden}, initializer);
      if (!hasBias) continue;
      addWeight(format("bias_ih_l{}", layer), {gates}, initializer);
      addWeight(format("bias_hh_l{}", layer), {gates}, initializer);
    }
  }

 private:
  static constexpr int64_t kMaxLayers = 1024;

  /// In PyTorch's layout and order of gates. A bias may be empty.
  struct Weights {
    Value input, state, inputBias, stateBias;
  };

  Weights weightsOf(int64_t layer) const {
    if (!isKeras_) {
      return {read(format("weight_ih_l{}", layer)), read(format("weight_hh_l{}", layer)),
              read(format("bias_ih_l{}", layer)), read(format("bias_hh_l{}", layer))};
    }
    // Keras has a GRU's update gate before its reset gate.
    const auto ordered = [this](const Value& gates) {
      if (!isGru_ || !gates) return gates;
      const Values parts = ops::chunk(gates, 3, 0);
      return ops::concat({parts[1], parts[0], parts[2]}, 0);
    };
    const Value bias = read("bias");
    const bool hasTwo = bias && bias.rank() == 2;
    return {ordered(ops::transpose(read("kernel"))), ordered(ops::transpose(read("recurrent_kernel"))),
            ordered(hasTwo ? ops::select(bias, 0, 0) : bias),
            ordered(hasTwo ? ops::select(bias, 0, 1) : Value())};
  }

  /// The GRU of the first paper, whose reset gate acts before the product.
  static Value resetBefore(const Value& fromInput, const Value& h, const Weights& weights) {
    const Values x = ops::chunk(fromInput, 3, -1);
    const Values matrices = ops::chunk(weights.state, 3, 0);
    const Values biases = weights.stateBias ? ops::chunk(weights.stateBias, 3, 0) : Values(3);
    const Value reset = ops::sigmoid(x[0] + ops::linear(h, matrices[0], biases[0]));
    const Value update = ops::sigmoid(x[1] + ops::linear(h, matrices[1], biases[1]));
    const Value candidate = ops::tanh(x[2] + ops::linear(reset * h, matrices[2], biases[2]));
    return candidate + update * (h - candidate);
  }

  Step compute(const Nest<Value>& input, const Nest<Value>& state) override {
    Value x = asFloat(input.leaf());
    Nest<Value> next = state;
    for (int64_t layer = 0; layer < layers_; ++layer) {
      Value* cell = &next.leaves[isGru_ ? layer : 2 * layer];
      if (x.rank() != cell[0].rank()) {
        fail(ErrorCode::Shape, "takes one step at a time: the input is {} and the state {}", x.shape(),
             cell[0].shape());
      }
      const Weights weights = weightsOf(layer);
      const Value fromInput = ops::linear(x, weights.input, weights.inputBias);
      if (isGru_ && !resetsAfter_) {
        cell[0] = resetBefore(fromInput, cell[0], weights);
      } else if (const Value fromState = ops::linear(cell[0], weights.state, weights.stateBias); isGru_) {
        cell[0] = ops::gruCell(fromInput, fromState, cell[0]);
      } else {
        const Values both = ops::lstmCell(fromInput + fromState, cell[1]);
        cell[0] = both[0];
        cell[1] = both[1];
      }
      x = cell[0];
    }
    return {x, next};
  }

  bool isGru_;
  bool resetsAfter_;
  int64_t layers_;
};

}  // namespace

NetworkPtr makeRecurrent(Context& context, const char* kind, const Dynamic& args) {
  return own(new Recurrent(context, kind, args));
}

}  // namespace reflexarc::nn
