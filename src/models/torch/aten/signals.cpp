// Fourier transforms. A complex tensor is a real one with a last axis of 2, and only these operators take it.
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

Value complexOf(Term pairs) { return Value::of(Kind::Complex, pairs); }

Value shortTimeTransform(const Call& call) {
  if (call[6].is(Kind::Text)) refuse("its own padding");
  const Term x = call.tensor(0);
  const Term length = call.integer(1);
  const Term shape = (call.has(3) ? call.integer(3) : length).flat();
  const Term window = call.has(4) ? call.tensor(4) : x.like(1).expand(shape);
  const Term margin = length - window.count();
  const Term centred = window.op("Pad", sizesOf({margin / 2, margin - margin / 2}));
  const Term hop = call.has(2) ? call.integer(2) : length / 4;
  const Term rows = x.unsqueeze(0).merge(0, -2).unsqueeze(-1);
  Term spectra = rows.op("STFT", {hop, centred}, {{"onesided", call.flag(6, true)}}).swap(1, 2);
  spectra = spectra.reshape(concat({x.shape(0, -1), spectra.shapeFrom(1)}));
  if (call.flag(5)) spectra = spectra / length.castLike(x).op("Sqrt");
  return call.flag(7) ? complexOf(spectra) : spectra;
}

/// `rfft` and `irfft`.
Value realTransform(const Call& call) {
  if (call.text(3, "backward") != "backward") refuse("the norm {}", call.text(3, ""));
  const bool isInverse = call[0].is(Kind::Complex);
  if (isInverse != (call.name == "fft_irfft")) refuse("{}", call[0].describe());
  const Term pairs = isInverse ? call[0].term : call.tensor(0).unsqueeze(-1);
  const Term given = call.integer(2, -1);
  const Term axis = where(less(given, 0), given - 1, given);
  const Term result = pairs.op("DFT", {call.has(1) ? call.integer(1) : Term(), axis},
                               {{"inverse", isInverse}, {"onesided", 1}});
  return isInverse ? result.squeeze(-1) : complexOf(result);
}

Value part(const Call& call) {
  const Term pairs = call[0].term;
  if (call.name == "view_as_real") return pairs;
  if (call.name == "abs") return pairs.reduce("ReduceL2", -1, false);
  if (call.name != "angle") return pairs.take(-1, call.name == "real" ? 0 : 1);
  return callOperator(call.tracer, "atan2", call.tracer.tensor(pairs.take(-1, 1)),
                      call.tracer.tensor(pairs.take(-1, 0)));
}

/// What only moves or adds elements, or tells of their layout, on the real and the imaginary parts in turn.
Value eachPart(const Call& call) {
  Terms parts;
  for (const int64_t index : {0, 1}) {
    Values arguments;
    for (size_t at = 0; at < call.count(); ++at)
      arguments.push_back(call[at].is(Kind::Complex) ? call.tracer.tensor(call[at].term.take(-1, index))
                                                     : call[at]);
    const Value result = callOperator(call.tracer, call.name, arguments);
    if (!result.is(Kind::Tensor)) return result;
    parts.push_back(call.tracer.termOf(result));
  }
  return complexOf(stack(parts, -1));
}

Value scale(const Call& call) {
  if (call[1].is(Kind::Complex) && call.name == "div") refuse("a complex divisor");
  if (call[0].kind != call[1].kind) return eachPart(call);
  const Term a = call[0].term;
  const Term b = call[1].term;
  const Term turned = concat({b.slice(-1, 1, 2).op("Neg"), b.slice(-1, 0, 1)}, -1);
  return complexOf(a.slice(-1, 0, 1) * b + a.slice(-1, 1, 2) * turned);
}

constexpr AtenOperator kOperators[] = {
    {"stft", "self n_fft hop_length win_length window normalized onesided return_complex align_to_window",
     shortTimeTransform},
    {"fft_rfft fft_irfft", "self n dim norm", realTransform},
    {"view_as_complex", "self", [](const Call& call) { return complexOf(call.tensor(0)); }},
    {"complex", "real imag",
     [](const Call& call) {
       return complexOf(stack({call.tensor(0), call.tensor(1)}, -1));
     }},
};

constexpr AtenOperator kComplexOperators[] = {
    {"view_as_real real imag abs angle", "self", part},
    {"mul div", "self other", scale},
    {"size sym_size dim view reshape flatten squeeze unsqueeze transpose permute slice select contiguous "
     "clone sum mean",
     "self ...", eachPart},
};

}  // namespace

AtenOperators signalOperators() { return kOperators; }
AtenOperators complexOperators() { return kComplexOperators; }

}  // namespace reflexarc::torch
