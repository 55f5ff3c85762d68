#include "graph/ops.h"
#include "nn/layer.h"

namespace reflexarc::nn {
namespace {

/// A GRU or an LSTM. The state is h or [h, c], and a list of those for several layers or directions.
class Recurrent final : public Layer {
 public:
  Recurrent(Context& context, const LayerOptions& layer, const RecurrentOptions& options)
      : Layer(context, options.kind == CellKind::Gru ? "GRU" : "LSTM", layer), options_(options) {
    if (isKeras_ && options.layers > 1)
      fail(ErrorCode::Structure, "Keras has no numLayers: stack layers in a Sequential");
    if (options.layers > kMaxLayers) fail(ErrorCode::Limit, "numLayers is past the limit of {}", kMaxLayers);

    const Nest<Spec> h = Spec(dtype_, {options.hidden});
    const Nest<Spec> cell = options.kind == CellKind::Gru ? h : Nest<Spec>::list({h, h});
    const int64_t cells = options.layers * directions();
    if (options.isStateful)
      signature_.state = cells == 1 ? cell : Nest<Spec>::list(Vector<Nest<Spec>>(cells, cell));
    setDefaultInput(options.takesSequences ? Shape{kUnknown, options.in} : Shape{options.in});
    signature_.inputIsDefault = false;

    if (!isKeras_) {
      for (int64_t index = 0; index < cells; ++index) addTorchWeights(index);
    } else if (options.isBidirectional) {
      addKerasDirections();
    } else {
      addKerasWeights();
    }
  }

 private:
  static constexpr int64_t kMaxLayers = 1024;

  int64_t directions() const { return options_.isBidirectional ? 2 : 1; }
  int64_t gateRows() const { return gateCount(options_.kind) * options_.hidden; }

  /// Cells are counted by layer, and within one by direction.
  std::string torchName(const char* stem, int64_t cell) const {
    return format("{}_l{}{}", stem, cell / directions(), cell % directions() == 0 ? "" : "_reverse");
  }

  void addTorchWeights(int64_t cell) {
    const Initializer initializer = Initializer::forFanIn(options_.hidden);
    const int64_t in = cell < directions() ? options_.in : directions() * options_.hidden;
    addWeight(torchName("weight_ih", cell), {gateRows(), in}, initializer);
    addWeight(torchName("weight_hh", cell), {gateRows(), options_.hidden}, initializer);
    if (!options_.hasBias) return;
    addWeight(torchName("bias_ih", cell), {gateRows()}, initializer);
    addWeight(torchName("bias_hh", cell), {gateRows()}, initializer);
  }

  void addKerasWeights() {
    const Initializer initializer = Initializer::forFanIn(options_.hidden);
    addWeight("kernel", {options_.in, gateRows()}, initializer);
    addWeight("recurrent_kernel", {options_.hidden, gateRows()}, initializer);
    const bool hasTwoBiases = options_.kind == CellKind::Gru && options_.resetsAfter;
    if (options_.hasBias)
      addWeight("bias", hasTwoBiases ? Shape{2, gateRows()} : Shape{gateRows()}, initializer);
  }

  /// Keras's Bidirectional holds a layer for each direction.
  void addKerasDirections() {
    RecurrentOptions oneWay = options_;
    oneWay.isBidirectional = false;
    for (const char* name : {"forward_layer", "backward_layer"}) {
      const NetworkPtr direction = makeRecurrent(context(), {.isKeras = true, .dtype = dtype_}, oneWay);
      addModule(name, direction);
      kerasDirections_.push_back(static_cast<const Recurrent*>(direction.get()));
    }
  }

  RecurrentCell cellAt(int64_t index) const {
    if (!kerasDirections_.empty()) return kerasDirections_[index]->cellAt(0);
    RecurrentCell cell(options_.kind);
    cell.resetsAfter = options_.resetsAfter;
    if (!isKeras_) {
      cell.inputWeight = read(torchName("weight_ih", index));
      cell.stateWeight = read(torchName("weight_hh", index));
      cell.inputBias = read(torchName("bias_ih", index));
      cell.stateBias = read(torchName("bias_hh", index));
      return cell;
    }
    // Keras has a GRU's update gate before its reset gate.
    const auto ordered = [this](const Value& rows) {
      return options_.kind == CellKind::Gru ? reorderedGates(rows, {1, 0, 2}) : rows;
    };
    const Value bias = read("bias");
    const bool hasTwo = bias && bias.rank() == 2;
    cell.inputWeight = ordered(ops::transpose(read("kernel")));
    cell.stateWeight = ordered(ops::transpose(read("recurrent_kernel")));
    cell.inputBias = ordered(hasTwo ? ops::select(bias, 0, 0) : bias);
    if (hasTwo) cell.stateBias = ordered(ops::select(bias, 0, 1));
    return cell;
  }

  Values stateOf(const Values& state, int64_t cell) const {
    const size_t count = stateCount(options_.kind);
    return subValues(state, cell * count, (cell + 1) * count);
  }

  /// Each of these two gives the output, and adds the next state to `next`.
  Value step(Value x, const Values& state, Values& next) const {
    if (x.rank() != state[0].rank()) {
      fail(ErrorCode::Shape,
           "takes one step at a time, unless made with sequence: true; the input is {} and the state {}",
           x.shape(), state[0].shape());
    }
    for (int64_t layer = 0; layer < options_.layers; ++layer) {
      const Values after = recurrentStep(cellAt(layer), x, stateOf(state, layer));
      next = joinValues(std::move(next), after);
      x = after[0];
    }
    return x;
  }

  Value sequence(Value x, const Values& state, Values& next) const {
    if (x.rank() != 3) fail(ErrorCode::Shape, "expected [batch, time, features], got {}", x.shape());
    x = ops::transpose(x, 0, 1);
    for (int64_t layer = 0; layer < options_.layers; ++layer) {
      const bool wantsOutputs = options_.returnsSequences || layer + 1 < options_.layers;
      Values outputs;
      for (int64_t direction = 0; direction < directions(); ++direction) {
        const int64_t cell = layer * directions() + direction;
        const Values all =
            recurrentSequence(cellAt(cell), x, stateOf(state, cell), {direction == 1, wantsOutputs});
        if (options_.isStateful) next = joinValues(std::move(next), stateOf(all, 0));
        outputs.push_back(wantsOutputs ? all.back() : all[0]);
      }
      x = ops::concat(outputs, -1);
    }
    return options_.returnsSequences ? ops::transpose(x, 0, 1) : x;
  }

  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    const Value x = asFloat(input.leaf());
    Values next;
    const Value y = options_.takesSequences ? sequence(x, state.leaves, next) : step(x, state.leaves, next);
    return {y, {state.structure, std::move(next)}};
  }

  RecurrentOptions options_;
  Vector<const Recurrent*> kerasDirections_;
};

}  // namespace

NetworkPtr makeRecurrent(Context& context, const LayerOptions& layer, const RecurrentOptions& options) {
  return own(new Recurrent(context, layer, options));
}

}  // namespace reflexarc::nn
