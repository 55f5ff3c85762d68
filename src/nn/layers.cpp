#include "graph/ops.h"
#include "graph/stages.h"
#include "nn/layer.h"

namespace reflexarc::nn {

Layer::Layer(Context& context, const char* kind, const Dynamic& args, std::string_view keys)
    : Network(context, kind, args),
      isKeras_(choiceArgument(args, "layout", "torch keras") == 1),
      dtype_(choiceArgument(args, "dtype", "float32 float64") == 0 ? Dtype::Float32 : Dtype::Float64) {
  args.allowOnly(format("{} name inputSpec layout dtype", keys));
  if (!args["inputSpec"].isNull()) signature_.input = specArgument(args, "inputSpec");
  if (!args["activation"].isNull()) activation_ = stepFrom(context, args["activation"]);
  if (activation_ && !activation_->fields().empty()) addModule("activation", activation_);
}

std::vector<std::string> Layer::aliasesOf(const std::string& name) const {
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
  addVariable(name, makeVariable(context(), name, {dtype_, std::move(shape)}, initializer, trainable));
}

Value Layer::read(std::string_view name) const {
  const VariablePtr found = variable(name);
  return found ? found->read() : Value();
}

Value Layer::asFloat(const Value& x) const { return isFloat(x.dtype()) ? x : ops::cast(x, dtype_); }

Step Layer::activated(const Value& x) const { return activation_ ? activation_->forward(x) : Step{x}; }

NetworkPtr stepFrom(Context& context, const Dynamic& step) {
  if (!step.is(Dynamic::Kind::String)) return networkFrom(step);
  return makeNetwork(context, "Activation", Dynamic::map({{"function", step}}));
}

namespace {

using Unary = Value (*)(const Value&);

constexpr std::string_view kActivationNames =
    "identity relu tanh sigmoid selu silu mish softplus softsign hardSwish elu celu gelu leakyRelu "
    "hardSigmoid "
    "softmax logSoftmax";
constexpr Unary kActivations[] = {
    [](const Value& x) { return x; },
    ops::relu,
    ops::tanh,
    ops::sigmoid,
    ops::selu,
    ops::silu,
    ops::mish,
    ops::softplus,
    ops::softsign,
    ops::hardSwish,
    [](const Value& x) { return ops::elu(x); },
    [](const Value& x) { return ops::celu(x); },
    [](const Value& x) { return ops::gelu(x); },
    [](const Value& x) { return ops::leakyRelu(x); },
    [](const Value& x) { return ops::hardSigmoid(x); },
    [](const Value& x) { return ops::softmax(x); },
    [](const Value& x) { return ops::logSoftmax(x); },
};

class Activation final : public Layer {
 public:
  Activation(Context& context, const char* kind, const Dynamic& args)
      : Layer(context, kind, args, "function"),
        function_(kActivations[choiceArgument(args, "function", kActivationNames)]) {}

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {input.transform(function_)};
  }

  Unary function_;
};

class Flatten final : public Layer {
 public:
  Flatten(Context& context, const char* kind, const Dynamic& args) : Layer(context, kind, args, "") {}

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Value& x = input.leaf();
    return {x.rank() == 1 ? ops::unsqueeze(x, 1) : ops::flatten(x, 1)};
  }
};

class Linear final : public Layer {
 public:
  Linear(Context& context, const char* kind, const Dynamic& args)
      : Layer(context, kind, args, "inFeatures outFeatures bias activation") {
    const int64_t in = sizeArgument(args, "inFeatures");
    const int64_t out = sizeArgument(args, "outFeatures");
    addWeight(named("weight", "kernel"), isKeras_ ? Shape{in, out} : Shape{out, in},
              Initializer::forFanIn(in));
    if (args["bias"].boolOr(true)) addWeight("bias", {out}, Initializer::forFanIn(in));
    setDefaultInput({in});
  }

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const Value weight = isKeras_ ? ops::transpose(read("kernel")) : read("weight");
    return activated(ops::linear(asFloat(input.leaf()), weight, read("bias")));
  }
};

/// The base of convolution and pooling.
class WindowLayer : public Layer {
 protected:
  using Slide = std::function<Value(const Values& inputs, const Window& window)>;

  WindowLayer(Context& context, const char* kind, const Dynamic& args, std::string_view keys)
      : Layer(context, kind, args, format("{} kernelSize stride padding channelsFirst", keys)),
        rank_(std::string_view(kind).ends_with("1d") ? 1 : 2),
        channelsFirst_(args["channelsFirst"].boolOr(!isKeras_)) {
    const auto sizes = [&](const char* key) { return args[key].isNull() ? Dims() : args[key].asDims(); };
    window_.size = args["kernelSize"].asDims();
    window_.stride = sizes("stride");
    window_.dilation = sizes("dilation");
    if (args["padding"].is(Dynamic::Kind::String)) {
      padsToSame_ = choiceArgument(args, "padding", "valid same") == 1;
    } else {
      window_.padBefore = window_.padAfter = sizes("padding");
    }
    window_ = window_.completed(rank_);
  }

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
        composite(kind(), inputs, [given = window_, same = padsToSame_, slide](const Values& in) {
          Window window = given;
          for (size_t axis = 0; same && axis < window.size.size(); ++axis) {
            const int64_t size = std::max<int64_t>(in[0].shape()[axis + 2], 1);
            const int64_t total =
                std::max<int64_t>(window.span(axis) - 1 - (size - 1) % window.stride[axis], 0);
            window.padBefore[axis] = total / 2;
            window.padAfter[axis] = total - total / 2;
          }
          return slide(in, window);
        });
    return channelsFirst_ ? result : ops::moveAxis(result, 1, -1);
  }

  size_t rank_;
  Window window_;

 private:
  bool channelsFirst_;
  bool padsToSame_ = false;
};

