#include "graph/ops.h"
#include "graph/stages.h"
#include "nn/dropout.h"
#include "nn/layer.h"

namespace reflexarc::nn {

Layer::Layer(Context& context, const char* kind, const LayerOptions& options)
    : Network(context, kind),
      isKeras_(options.isKeras),
      dtype_(options.dtype),
      activation_(options.activation),
      makeWeight_(options.makeWeight),
      makeBias_(options.makeBias) {
  declareInput(options.input);
  if (activation_ && !activation_->fields().empty()) addModule("activation", activation_);
}

Vector<std::string> Layer::aliasesOf(const std::string& name) const {
  // Keras 3 keeps some variables under a private name, and a recurrent layer keeps its own in its cell.
  if (isKeras_) return {'_' + name, "cell." + name};
  // PyTorch's GRUCell and LSTMCell have no layer number.
  if (name.ends_with("_l0")) return {name.substr(0, name.size() - 3)};
  return {};
}

void Layer::setDefaultInput(Shape shape, std::optional<Dtype> dtype) {
  if (signature_.input) return;
  signature_.input = Spec(dtype.value_or(dtype_), std::move(shape));
  signature_.inputIsDefault = true;
}

void Layer::addWeight(const std::string& name, Shape shape, Initializer initializer, bool trainable) {
  const TensorType type{dtype_, std::move(shape)};
  const VariableMaker& make = name.find("bias") == std::string::npos ? makeWeight_ : makeBias_;
  addVariable(name, make ? make(context(), name, type, isKeras_)
                         : makeVariable(context(), name, type, initializer, trainable));
}

Value Layer::read(std::string_view name) const {
  const VariablePtr found = variable(name);
  return found ? found->read() : Value();
}

Value Layer::asFloat(const Value& x) const { return isFloat(x.dtype()) ? x : ops::cast(x, dtype_); }

OutputAndState Layer::activated(const Value& x) const {
  return activation_ ? activation_->forward(x) : OutputAndState{x};
}

namespace {

class ActivationLayer final : public Layer {
 public:
  ActivationLayer(Context& context, const LayerOptions& layer, const Activation& function)
      : Layer(context, "Activation", layer), function_(function) {}

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {input.transform(function_)};
  }

  Activation function_;
};

class Flatten final : public Layer {
 public:
  Flatten(Context& context, const LayerOptions& layer) : Layer(context, "Flatten", layer) {}

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Value& x = input.leaf();
    return {x.rank() == 1 ? ops::unsqueeze(x, 1) : ops::flatten(x, 1)};
  }
};

class Dropout final : public Layer {
 public:
  Dropout(Context& context, const LayerOptions& layer, double rate, VariablePtr isTraining)
      : Layer(context, "Dropout", layer), rate_(rate), isTraining_(std::move(isTraining)) {}

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {
        dropout(ops::randomKey(), asFloat(input.leaf()), rate_, isTraining_ ? isTraining_->read() : Value())};
  }

  double rate_;
  VariablePtr isTraining_;
};

class Linear final : public Layer {
 public:
  Linear(Context& context, const LayerOptions& layer, int64_t in, int64_t out, bool hasBias)
      : Layer(context, "Linear", layer) {
    addWeight(named("weight", "kernel"), isKeras_ ? Shape{in, out} : Shape{out, in},
              Initializer::forFanIn(in));
    if (hasBias) addWeight("bias", {out}, Initializer::forFanIn(in));
    setDefaultInput({in});
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Value weight = isKeras_ ? ops::transpose(read("kernel")) : read("weight");
    return activated(ops::linear(asFloat(input.leaf()), weight, read("bias")));
  }
};

/// The base of convolution and pooling.
class WindowLayer : public Layer {
 protected:
  using Slide = std::function<Value(const Values& inputs, const Window& window)>;

  WindowLayer(Context& context, const char* kind, const LayerOptions& layer, const WindowOptions& options)
      : Layer(context, kind, layer),
        rank_(options.window.size.size()),
        window_(options.window),
        channelsFirst_(options.channelsFirst),
        padding_(options.padding) {}

