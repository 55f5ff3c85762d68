#include "io/scanning.h"
#include "models/keras/layers/activations.h"
#include "models/keras/layers/cells.h"
#include "models/keras/layers/parts.h"
#include "models/keras/layers/windows.h"

namespace reflexarc::keras {
namespace {

using models::RecurrentSpec;
using Cell = RecurrentSpec::Cell;

/// One pass of a layer over a sequence.
struct Pass {
  Value sequence;
  /// Empty for zeros.
  Values initial;
  std::optional<Value> mask;
  /// The one that the output sequence carries.
  std::optional<Value> outputMask;
  bool isReversed = false;
  bool zeroesMasked = false;
  bool isBatchFirst = true;
};

struct Passed {
  /// In the order of the input.
  Value sequence;
  Values states;
};

models::ActivationSpec cellActivation(const Call& cell, const char* key, const char* fallback) {
  const std::string name = cell.layer()["config"].find(key) != nullptr ? activationName(cell[key]) : fallback;
  const std::optional<models::ActivationSpec> spec = commonActivation(name, cell.dialect());
  if (!spec) cell.refuse("with activation " + name);
  return *spec;
}

bool isCuDnn(const Call& layer) { return layer.kind.starts_with("CuDNN"); }

/// All but the kind of cell and its weights.
RecurrentSpec specOf(const Call& cell, const Pass& pass) {
  RecurrentSpec spec;
  spec.activation = cellActivation(cell, "activation", "tanh");
  spec.gateActivation =
      cellActivation(cell, "recurrent_activation",
                     cell.dialect() == Dialect::Keras3 || isCuDnn(cell) ? "sigmoid" : "hard_sigmoid");
  spec.resetsAfter = cell.flag("reset_after") || isCuDnn(cell);
  spec.isReversed = pass.isReversed;
  spec.isBatchFirst = pass.isBatchFirst;
  spec.mask = pass.mask ? pass.mask->ref : Ref();
  spec.repeatsMaskedOutput = !pass.zeroesMasked;
  return spec;
}

/// A stateful layer starts each call where the last one ended. Keras saves no state, so it starts at zero.
Values declareStates(const Call& layer, const Call& cell, size_t count, int64_t units) {
  std::string name = join(cell.place().names, "/");
  if (layer.translation().stateCounts[name]++ > 0) layer.refuse("that is stateful and called twice");
  Values states;
  while (states.size() < count) {
    const Ref state = cell.b.state({name, states.empty() ? "h" : "c"}, {cell.dtype(), {kUnknown, units}});
    states.push_back({state, cell.dtype(), 2});
  }
  return states;
}

/// Gives the count of units.
int64_t takeWeights(Call& cell, RecurrentSpec& spec) {
  ModelBuilder& b = cell.b;
  const auto rowsOf = [&](const Call::Weight& kernel) {
    if (!isCuDnn(cell)) return permute(b, kernel.ref, {1, 0});
    // Each gate's block holds the elements of its transpose, in their order.
    const int64_t inputs = kernel.shape[0];
    const Ref gates = reshape(b, kernel.ref, {inputs, std::ssize(spec.gateOrder), -1});
    return reshape(b, permute(b, gates, {1, 0, 2}), {-1, inputs});
  };
  spec.inputWeight = rowsOf(cell.weight("kernel", 2));
  const Call::Weight recurrent = cell.weight("recurrent_kernel", 2);
  spec.stateWeight = rowsOf(recurrent);
  spec.inputBias = cell.weightIf("use_bias", "bias");
  if (spec.inputBias && (isCuDnn(cell) || (spec.cell == Cell::Gru && spec.resetsAfter))) {
    const Ref both = reshape(b, spec.inputBias, {2, -1});
    spec.inputBias = select(b, both, 0, 0);
    spec.stateBias = select(b, both, 0, 1);
  }
  return recurrent.shape[0];
}

/// `layer` has the settings of the whole layer, and `cell` those of the cell and its weights. Takes the
/// cell's states off the front of `pass.initial`.
Passed runCell(const Call& layer, Call cell, Pass& pass) {
  ModelBuilder& b = cell.b;
  RecurrentSpec spec = specOf(cell, pass);
  if (cell.kind.find("LSTM") != std::string::npos) {
    spec.gateOrder = "ifco";
  } else if (cell.kind.find("GRU") != std::string::npos) {
    spec.cell = Cell::Gru;
    spec.gateOrder = "zrh";
  } else {
    spec.cell = Cell::Simple;
  }
  const int64_t units = takeWeights(cell, spec);

  const size_t count = spec.cell == Cell::Lstm ? 2 : 1;
  const Values kept = layer.flag("stateful") ? declareStates(layer, cell, count, units) : Values();
  Refs start(2);
  for (size_t at = 0; at < count; ++at) {
    if (!pass.initial.empty()) {
      start[at] = cell.cast(pass.initial[0], pass.sequence.dtype).ref;
      pass.initial.erase(pass.initial.begin());
    } else if (!kept.empty()) {
      start[at] = kept[at].ref;
    }
  }
  const models::RecurrentResult result =
      recurWithAnyActivation(b, spec, pass.sequence.ref, start[0], start[1]);
  Passed passed{pass.sequence.with(result.sequence),
                {pass.sequence.with(result.h, 2), pass.sequence.with(result.c, 2)}};
  passed.states.resize(count);
  for (size_t at = 0; at < kept.size(); ++at) b.setNext(kept[at].ref, passed.states[at].ref);
  return passed;
}

/// The `cell` of an `RNN` layer. A stack of cells gives what one layer for each gives.
Passed runCells(const Call& layer, Pass pass) {
  const Json outer = layer["cell"];
  const bool isStack = textOf(outer["class_name"]) == "StackedRNNCells";
  const Json cells = isStack ? outer["config"]["cells"] : Json(Json::List{outer});
  models::NameMap counts;
  Passed all{pass.sequence};
  for (const Json& config : cells.asList()) {
    const std::string kind = textOf(config["class_name"]);
    if (indexOfWord("LSTMCell GRUCell SimpleRNNCell", kind) < 0) layer.refuse("with a cell of class " + kind);
    const size_t count = counts[kind]++;
    const std::string step =
        format(count == 0 ? "cell.cells.{}" : "cell.cells.{}_{}", snakeCase(kind), count);
    const Place place = layer.place().inner(isStack ? step : "cell", isStack ? nameOf(config) : "");
    const Passed passed = runCell(layer, Call(layer.translation(), config, place, {}), pass);
    all.sequence = pass.sequence = passed.sequence;
    all.states.insert(all.states.end(), passed.states.begin(), passed.states.end());
  }
  if (all.states.empty()) fail(ErrorCode::Format, "it has no cells");
  return all;
}

/// An LSTM whose products are convolutions.
Passed runConvolutionalLstm(const Call& layer, const Pass& pass) {
  if (pass.mask || layer.flag("stateful")) layer.refuse(pass.mask ? "with a mask" : "that is stateful");
  ModelBuilder& b = layer.b;
  Call cell = layer.part("cell");
  const Value& x = pass.sequence;
  const Value frame = x.with(select(b, x.ref, 1, 0), x.rank - 1);
  const Call::Weight kernel = cell.weight("kernel", frame.rank);
  const Ref inputWeight = onnxKernel(b, kernel);
  const Ref stateWeight = onnxKernel(b, cell.weight("recurrent_kernel", frame.rank));
  const Ref bias = cell.weightIf("use_bias", "bias", 1);
  const auto project = [&](Ref image) {
    return b.op("Conv", {toChannelsFirst(cell, frame.with(image)).ref, inputWeight, bias},
                convolutionWindow(cell, kernel.shape));
  };
  const RecurrentSpec spec = specOf(cell, pass);

  const Ref oneGate = slice(b, project(frame.ref), 1, 0, kernel.shape.back() / 4);
  Refs start(2, b.op("Expand", {b.scalar(0, x.dtype), sizesOf(b, oneGate, 0)}));
  for (size_t at = 0; at < 2 && at < pass.initial.size(); ++at)
    start[at] = toChannelsFirst(cell, pass.initial[at]).ref;
  const Refs last = scanSteps(b, spec, start, {x.ref}, [&](const Refs& now) -> Refs {
    const Ref fromState = b.op("Conv", {now[0], stateWeight}, {{"auto_pad", "SAME_UPPER"}});
    const Refs next = lstmStep(b, spec, b.op("Add", {project(now[2]), fromState}), now[1]);
    return {next[0], next[1], fromChannelsFirst(cell, frame.with(next[0])).ref};
  });
  return {x.with(last[2]),
          {fromChannelsFirst(cell, frame.with(last[0])), fromChannelsFirst(cell, frame.with(last[1]))}};
}

/// The output, then the states. A sequence is in the order of the input.
Values runLayer(const Call& layer, Pass pass) {
  const bool isConvolutional = indexOfWord("ConvLSTM1D ConvLSTM2D ConvLSTM3D", layer.kind) >= 0;
  if (pass.sequence.rank != (isConvolutional ? layer.spatialRank() + 3 : 3)) {
    fail(ErrorCode::Format, "it cannot take an input of rank {}", pass.sequence.rank);
  }
  pass.isBatchFirst = !layer.flag("time_major");
  const bool startsAtZero = pass.initial.empty() && !layer.flag("stateful");
  Passed passed;
  if (isConvolutional) {
    passed = runConvolutionalLstm(layer, pass);
  } else if (layer.kind == "RNN") {
    passed = runCells(layer, pass);
  } else if (indexOfWord("CuDNNGRU CuDNNLSTM GRU LSTM SimpleRNN", layer.kind) >= 0) {
    passed = runCell(layer, layer.part("cell"), pass);
  } else {
    fail(ErrorCode::Unsupported, "layer {}", layer.kind);
  }

  Value output = passed.sequence;
  if (layer.flag("return_sequences")) {
    if (pass.outputMask) output = output.maskedBy(*pass.outputMask);
  } else if (layer.kind != "RNN" && (!pass.mask || (startsAtZero && !pass.zeroesMasked))) {
    output = passed.states[0];
  } else {
    output = output.with(select(layer.b, output.ref, pass.isBatchFirst ? 1 : 0, pass.isReversed ? 0 : -1),
                         output.rank - 1);
  }
  if (!layer.flag("return_state")) passed.states.clear();
  passed.states.insert(passed.states.begin(), output);
  return passed.states;
}

/// Keras 2 lists the initial state among the inputs.
Pass passOf(const Call& call) {
  const Values inputs = call.inputs();
  Pass pass{call.floatInput(), call.argument(1, "initial_state").tensors(), call.maskOf(inputs[0])};
  if (pass.initial.empty()) pass.initial.assign(inputs.begin() + 1, inputs.end());
  // Behind TimeDistributed, a mask has an axis for the features.
  if (pass.mask && pass.mask->rank > 2)
    pass.mask = pass.mask->with(anyAlong(call.b, pass.mask->ref, dimRange(2, pass.mask->rank), false), 2);
  pass.outputMask = pass.mask;
  // Keras 3 hands a layer its input's mask only if no other argument is a tensor.
  if (call.dialect() == Dialect::Keras3 && !pass.initial.empty()) pass.mask = call.maskOf({});
  return pass;
}

/// With `go_backwards`, Keras gives the steps in the order in which it took them.
Value inOrderTaken(const Call& layer, Value output, bool isFlipped) {
  if (isFlipped && layer.flag("return_sequences"))
    output.ref = flip(layer.b, output.ref, layer.flag("time_major") ? 0 : 1);
  return output;
}

Value recurrent(Call& call) {
  Pass pass = passOf(call);
  pass.isReversed = call.flag("go_backwards");
  pass.zeroesMasked = call.flag("zero_output_for_mask");
  Values outputs = runLayer(call, pass);
  outputs[0] = inOrderTaken(call, outputs[0], pass.isReversed);
  return call.outputs(outputs);
}

Value mergeDirections(const Call& call, const std::string& mode, Value forward, const Value& backward) {
  ModelBuilder& b = call.b;
  const Refs both = {forward.ref, backward.ref};
  if (mode == "concat") {
    forward.ref = b.op("Concat", both, {{"axis", -1}});
  } else if (mode == "sum" || mode == "mul" || mode == "ave") {
    forward.ref = b.op(mode == "sum" ? "Add" : mode == "mul" ? "Mul" : "Mean", both);
  } else {
    call.refuse("with merge_mode " + mode);
  }
  return forward;
}

Value bidirectional(Call& call) {
  const Pass whole = passOf(call);
  const bool isFlipped = call["layer"]["config"]["go_backwards"].boolOr(false);
  const auto half = std::ssize(whole.initial) / 2;
  const auto run = [&](bool isBackward) {
    const char* direction = isBackward ? "backward" : "forward";
    const Json config =
        isBackward && !call["backward_layer"].isNull() ? call["backward_layer"] : call["layer"];
    const Call layer(call.translation(), config, call.place().inner(format("{}_layer", direction), direction),
                     {});
    Pass pass = whole;
    pass.initial.assign(whole.initial.begin() + (isBackward ? half : 0),
                        whole.initial.begin() + (isBackward ? 2 * half : half));
    pass.isReversed = isBackward != isFlipped;
    pass.zeroesMasked = layer.flag("return_sequences") && call.dialect() != Dialect::Tfjs;
    Values outputs = runLayer(layer, pass);
    outputs[0] = inOrderTaken(layer, outputs[0], isFlipped);
    return outputs;
  };
  Values outputs = run(false);
  const Values backward = run(true);
  const Json mode =
      call.layer()["config"].find("merge_mode") != nullptr ? call["merge_mode"] : Json("concat");
  if (mode.isNull()) {
    outputs.insert(outputs.begin() + 1, backward[0]);
  } else {
    outputs[0] = mergeDirections(call, mode.asString(), outputs[0], backward[0]);
  }
  outputs.insert(outputs.end(), backward.begin() + 1, backward.end());
  return call.outputs(outputs);
}

constexpr LayerRule kLayers[] = {
    {"Bidirectional", bidirectional},
    {"ConvLSTM#D CuDNNGRU CuDNNLSTM GRU LSTM RNN SimpleRNN", recurrent},
};

}  // namespace

LayerRules recurrentLayers() { return kLayers; }

}  // namespace reflexarc::keras