class Conv final : public WindowLayer {
 public:
  Conv(Context& context, const char* kind, const Dynamic& args)
      : WindowLayer(context, kind, args, "inChannels outChannels dilation groups bias activation"),
        groups_(sizeArgument(args, "groups", 1)) {
    const int64_t in = sizeArgument(args, "inChannels");
    const int64_t out = sizeArgument(args, "outChannels");
    if (in % groups_ != 0 || out % groups_ != 0) {
      fail(ErrorCode::Shape, "{} groups do not divide {} and {} channels", groups_, in, out);
    }
    const Initializer initializer = Initializer::forFanIn(in / groups_ * elementCount(window_.size));
    addWeight(
        named("weight", "kernel"),
        isKeras_ ? joinDims(window_.size, {in / groups_, out}) : joinDims({out, in / groups_}, window_.size),
        initializer);
    if (args["bias"].boolOr(true)) addWeight("bias", {out}, initializer);
    setChannels(in);
  }

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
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
  Pool(Context& context, const char* kind, const Dynamic& args)
      : WindowLayer(context, kind, args, kind[0] == 'M' ? "dilation" : "countIncludePad"),
        countsPadding_(args["countIncludePad"].boolOr(!isKeras_)) {
    if (args["stride"].isNull()) window_.stride = window_.size;
    setChannels(kUnknown);
  }

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    const bool isMax = kind()[0] == 'M';
    return {slid({input.leaf()}, [isMax, counts = countsPadding_](const Values& in, const Window& window) {
      return isMax ? ops::maxPool(in[0], window) : ops::avgPool(in[0], window, counts);
    })};
  }

  bool countsPadding_;
};

class LayerNorm final : public Layer {
 public:
  LayerNorm(Context& context, const char* kind, const Dynamic& args)
      : Layer(context, kind, args, "normalizedShape eps elementwiseAffine bias"),
        shape_(args["normalizedShape"].asDims()),
        epsilon_(args["eps"].numberOr(isKeras_ ? 1e-3 : 1e-5)) {
    if (args["elementwiseAffine"].boolOr(true)) {
      addWeight(named("weight", "gamma"), shape_, Initializer::constant(1));
      if (args["bias"].boolOr(true)) addWeight(named("bias", "beta"), shape_, {});
    }
    setDefaultInput(shape_);
    signature_.inputIsDefault = false;
  }

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {ops::layerNorm(asFloat(input.leaf()), shape_.size(), read(named("weight", "gamma")),
                           read(named("bias", "beta")), epsilon_)};
  }

  Shape shape_;
  double epsilon_;
};

/// Normalises with its running statistics, as a trained model does.
class BatchNorm final : public Layer {
 public:
  BatchNorm(Context& context, const char* kind, const Dynamic& args)
      : Layer(context, kind, args, "numFeatures eps affine channelsFirst"),
        features_(sizeArgument(args, "numFeatures")),
        epsilon_(args["eps"].numberOr(isKeras_ ? 1e-3 : 1e-5)),
        channelsFirst_(args["channelsFirst"].boolOr(!isKeras_)) {
    if (args["affine"].boolOr(true)) {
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
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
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
  Embedding(Context& context, const char* kind, const Dynamic& args)
      : Layer(context, kind, args, "numEmbeddings embeddingDim") {
    addWeight(named("weight", "embeddings"),
              {sizeArgument(args, "numEmbeddings"), sizeArgument(args, "embeddingDim")},
              {Initializer::Noise::Normal, 1});
    setDefaultInput({}, Dtype::Int64);
  }

 private:
  Step compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {ops::take(read(named("weight", "embeddings")), input.leaf(), 0, ops::Negatives::Refuse)};
  }
};

}  // namespace

NetworkPtr makeActivation(Context& context, const char* kind, const Dynamic& args) {
  return own(new Activation(context, kind, args));
}

NetworkPtr makeFlatten(Context& context, const char* kind, const Dynamic& args) {
  return own(new Flatten(context, kind, args));
}

NetworkPtr makeLinear(Context& context, const char* kind, const Dynamic& args) {
  return own(new Linear(context, kind, args));
}

NetworkPtr makeConv(Context& context, const char* kind, const Dynamic& args) {
  return own(new Conv(context, kind, args));
}

NetworkPtr makePool(Context& context, const char* kind, const Dynamic& args) {
  return own(new Pool(context, kind, args));
}

NetworkPtr makeLayerNorm(Context& context, const char* kind, const Dynamic& args) {
  return own(new LayerNorm(context, kind, args));
}

NetworkPtr makeBatchNorm(Context& context, const char* kind, const Dynamic& args) {
  return own(new BatchNorm(context, kind, args));
}

NetworkPtr makeEmbedding(Context& context, const char* kind, const Dynamic& args) {
  return own(new Embedding(context, kind, args));
}

}  // namespace reflexarc::nn
