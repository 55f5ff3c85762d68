#include "nn/agents.h"

#include <algorithm>
#include <cmath>

#include "graph/ops.h"
#include "nn/distributions.h"
#include "nn/layer.h"
#include "nn/nests.h"

namespace reflexarc::nn {
namespace {

/// How many values each element of a bounded integer takes.
Vector<double> classCounts(const Spec& spec) {
  if (!spec.isBounded()) fail(ErrorCode::Structure, "a discrete action needs a bounded spec");
  const auto at = [&](const Tensor& bound, int64_t element) {
    return bound.real(broadcastSource(bound.shape(), spec.shape, element));
  };
  Vector<double> counts;
  for (int64_t i = 0; i < elementCount(spec.shape); ++i)
    counts.push_back(at(spec.maximum, i) - at(spec.minimum, i) + 1);
  return counts;
}

/// The largest of `classCounts`.
int64_t classCount(const Spec& spec) {
  double count = 1;
  for (const double each : classCounts(spec)) count = std::max(count, each);
  if (count > INT32_MAX) fail(ErrorCode::Limit, "a discrete spec has too many values");
  return static_cast<int64_t>(count);
}

/// Masks the classes that an element with a narrower range than the others does not have.
Value withinBounds(const Spec& spec, const Value& logits) {
  const Vector<double> counts = classCounts(spec);
  if (counts == Vector<double>(counts.size(), static_cast<double>(logits.dim(-1)))) return logits;
  const Value limits = constant(Tensor::fromReals(Dtype::Int64, joinDims(spec.shape, {1}), counts));
  return ops::where(ops::lt(ops::arange(logits.dim(-1)), limits), logits, -INFINITY);
}

bool hasFiniteBounds(const Spec& spec) {
  const auto isFinite = [](const Tensor& bound) {
    return std::ranges::all_of(bound.reals(), [](double value) { return std::isfinite(value); });
  };
  return spec.isBounded() && isFinite(spec.minimum) && isFinite(spec.maximum);
}

Value boundOf(const Tensor& bound, Dtype dtype) { return constant(bound.converted(dtype)); }

/// A linear layer whose weights start near zero, so that the first actions and values do.
class Head final : public Layer {
 public:
  Head(Context& context, const VariableMaker& makeWeight, int64_t in, Shape shape, double width, double bias)
      : Layer(context, "Linear", {.makeWeight = makeWeight}), shape_(std::move(shape)) {
    if (!isKnown(shape_)) fail(ErrorCode::Shape, "an action needs known sizes, got {}", shape_);
    addWeight("weight", {elementCount(shape_), in}, Initializer::uniform(width));
    addWeight("bias", {elementCount(shape_)}, Initializer::constant(bias));
  }

  Value apply(const Value& features) const {
    return ops::reshape(ops::linear(features, read("weight"), read("bias")), joinDims({-1}, shape_));
  }

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& /*state*/) override {
    return {apply(input.leaf())};
  }

  Shape shape_;
};

class Encoder final : public Network {
 public:
  Encoder(Context& context, const EncoderOptions& options)
      : Network(context, "Encoder"),
        preprocessor_(options.preprocessor),
        makeHeadWeight_(options.makeHeadWeight) {
    signature_.input = options.input;
    Nest<Spec> specs = options.input;
    if (preprocessor_) {
      addModule("preprocessor", preprocessor_);
      specs =
          preprocessor_->forward(placeholdersFor(context, specs, {2})).output.transform([](const Value& x) {
            return Spec(x.dtype(), subDims(x.shape(), 1));
          });
    }
    specs_ = specs.leaves;
    convolutions_.resize(specs_.size());
    if (options.convolutions) addConvolutions(specs.structure.paths("conv"), options.convolutions);
    const Value features = joined(placeholdersFor(context, specs, {2}).leaves);
    if (features.dim(1) == kUnknown) fail(ErrorCode::Shape, "inputSpec needs known sizes");

    hidden_ = options.hidden(features.dim(1));
    addModule("hidden", hidden_);
    width_ = hidden_->forward(features).output.leaf().dim(-1);
    if (!options.recurrent) return;
    rnn_ = options.recurrent(width_);
    addModule("rnn", rnn_);
    signature_.state = rnn_->stateSpec();
    width_ = rnn_->stateSpec().leaves[0].shape[0];
  }

