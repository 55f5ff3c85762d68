#include "io/scanning.h"
#include "models/keras/layers/activations.h"
#include "models/keras/layers/parts.h"

namespace reflexarc::keras {
namespace {

/// Whether Keras has stored its kernel as int8. Throws `unsupported` for the other kinds of quantisation.
bool isInt8(const Call& call) {
  const std::string mode = call.quantization();
  if (!mode.empty() && mode != "int8") call.refuse("quantised as " + mode);
  return !mode.empty();
}

/// Keras rounds each row of the input to int8 too, unless told to quantise only the weights.
Ref int8Product(Call& call, const Value& x, Ref kernel, Ref kernelScale) {
  ModelBuilder& b = call.b;
  const Json settings = call["quantization_config"]["config"];
  if (settings.find("activation_quantizer") != nullptr && settings["activation_quantizer"].isNull()) {
    return b.op("Div", {b.op("MatMul", {x.ref, kernel}), kernelScale});
  }
  const Ref largest = reduce(b, "ReduceMax", b.op("Abs", {x.ref}), {-1}, true);
  const Ref scale = b.op("Div", {b.scalar(127, x.dtype), b.op("Add", {largest, b.scalar(kFuzz, x.dtype)})});
  const Ref rounded = b.op("Round", {b.op("Mul", {x.ref, scale})});
  return b.op("Div", {b.op("MatMul", {rounded, kernel}), b.op("Mul", {kernelScale, scale})});
}

Value dense(Call& call) {
  const Value x = call.floatInput(1);
  const bool isQuantised = isInt8(call);
  const Ref kernel = call.weight("kernel", 2).ref;
  const Ref bias = call.weightIf("use_bias", "bias", 1);
  const Ref product = isQuantised ? int8Product(call, x, kernel, call.statistic("kernel_scale").ref)
                                  : call.b.op("MatMul", {x.ref, kernel});
  return applyActivation(call, x.with(plusBias(call.b, product, bias)));
}

Value einsumDense(Call& call) {
  if (!call.quantization().empty()) call.refuse("quantised as " + call.quantization());
  const Value x = call.floatInput(1);
  const std::string equation = call["equation"].asString();
  const Call::Weight kernel = call.weight("kernel");
  const Ref product = call.b.op("Einsum", {x.ref, kernel.ref}, {{"equation", equation}});
  const Ref bias = call["bias_axes"].isNull() ? Ref() : call.weight("bias").ref;
  return applyActivation(call, x.with(plusBias(call.b, product, bias),
                                      einsumRank(equation, {x.rank, std::ssize(kernel.shape)})));
}

Value embedding(Call& call) {
  ModelBuilder& b = call.b;
  const Value given = call.input();
  const Value ids = call.cast(given, given.dtype == Dtype::Int64 ? Dtype::Int64 : Dtype::Int32);
  const bool isQuantised = isInt8(call);
  Ref table = call.weight("embeddings", 2).ref;
  if (isQuantised) table = b.op("Div", {table, unsqueeze(b, call.statistic("embeddings_scale", 1).ref, {1})});
  const Value y{b.op("Gather", {table, ids.ref}), call.dtype(), ids.rank + 1};
  if (!call.flag("mask_zero")) return y;
  return y.maskedBy(call.cast(given, Dtype::Bool));
}

Value masking(Call& call) {
  ModelBuilder& b = call.b;
  const Value x = call.floatInput(1);
  const Ref marker =
      b.constant(tensorOf(call["mask_value"].isNull() ? Json(0) : call["mask_value"], x.dtype));
  const Value kept{anyAlong(b, b.op("Not", {b.op("Equal", {x.ref, marker})}), {-1}, false), Dtype::Bool,
                   x.rank - 1};
  return x.with(b.op("Where", {widenMask(b, kept, x.rank), x.ref, b.scalar(0, x.dtype)})).maskedBy(kept);
}

Values applyWrapped(Call& call, const Value& x) {
  const Json inner = call["layer"];
  return applyLayer(call.translation(), inner, call.place().inner("layer", nameOf(inner)),
                    {{Argument::of({x})}});
}

Value withTimeInBatch(ModelBuilder& b, const Value& x) {
  const Ref rows = b.op("ReduceProd", {sizesOf(b, x.ref, 0, 2)});
  return x.with(reshapeTo(b, x.ref, {rows, sizesOf(b, x.ref, 2)}), x.rank - 1);
}

Value timeDistributed(Call& call) {
  ModelBuilder& b = call.b;
  if (call.inputs().size() > 1) call.refuse("with several inputs");
  const Value x = call.input();
  if (x.rank < 2) fail(ErrorCode::Format, "its input has no time axis");
  const auto withTime = [&](const Value& y) {
    return y.with(reshapeTo(b, y.ref, {sizesOf(b, x.ref, 0, 2), sizesOf(b, y.ref, 1)}), y.rank + 1);
  };
  Value steps = withTimeInBatch(b, x);
  const std::optional<Value> mask = call.maskOf(x);
  if (mask && mask->rank > 2) steps = steps.maskedBy(withTimeInBatch(b, *mask));
  Values outputs;
  for (const Value& y : applyWrapped(call, steps)) {
    Value& output = outputs.emplace_back(withTime(y));
    output.guessedFrom = y.guessedFrom;
    // Keras 3 passes the mask on as it is; before, the inner layer had its say.
    if (y.mask && call.dialect() != Dialect::Keras3) {
      output = output.maskedBy(withTime(Value::of(*y.mask)));
    } else if (mask) {
      output = output.maskedBy(*mask);
    }
  }
  return call.outputs(outputs);
}

constexpr LayerRule kLayers[] = {
    {"Dense", dense, true},
    {"EinsumDense", einsumDense},
    {"Embedding", embedding},
    {"Masking", masking},
    {"TimeDistributed", timeDistributed},
    // Its kernel is stored as normalised.
    {"SpectralNormalization", [](Call& call) { return applyWrapped(call, call.input())[0]; }},
    // These act only in training.
    {"ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise Identity InputLayer "
     "SpatialDropout#D",
     [](Call& call) { return call.outputs(call.inputs()); }},
};

}  // namespace

LayerRules coreLayers() { return kLayers; }

}  // namespace reflexarc::keras