  void setChannels(int64_t channels) {
    setDefaultInput(insertDim(Shape(rank_, kUnknown), channelsFirst_ ? 0 : rank_, channels));
  }

  /// Runs `slide` channels first; `inputs[0]` is the image.
  Value slid(Values inputs, const Slide& slide) const {
    if (inputs[0].rank() != rank_ + 2) {
      fail(ErrorCode::Shape, "expected a batch, channels and {} more axes, got {}", rank_, inputs[0].shape());
    }
    inputs[0] = asFloat(channelsFirst_ ? inputs[0] : ops::moveAxis(inputs[0], -1, 1));
    const Value result =
        composite(kind(), inputs, [given = window_, padding = padding_, slide](const Values& in) {
          Window window = given;
          for (size_t axis = 0; padding != WindowOptions::Padding::AsGiven && axis < window.size.size();
               ++axis) {
            const int64_t size = std::max<int64_t>(in[0].shape()[axis + 2], 1);
            const int64_t total =
                std::max<int64_t>(window.span(axis) - 1 - (size - 1) % window.stride[axis], 0);
            const bool isCausal = padding == WindowOptions::Padding::Causal;
            window.padBefore[axis] = isCausal ? window.span(axis) - 1 : total / 2;
            window.padAfter[axis] = isCausal ? 0 : total - total / 2;
          }
          return slide(in, window);
        });
    return channelsFirst_ ? result : ops::moveAxis(result, 1, -1);
  }

  size_t rank_;
  Window window_;

 private:
  bool channelsFirst_;
  WindowOptions::Padding padding_;
};

class Conv final : public WindowLayer {
 public:
  Conv(Context& context, const char* kind, const LayerOptions& layer, const ConvOptions& options)
      : WindowLayer(context, kind, layer, options), groups_(options.groups) {
    const int64_t in = options.in;
    const int64_t out = options.out;
    if (in % groups_ != 0 || out % groups_ != 0) {
      fail(ErrorCode::Shape, "{} groups do not divide {} and {} channels", groups_, in, out);
    }
    const Initializer initializer = Initializer::forFanIn(in / groups_ * elementCount(window_.size));
    addWeight(
        named("weight", "kernel"),
        isKeras_ ? joinDims(window_.size, {in / groups_, out}) : joinDims({out, in / groups_}, window_.size),
        initializer);
    if (options.hasBias) addWeight("bias", {out}, initializer);
    setChannels(in);
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const auto rank = static_cast<int64_t>(rank_);
    Values inputs{input.leaf(),
                  isKeras_ ? ops::permute(read("kernel"), joinDims({rank + 1, rank}, dimRange(0, rank)))
                           : read("weight")};
    if (const Value bias = read("bias")) inputs.push_back(bias);
    return activated(slid(inputs, [groups = groups_](const Values& in, const Window& window) {
      return ops::conv(in[0], in[1], in.size() > 2 ? in[2] : Value(), window, groups);
    }));
  }

  int64_t groups_;
};

class Pool final : public WindowLayer {
 public:
  Pool(Context& context, const char* kind, const LayerOptions& layer, const PoolOptions& options)
      : WindowLayer(context, kind, layer, options),
        isMax_(options.isMax),
        countsPadding_(options.countsPadding) {
    setChannels(kUnknown);
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {slid({input.leaf()},
                 [isMax = isMax_, counts = countsPadding_](const Values& in, const Window& window) {
                   return isMax ? ops::maxPool(in[0], window) : ops::avgPool(in[0], window, counts);
                 })};
  }

  bool isMax_;
  bool countsPadding_;
};

class LayerNorm final : public Layer {
 public:
  LayerNorm(Context& context, const LayerOptions& layer, Shape shape, const NormOptions& options)
      : Layer(context, "LayerNorm", layer), shape_(std::move(shape)), epsilon_(options.epsilon) {
    if (options.hasWeight) {
      addWeight(named("weight", "gamma"), shape_, Initializer::constant(1));
      if (options.hasBias) addWeight(named("bias", "beta"), shape_, {});
    }
    setDefaultInput(shape_);
    signature_.inputIsDefault = false;
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {ops::layerNorm(asFloat(input.leaf()), shape_.size(), read(named("weight", "gamma")),
                           read(named("bias", "beta")), epsilon_)};
  }