  int64_t width() const { return width_; }
  const VariableMaker& makeHeadWeight() const { return makeHeadWeight_; }

 private:
  void addConvolutions(const Vector<std::string>& names, const EncoderOptions::Stage& make) {
    bool hasImage = false;
    for (size_t leaf = 0; leaf < specs_.size(); ++leaf) {
      if (specs_[leaf].shape.size() != 3) continue;
      convolutions_[leaf] = make(specs_[leaf].shape[0]);
      addModule(names[leaf], convolutions_[leaf]);
      hasImage = true;
    }
    if (!hasImage) fail(ErrorCode::Shape, "conv needs an input of [channels, height, width]");
  }

  Value joined(const Values& leaves) const {
    Values parts;
    for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
      const Spec& spec = specs_[leaf];
      Value x = leaves[leaf];
      if (x.rank() != spec.shape.size() + 1) {
        fail(ErrorCode::Shape, "expected one batch axis before {}, got {}: use BatchSquash for more",
             spec.shape, x.shape());
      }
      if (convolutions_[leaf]) {
        x = convolutions_[leaf]->forward(x).output.leaf();
      } else if (spec.isBounded() && (spec.dtype == Dtype::Int32 || spec.dtype == Dtype::Int64)) {
        x = ops::oneHot(ops::cast(x, Dtype::Int64) - boundOf(spec.minimum, Dtype::Int64), classCount(spec));
      }
      parts.push_back(ops::cast(x.rank() == 1 ? ops::unsqueeze(x, 1) : ops::flatten(x, 1), Dtype::Float32));
    }
    if (parts.empty()) fail(ErrorCode::Structure, "inputSpec has no tensor");
    return parts.size() == 1 ? parts[0] : ops::concat(parts, 1);
  }

  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) override {
    const Nest<Value> prepared = preprocessor_ ? preprocessor_->forward(input).output : input;
    if (prepared.leaves.size() != specs_.size())
      fail(ErrorCode::Structure, "the preprocessor changed its output");
    const OutputAndState step = hidden_->forward(joined(prepared.leaves));
    return rnn_ ? rnn_->forward(step.output, state) : step;
  }

  NetworkPtr preprocessor_;
  VariableMaker makeHeadWeight_;
  /// Of the leaves after the preprocessor.
  Vector<Spec> specs_;
  /// Null for a leaf that is no image.
  Vector<NetworkPtr> convolutions_;
  NetworkPtr hidden_;
  NetworkPtr rnn_;
  int64_t width_;
};

class EncodedNetwork : public Network {
 protected:
  EncodedNetwork(const char* kind, const NetworkPtr& encoder)
      : Network(encoder->context(), kind), encoder_(encoder) {
    addModule("encoder", encoder_);
    signature_ = encoder_->signature();
  }

  const Head* addHead(std::string name, Shape shape, double width = 0.003, double bias = 0) {
    const auto& encoder = static_cast<const Encoder&>(*encoder_);
    auto* head =
        new Head(context(), encoder.makeHeadWeight(), encoder.width(), std::move(shape), width, bias);
    addModule(std::move(name), own(head));
    return head;
  }

  virtual Nest<Value> outputFor(const Value& features) const = 0;

 private:
  OutputAndState compute(const Nest<Value>& input, const Nest<Value>& state) final {
    const OutputAndState step = encoder_->forward(input, state);
    return {outputFor(step.output.leaf()), step.state};
  }

  NetworkPtr encoder_;
};

