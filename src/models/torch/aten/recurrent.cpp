#include "models/program/layers.h"
#include "models/torch/aten/layers.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

using models::RecurrentSpec;

/// The weights of one direction of one layer. The biases and the projection may be left out.
struct Weights {
  Term input;
  Term state;
  Term inputBias;
  Term stateBias;
  Term projection;
};

RecurrentSpec specOf(std::string_view name) {
  RecurrentSpec spec;
  spec.cell = name.starts_with("lstm")  ? RecurrentSpec::Cell::Lstm
              : name.starts_with("gru") ? RecurrentSpec::Cell::Gru
                                        : RecurrentSpec::Cell::Simple;
  spec.gateOrder = name.starts_with("lstm") ? "ifco" : name.starts_with("gru") ? "rzh" : "";
  if (name.starts_with("rnn_relu")) spec.activation.kind = models::ActivationSpec::Kind::Relu;
  return spec;
}

/// An LSTM with `proj_size`, which the shared layer lacks, as a loop over its steps.
Terms runProjected(const Weights& weights, Term x, Term h, Term c, bool isReversed) {
  Draft& draft = Draft::current();
  const auto inOrder = [&](Term sequence) {
    return isReversed ? sequence.slice(0, -1, INT64_MIN, -1) : sequence;
  };
  const Term projected = inOrder(linear(x, weights.input, weights.inputBias));
  Block& body = draft.newBlock();
  for (size_t at = 0; at < 4; ++at) body.parameters.push_back(draft.newTerm(body, true));
  {
    const Draft::Visit visit(draft, body);
    const Term sum =
        linear(body.parameters[2], weights.state, weights.stateBias) + projected.take(0, body.parameters[0]);
    const Terms& gates = draft.op("Split", {sum}, {{"axis", 1}, {"num_outputs", 4}}, 4);
    const Term cell =
        gates[1].op("Sigmoid") * body.parameters[3] + gates[0].op("Sigmoid") * gates[2].op("Tanh");
    const Term hidden = linear(gates[3].op("Sigmoid") * cell.op("Tanh"), weights.projection, {});
    body.results = {body.parameters[1], hidden, cell, hidden};
  }
  Terms last;
  for (size_t at = 0; at < 3; ++at) last.push_back(draft.newTerm(draft.block(), true));
  draft.addLoop({x.size(0), Term(), h, c}, body, last);
  return {inOrder(last[2]), last[0], last[1]};
}

/// {sequence, h, c} from a sequence that is [time, batch, features]; `c` only for an LSTM. A mask is [time,
/// batch].
Terms run(const RecurrentSpec& form, const Weights& weights, Term x, Term h, Term c, Term mask = {}) {
  if (weights.projection && mask) refuse("a projection of a packed sequence");
  if (weights.projection) return runProjected(weights, x, h, c, form.isReversed);
  const std::initializer_list<Term> inputs = {
      weights.input, weights.state, weights.inputBias, weights.stateBias, x, h, c, mask};
  return Draft::current().defer(
      inputs, c ? 3 : 2, [form](models::ModelBuilder& builder, const models::Refs& given) {
        RecurrentSpec spec = form;
        spec.inputWeight = given[0];
        spec.stateWeight = given[1];
        spec.inputBias = given[2];
        spec.stateBias = given[3];
        spec.mask = given[7];
        const models::RecurrentResult result = models::recur(builder, spec, given[4], given[5], given[6]);
        return models::Refs{result.sequence, result.h, result.c};
      });
}

/// {h} or {h, c}.
Terms stateOf(const Call& call) {
  const bool isLstm = call.name.starts_with("lstm");
  const Terms state = isLstm ? call.tensors(1) : Terms{call.tensor(1)};
  if (isLstm && state.size() != 2) refuse("{} states", state.size());
  return state;
}

Value cell(const Call& call) {
  Terms state = stateOf(call);
  state.emplace_back();
  const Weights weights{call.tensor(2), call.tensor(3), call.optionalTensor(4), call.optionalTensor(5), {}};
  const Terms next = run(specOf(call.name), weights, call.tensor(0).unsqueeze(0), state[0], state[1]);
  return state[1] ? call.tracer.tuple({next[1], next[2]}) : next[1];
}

Values runLayers(const Call& call, Term mask) {
  const Terms initial = stateOf(call);
  const Terms flat = call.tensors(2);
  const bool hasBiases = call.flag(3);
  const int64_t depth = call.knownInteger(4, 1);
  const bool drops = call.knownReal(5, 0) > 0 && call.flag(6);
  const int64_t directions = call.flag(7) ? 2 : 1;
  const bool isBatchFirst = call.flag(8);
  const int64_t plain = hasBiases ? 4 : 2;
  const int64_t each = depth > 0 ? std::ssize(flat) / directions / depth : 0;
  if (each != plain && (each != plain + 1 || initial.size() != 2)) refuse("{} weights", flat.size());

  RecurrentSpec spec = specOf(call.name);
  Term x = isBatchFirst ? call.tensor(0).swap(0, 1) : call.tensor(0);
  Vector<Terms> last(initial.size());
  for (int64_t layer = 0; layer < depth; ++layer) {
    if (drops && layer > 0) x = x.op("Dropout", {call.tensorLike(5, x), scalar(1, Dtype::Bool)});
    Terms sequences;
    for (int64_t at = layer * directions; at < (layer + 1) * directions; ++at) {
      const Term* own = &flat[at * each];
      const Weights weights{own[0], own[1], hasBiases ? own[2] : Term(), hasBiases ? own[3] : Term(),
                            each > plain ? own[plain] : Term()};
      spec.isReversed = !sequences.empty();
      const Terms next = run(spec, weights, x, initial[0].take(0, at),
                             initial.size() > 1 ? initial[1].take(0, at) : Term(), mask);
      sequences.push_back(next[0]);
      for (size_t part = 0; part < last.size(); ++part) last[part].push_back(next[part + 1]);
    }
    x = concat(sequences, -1);
  }
  Values results = {isBatchFirst ? x.swap(0, 1) : x};
  for (const Terms& parts : last) results.emplace_back(stack(parts, 0));
  return results;
}

/// The overload for a packed sequence has its batch sizes second, and no `batch_first`.
Value layers(const Call& call) {
  Tracer& tracer = call.tracer;
  if (call[3].is(Kind::Bool)) return tracer.tuple(runLayers(call, {}));
  Values arguments = {unpack(tracer, callOperator(tracer, "_pad_packed_sequence", call[0], call[1]), 2)[0]};
  for (size_t at = 2; at < call.count(); ++at) arguments.push_back(call[at]);
  const Value mask = callOperator(tracer, "_packed_mask", call[1]);
  Values results = runLayers(Call(tracer, call.name, false, arguments), tracer.termOf(mask));
  results[0] = callOperator(tracer, "index", tracer.tensor(results[0].term), tracer.list({mask}));
  return tracer.tuple(results);
}

constexpr AtenOperator kOperators[] = {
    {"lstm gru rnn_tanh rnn_relu",
     "input hx params has_biases num_layers dropout train bidirectional batch_first", layers},
    {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", "input hx w_ih w_hh b_ih b_hh", cell},
};

}  // namespace

AtenOperators recurrentOperators() { return kOperators; }

}  // namespace reflexarc::torch