  Shape shape_;
  double epsilon_;
};

/// Normalises with its running statistics, as a trained model does.
class BatchNorm final : public Layer {
 public:
  BatchNorm(Context& context, const LayerOptions& layer, int64_t features, bool channelsFirst,
            const NormOptions& options)
      : Layer(context, "BatchNorm", layer),
        features_(features),
        epsilon_(options.epsilon),
        channelsFirst_(channelsFirst) {
    if (options.hasWeight) {
      addWeight(named("weight", "gamma"), {features_}, Initializer::constant(1));
      addWeight(named("bias", "beta"), {features_}, {});
    }
    addWeight(named("running_mean", "moving_mean"), {features_}, {}, false);
    addWeight(named("running_var", "moving_variance"), {features_}, Initializer::constant(1), false);
    const char* counter = "num_batches_tracked";
    if (!isKeras_) addVariable(counter, makeVariable(context, counter, {Dtype::Int64, {}}, {}, false));
    setDefaultInput({features_});
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Value x = asFloat(input.leaf());
    if (x.rank() < 2 || !compatible({x.dim(channelsFirst_ ? 1 : -1)}, {features_})) {
      fail(ErrorCode::Shape, "expected a batch with {} channels, got {}", features_, x.shape());
    }
    Value scale = 1 / ops::sqrt(read(named("running_var", "moving_variance")) + epsilon_);
    if (const Value weight = read(named("weight", "gamma"))) scale = scale * weight;
    Value shift = -(read(named("running_mean", "moving_mean")) * scale);
    if (const Value bias = read(named("bias", "beta"))) shift = shift + bias;
    const Shape shape = joinDims({features_}, Shape(channelsFirst_ ? x.rank() - 2 : 0, 1));
    return {x * ops::reshape(scale, shape) + ops::reshape(shift, shape)};
  }

  int64_t features_;
  double epsilon_;
  bool channelsFirst_;
};

class Embedding final : public Layer {
 public:
  Embedding(Context& context, const LayerOptions& layer, int64_t count, int64_t size)
      : Layer(context, "Embedding", layer) {
    addWeight(named("weight", "embeddings"), {count, size}, {Initializer::Noise::Normal, 1});
    setDefaultInput({}, Dtype::Int64);
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {ops::take(read(named("weight", "embeddings")), input.leaf(), 0, ops::Negatives::Refuse)};
  }
};

}  // namespace

NetworkPtr makeActivation(Context& context, const LayerOptions& layer, const Activation& function) {
  return own(new ActivationLayer(context, layer, function));
}

NetworkPtr makeFlatten(Context& context, const LayerOptions& layer) {
  return own(new Flatten(context, layer));
}

NetworkPtr makeDropout(Context& context, const LayerOptions& layer, double rate,
                       const VariablePtr& isTraining) {
  checkDropoutRate(rate);
  return own(new Dropout(context, layer, rate, isTraining));
}

NetworkPtr makeLinear(Context& context, const LayerOptions& layer, int64_t in, int64_t out, bool hasBias) {
  return own(new Linear(context, layer, in, out, hasBias));
}

NetworkPtr makeEmbedding(Context& context, const LayerOptions& layer, int64_t count, int64_t size) {
  return own(new Embedding(context, layer, count, size));
}

NetworkPtr makeConv(Context& context, const char* kind, const LayerOptions& layer,
                    const ConvOptions& options) {
  return own(new Conv(context, kind, layer, options));
}

NetworkPtr makePool(Context& context, const char* kind, const LayerOptions& layer,
                    const PoolOptions& options) {
  return own(new Pool(context, kind, layer, options));
}

NetworkPtr makeLayerNorm(Context& context, const LayerOptions& layer, const Shape& shape,
                         const NormOptions& options) {
  return own(new LayerNorm(context, layer, shape, options));
}

NetworkPtr makeBatchNorm(Context& context, const LayerOptions& layer, int64_t features, bool channelsFirst,
                         const NormOptions& options) {
  return own(new BatchNorm(context, layer, features, channelsFirst, options));
}

}  // namespace reflexarc::nn