/// `Actor` and `ActorDistribution`: a head for each leaf of the action.
class Actor final : public EncodedNetwork {
 public:
  Actor(const NetworkPtr& encoder, Nest<Spec> actions, ActionForm form, bool scaleDependsOnState)
      : EncodedNetwork(form == ActionForm::Deterministic ? "Actor" : "ActorDistribution", encoder),
        actions_(std::move(actions)),
        form_(form) {
    const Vector<std::string> headNames = actions_.structure.paths("head");
    const Vector<std::string> scaleNames = actions_.structure.paths("scale");
    for (size_t leaf = 0; leaf < actions_.leaves.size(); ++leaf) {
      const Spec& spec = actions_.leaves[leaf];
      Output& output = outputs_.emplace_back();
      if (!isFloat(spec.dtype)) {
        if (form_ == ActionForm::Deterministic)
          fail(ErrorCode::Dtype, "expected float actions, got {}", spec.dtype);
        output.head = addHead(headNames[leaf], joinDims(spec.shape, {classCount(spec)}));
      } else if (form_ == ActionForm::Beta) {
        // softplus gives 1 there, so the first actions are uniform.
        output.head = addHead(headNames[leaf], joinDims({2}, spec.shape), 0.003, std::log(std::expm1(1)));
      } else {
        output.head = addHead(headNames[leaf], spec.shape);
        if (scaleDependsOnState) {
          output.scaleHead = addHead(scaleNames[leaf], spec.shape);
        } else if (form_ != ActionForm::Deterministic) {
          output.scale = addVariable(
              scaleNames[leaf], makeVariable(context(), scaleNames[leaf], {Dtype::Float32, spec.shape}, {}));
        }
      }
    }
  }

 private:
  struct Output {
    const Head* head = nullptr;
    const Head* scaleHead = nullptr;
    VariablePtr scale;
  };

  static Distribution discrete(const Spec& spec, const Value& logits) {
    const Vector<double> lows = spec.minimum.reals();
    const bool startsAtZero = lows == Vector<double>(lows.size());
    return categorical(withinBounds(spec, logits), spec.dtype,
                       startsAtZero ? Value() : boundOf(spec.minimum, Dtype::Int64));
  }

  Nest<Value> actionFor(const Spec& spec, const Output& output, const Value& features) const {
    if (!isFloat(spec.dtype)) return discrete(spec, output.head->apply(features));
    const Value raw = ops::cast(output.head->apply(features), spec.dtype);
    const bool isBounded = hasFiniteBounds(spec);
    const Value min = isBounded ? boundOf(spec.minimum, spec.dtype) : Value();
    const Value max = isBounded ? boundOf(spec.maximum, spec.dtype) : Value();
    if (form_ == ActionForm::Beta) {
      const Value both = ops::softplus(raw);
      return beta(ops::select(both, 1, 0), ops::select(both, 1, 1), min, max);
    }
    const Value inside = isBounded ? mode(squashedNormal(raw, raw, min, max)) : raw;
    if (form_ == ActionForm::Deterministic) return inside;
    const Value scale =
        ops::softplus(output.scale ? output.scale->read() : output.scaleHead->apply(features));
    return form_ == ActionForm::Normal ? normal(inside, scale) : squashedNormal(raw, scale, min, max);
  }

  Nest<Value> outputFor(const Value& features) const override {
    Vector<Nest<Value>> parts;
    for (const Output& output : outputs_)
      parts.push_back(actionFor(actions_.leaves[parts.size()], output, features));
    return graft(actions_.structure, parts);
  }

  Nest<Spec> actions_;
  ActionForm form_;
  Vector<Output> outputs_;
};

/// `Critic`, `Value` and `Q`: one head.
class Critic final : public EncodedNetwork {
 public:
  Critic(const char* kind, const NetworkPtr& encoder, Shape shape, double width, double bias)
      : EncodedNetwork(kind, encoder), head_(addHead("head", std::move(shape), width, bias)) {}

 private:
  Nest<Value> outputFor(const Value& features) const override { return head_->apply(features); }

  const Head* head_;
};

}  // namespace

NetworkPtr makeEncoder(Context& context, const EncoderOptions& options) {
  return own(new Encoder(context, options));
}

NetworkPtr makeActor(const NetworkPtr& encoder, const Nest<Spec>& actions, ActionForm form,
                     bool scaleDependsOnState) {
  return own(new Actor(encoder, actions, form, scaleDependsOnState));
}

NetworkPtr makeCritic(const NetworkPtr& encoder) { return own(new Critic("Critic", encoder, {}, 0.003, 0)); }

NetworkPtr makeValueNetwork(const NetworkPtr& encoder) {
  return own(new Critic("Value", encoder, {}, 0.03, 0));
}

NetworkPtr makeQNetwork(const NetworkPtr& encoder, const Spec& action) {
  if (isFloat(action.dtype)) fail(ErrorCode::Dtype, "expected a discrete action, got {}", action.dtype);
  return own(new Critic("Q", encoder, joinDims(action.shape, {classCount(action)}), 0.003, -0.2));
}

}  // namespace reflexarc::nn
