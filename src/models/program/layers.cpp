#include "models/program/layers.h"

#include "io/scanning.h"
#include "models/program/emit.h"

namespace reflexarc::models {
namespace {

using Kind = ActivationSpec::Kind;

struct ActivationForm {
  const char* name;
  /// Null unless it is one operator.
  const char* type = nullptr;
  /// Whether the recurrent operators know it under that type.
  bool isForCells = false;
  /// 0 if it has none.
  double alpha = 0;
};

/// In the order of the kinds.
constexpr ActivationForm kForms[] = {
    {"identity"},
    {"relu", "Relu", true},
    {"relu6"},
    {"leaky_relu", "LeakyRelu", true, 0.01},
    {"thresholded_relu", "ThresholdedRelu", true, 1},
    {"elu", "Elu", true, 1},
    {"celu", "Celu", false, 1},
    {"selu", "Selu"},
    {"gelu", "Gelu"},
    {"gelu_new"},
    {"silu", "Swish"},
    {"mish", "Mish"},
    {"sigmoid", "Sigmoid", true},
    {"log_sigmoid"},
    {"hard_sigmoid", "HardSigmoid", true, 1.0 / 6},
    {"hard_swish", "HardSwish"},
    {"tanh", "Tanh", true},
    {"hard_tanh"},
    {"softplus", "Softplus", true},
    {"softsign", "Softsign", true},
    {"exponential", "Exp"},
    {"softmax", "Softmax"},
    {"log_softmax", "LogSoftmax"},
};
static_assert(std::size(kForms) == static_cast<size_t>(Kind::LogSoftmax) + 1);

const ActivationForm& formOf(const ActivationSpec& activation) {
  return kForms[static_cast<size_t>(activation.kind)];
}

std::string lettersOf(std::string_view name) {
  std::string letters;
  for (const char letter : name) {
    if (letter != '_') letters += lowerCase(letter);
  }
  return letters;
}

/// The attributes that say which activations a layer's cell has.
AttributeList cellActivations(ModelBuilder& builder, const RecurrentSpec& layer) {
  Names names;
  Vector<double> alphas;
  const auto add = [&](const ActivationSpec& activation) {
    const ActivationForm& form = formOf(activation);
    if (activation.kind == Kind::Identity) {
      names.emplace_back("Affine");
      alphas.push_back(1);
    } else if (form.isForCells) {
      names.emplace_back(form.type);
      if (form.alpha != 0) alphas.push_back(activation.alpha);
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

std::optional<ActivationSpec> activationNamed(std::string_view name, Spelling spelling) {
  for (const ActivationForm& form : kForms) {
    if (spelling == Spelling::Any ? lettersOf(name) == lettersOf(form.name) : name == form.name)
      return ActivationSpec{static_cast<Kind>(&form - kForms), form.alpha};
  }
  return std::nullopt;
}

bool isForCells(const ActivationSpec& activation) {
  return activation.kind == Kind::Identity || formOf(activation).isForCells;
}

Ref activate(ModelBuilder& builder, const ActivationSpec& activation, Ref x) {
  if (const ActivationForm& form = formOf(activation); form.type != nullptr) {
    return form.alpha != 0 ? emit(builder, form.type, {x}, {"alpha", activation.alpha})
                           : emit(builder, form.type, {x});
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
