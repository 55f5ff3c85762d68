#pragma once

#include <set>
#include <span>

#include "core/error.h"
#include "core/limits.h"
#include "models/keras/config.h"
#include "models/keras/weights.h"
#include "models/program/layers.h"

namespace reflexarc::keras {

using models::ModelBuilder;
using models::Ref;
using models::Refs;

/// Which steps of a tensor count, as Keras passes it from layer to layer: a bool tensor.
struct Mask {
  Ref ref;
  int64_t rank = 0;
};

/// A tensor of the model. Sizes are left to the lowering, but Keras's axes and casts need rank and dtype.
struct Value {
  Ref ref;
  Dtype dtype = Dtype::Float32;
  int64_t rank = 0;
  /// None if all steps count.
  std::optional<Mask> mask;
  /// Of a vector that may serve as a shape.
  int64_t length = kUnknown;
  /// Names the layer without a translation that it comes from, if any. Its rank is then a guess.
  std::string_view guessedFrom;

  static Value of(const Mask& mask) { return {mask.ref, Dtype::Bool, mask.rank}; }

  /// Another value of the same dtype and rank, with no mask.
  Value with(Ref other) const { return {other, dtype, rank}; }
  Value with(Ref other, int64_t otherRank) const { return {other, dtype, otherRank}; }
  Value maskedBy(const Value& steps) const;
  /// Counted from the front. Throws `format` for one out of range.
  int64_t axis(int64_t given) const;
  /// Of one axis or a list; all for Null. Sorted.
  Dims axes(const Json& given) const;
};

using Values = Vector<Value>;

/// What a layer was called with: a tensor, plain data, or a list or dict of either.
struct Argument {
  /// As the config has it; Null for a tensor.
  Json literal;
  std::optional<Value> value;
  /// Those of a dict are sorted by key, as Keras flattens it.
  Vector<Argument> items;
  /// In a dict.
  std::string key;

  static Argument of(const Values& values);
  bool isGiven() const { return value || !items.empty() || !literal.isNull(); }
  /// Every tensor in it.
  Values tensors() const;
};

struct Arguments {
  Vector<Argument> positional;
  Vector<Argument> named;
};

/// What all layers of one model share.
struct Translation {
  ModelBuilder& builder;
  WeightStore& weights;
  Dialect dialect;
  /// From a `shared_object_id` to the path under which that layer's weights are.
  std::map<int64_t, std::string> sharedPaths;
  models::NameMap stateCounts;
  /// Keras 3's MultiHeadAttention takes the masks off its inputs, so later layers that read them see none.
  std::set<int32_t> unmasked;
  /// Holds the texts that `Value::guessedFrom` shows.
  std::set<std::string> refusals;
  uint64_t steps = 0;

  /// Shared models within shared models could otherwise multiply without bound.
  void spend(uint64_t count);
};

/// What the translation of a layer sees of one call to it.
class Call {
 public:
  Call(Translation& translation, const Json& layer, Place place, Arguments arguments);

  Translation& translation() const { return translation_; }
  Dialect dialect() const { return translation_.dialect; }
  const Json& layer() const { return layer_; }
  const Place& place() const { return place_; }
  /// The layer's class, or the operation in snake case.
  std::string kind;
  ModelBuilder& b;

  // The config.

  Json operator[](const char* key) const { return config_[key]; }
  /// A number counts as in Python.
  bool flag(const char* key, bool fallback = false) const;
  /// `count` numbers of at least `least`, from a list of them or from one for all.
  Dims sizes(const char* key, int64_t count, int64_t fallback, int64_t least = 1) const;
  int64_t size(const char* key) const { return sizes(key, 1, 0)[0]; }
  /// How many spatial axes its class names, as in `Conv2D`.
  int64_t spatialRank() const;
  bool isChannelsFirst() const { return textOf(config_["data_format"]) == "channels_first"; }
  /// What it computes in: float32, even under a policy of 16 bits, or float64.
  Dtype dtype() const;
  /// As in `int8`; empty for a layer that Keras has not quantised.
  std::string quantization() const;

  // The arguments.

  const Arguments& arguments() const { return arguments_; }
  /// By position, else by any of the space-separated names among the keywords and then in the config.
  Argument argument(size_t position, std::string_view names) const;
  /// The tensors of the first argument, as they come.
  Values inputs() const;
  Value input() const { return inputs()[0]; }
  /// The first of them in the layer's dtype, after a check of its rank.
  Value floatInput(int64_t minRank = 0, int64_t maxRank = kMaxRank) const;
  /// The bool mask that is passed under that keyword, or else that `x` carries.
  std::optional<Value> maskOf(const Value& x, std::string_view keyword = "mask") const;
  Value cast(const Value& x, Dtype dtype) const;

  // The weights, which must be asked for in the order in which the layer makes them.

  struct Weight {
    /// In the layer's dtype.
    Ref ref;
    Shape shape;
  };
  /// `names` has those that it goes by, separated by spaces. A rank of kUnknown takes any.
  Weight weight(std::string_view names, int64_t rank = kUnknown);
  /// One that training leaves alone.
  Weight statistic(std::string_view names, int64_t rank = kUnknown);
  /// None unless the config's flag `key` is true or missing.
  Ref weightIf(const char* key, std::string_view names, int64_t rank = kUnknown);
  /// The same call, for the weights of the inner layer that the attribute `step` holds.
  Call part(std::string_view step, std::string name = {}) const;

  /// Gives the second output, then the third, and so on.
  void addOutput(Value value) { laterOutputs_.push_back(value); }
  /// Adds all but the first, which it returns.
  Value outputs(const Values& all);
  const Values& laterOutputs() const { return laterOutputs_; }

  /// Throws `unsupported` for this kind of layer `with` a feature, as in `with renorm`.
  [[noreturn]] void refuse(std::string_view with) const;

 private:
  std::string policy() const;

  Translation& translation_;
  Json layer_;
  Json config_;
  Place place_;
  Arguments arguments_;
  size_t weightCount_ = 0;
  Values laterOutputs_;
};

struct LayerRule {
  /// The kinds that it translates, separated by spaces. `#` stands for 1, 2 or 3, and a last `*` for
  /// anything.
  const char* kinds;
  /// Gives the first output. Further ones go to `Call::addOutput`.
  Value (*translate)(Call&);
  /// Whether the first input's mask goes on to the first output.
  bool keepsMask = false;
};

using LayerRules = std::span<const LayerRule>;

LayerRules coreLayers();
LayerRules activationLayers();
LayerRules windowLayers();
LayerRules reshapingLayers();
LayerRules normalizationLayers();
LayerRules mergingLayers();
LayerRules recurrentLayers();
LayerRules attentionLayers();
LayerRules preprocessingLayers();
LayerRules arithmeticOperations();
LayerRules arrayOperations();

/// Translates one call of any layer, operation or inner model. What has no translation is noted with the
/// builder.
Values applyLayer(Translation& translation, const Json& layer, const Place& place,
                  const Arguments& arguments);

/// The computed dtype for a name that Keras or TensorFlow gives one. Throws `unsupported`.
Dtype dtypeNamed(const Json& name);

}  // namespace reflexarc::keras
