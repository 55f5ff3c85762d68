#include "models/program/layers.h"

#include "models/program/emit.h"

namespace reflexarc::models {
namespace {

using Kind = ActivationSpec::Kind;

/// An activation that is one operator.
struct ActivationForm {
  Kind kind;
  const char* type;
  bool hasAlpha = false;
  /// Whether the recurrent operators know it under that name.
  bool isForCells = false;
};

constexpr ActivationForm kForms[] = {
    {Kind::Relu, "Relu", false, true},
    {Kind::LeakyRelu, "LeakyRelu", true, true},
    {Kind::ThresholdedRelu, "ThresholdedRelu", true, true},
    {Kind::Elu, "Elu", true, true},
    {Kind::Celu, "Celu", true},
    {Kind::Selu, "Selu"},
    {Kind::Gelu, "Gelu"},
    {Kind::Silu, "Swish"},
    {Kind::Mish, "Mish"},
    {Kind::Sigmoid, "Sigmoid", false, true},
    {Kind::HardSigmoid, "HardSigmoid", true, true},
    {Kind::HardSwish, "HardSwish"},
    {Kind::Tanh, "Tanh", false, true},
    {Kind::Softplus, "Softplus", false, true},
    {Kind::Softsign, "Softsign", false, true},
    {Kind::Exp, "Exp"},
    {Kind::Softmax, "Softmax"},
    {Kind::LogSoftmax, "LogSoftmax"},
};

const ActivationForm* formOf(Kind kind) {
  for (const ActivationForm& form : kForms) {
    if (form.kind == kind) return &form;
  }
  return nullptr;
}

/// The attributes that say which activations a layer's cell has.
AttributeList cellActivations(ModelBuilder& builder, const RecurrentSpec& layer) {
  Names names;
  Vector<double> alphas;
  const auto add = [&](const ActivationSpec& activation) {
    const ActivationForm* form = formOf(activation.kind);
    if (activation.kind == Kind::Identity) {
      names.emplace_back("Affine");
      alphas.push_back(1);
    } else if (form != nullptr && form->isForCells) {
      names.emplace_back(form->type);
      if (form->hasAlpha) alphas.push_back(activation.alpha);
    } else {
      builder.refuse("this activation inside a recurrent layer");
    }
  };
  if (layer.cell != RecurrentSpec::Cell::Simple) add(layer.gateActivation);
  add(layer.activation);
  if (layer.cell == RecurrentSpec::Cell::Lstm) add(layer.activation);
  return {{"activations", names}, {"activation_alpha", alphas}};
}

}  // namespace

Ref activate(ModelBuilder& builder, const ActivationSpec& activation, Ref x) {
  if (const ActivationForm* form = formOf(activation.kind)) {
    return form->hasAlpha ? emit(builder, form->type, {x}, {"alpha", activation.alpha})
                          : emit(builder, form->type, {x});
  }
  switch (activation.kind) {
    case Kind::Relu6:
      return clip(builder, x, 0, 6);
    case Kind::HardTanh:
      return clip(builder, x, -1, 1);
    case Kind::GeluTanh:
      return emit(builder, "Gelu", {x}, {"approximate", "tanh"});
    case Kind::LogSigmoid:
      return emit(builder, "Neg", {emit(builder, "Softplus", {emit(builder, "Neg", {x})})});
    default:
      return x;
  }
}

RecurrentResult recur(ModelBuilder& builder, const RecurrentSpec& layer, Ref sequence, Ref h, Ref c) {
  using Cell = RecurrentSpec::Cell;
  const bool isLstm = layer.cell == Cell::Lstm;
  const auto timeFirst = [&](Ref value, const Dims& order) {
    return value && layer.isBatchFirst ? permute(builder, value, order) : value;
  };
  const auto oneDirection = [&](Ref value) { return value ? addAxis(builder, value, 0) : value; };
  const auto orZeros = [&](Ref bias, Ref other) {
    return bias ? bias
                : emit(builder, "Expand", {builder.scalarLike(0, other), emit(builder, "Shape", {other})});
  };
  Ref biases;
  if (layer.inputBias || layer.stateBias) {
    biases = concat(
        builder, {orZeros(layer.inputBias, layer.stateBias), orZeros(layer.stateBias, layer.inputBias)}, 0);
  }
  AttributeList attributes = cellActivations(builder, layer);
  attributes.emplace_back("direction", layer.isReversed ? "reverse" : "forward");
  attributes.emplace_back("gate_order", std::string(layer.gateOrder));
  attributes.emplace_back("repeat_masked", layer.repeatsMaskedOutput);
  if (layer.cell == Cell::Gru) attributes.emplace_back("linear_before_reset", layer.resetsAfter);
  const Refs results = builder.opWithOutputs(
      isLstm ? 3 : 2,
      isLstm                    ? "LSTM"
      : layer.cell == Cell::Gru ? "GRU"
                                : "RNN",
      {timeFirst(sequence, {1, 0, 2}), oneDirection(layer.inputWeight), oneDirection(layer.stateWeight),
       oneDirection(biases), timeFirst(layer.mask, {1, 0}), oneDirection(h), oneDirection(c),
       oneDirection(layer.peepholes)},
      attributes);
  return {timeFirst(dropAxis(builder, results[0], 1), {1, 0, 2}), dropAxis(builder, results[1], 0),
          isLstm ? dropAxis(builder, results[2], 0) : Ref()};
}

Ref reshape(ModelBuilder& builder, Ref x, const Dims& shape) {
  return emit(builder, "Reshape", {x, builder.integers(shape)});
}

Ref unsqueeze(ModelBuilder& builder, Ref x, const Dims& axes) {
  return emit(builder, "Unsqueeze", {x, builder.integers(axes)});
}

Ref squeeze(ModelBuilder& builder, Ref x, const Dims& axes) {
  return emit(builder, "Squeeze", {x, builder.integers(axes)});
}

Ref permute(ModelBuilder& builder, Ref x, const Dims& order) {
  return emit(builder, "Transpose", {x}, {"perm", order});
}

Ref reshape(ModelBuilder& builder, Ref x, std::initializer_list<int64_t> shape) {
  return reshape(builder, x, Dims(shape));
}

Ref unsqueeze(ModelBuilder& builder, Ref x, std::initializer_list<int64_t> axes) {
  return unsqueeze(builder, x, Dims(axes));
}

Ref cast(ModelBuilder& builder, Ref x, Dtype dtype) { return emit(builder, "Cast", {x}, {"to", dtype}); }

Ref slice(ModelBuilder& builder, Ref x, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  Refs inputs = {x};
  for (const int64_t argument : {begin, end, axis, step}) inputs.push_back(builder.integers({argument}));
  return builder.op("Slice", inputs);
}

Ref select(ModelBuilder& builder, Ref x, int64_t axis, int64_t index) {
  return emit(builder, "Gather", {x, builder.integer(index)}, "axis", axis);
}

Ref sizeOf(ModelBuilder& builder, Ref x, int64_t axis) {
  return select(builder, emit(builder, "Shape", {x}), 0, axis);
}

Ref clip(ModelBuilder& builder, Ref x, double low, double high) {
  return emit(builder, "Clip", {x, builder.scalarLike(low, x), builder.scalarLike(high, x)});
}

}  // namespace reflexarc::models
