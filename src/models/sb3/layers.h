#pragma once

#include "models/sb3/agent.h"

namespace reflexarc::sb3 {

using models::Ref;
using models::Refs;

/// The weights of a policy as variables, and the layers that their names describe.
class Layers {
 public:
  Layers(models::ModelBuilder& builder, const Agent& agent, StoredCheckpoint weights);

  bool has(std::string_view name, const char* ending = "") const;
  /// Throws `format` if there is none.
  Ref weight(std::string_view name, const char* ending = "");
  size_t rankOf(std::string_view name);
  Ref linear(std::string_view layer, Ref x);
  /// The numbered layers under `prefix`. Each linear one but a head has an activation after it.
  Ref mlp(std::string_view prefix, Ref x, bool endsInHead);
  /// From the observations, in the agent's order. `owner` is what holds the extractor, as in `actor.`.
  Ref features(const Refs& observations, const char* owner);
  /// One step. Its state is the next two items of the network's list: h and c, each [B, layers, size].
  Ref lstm(std::string_view name, Ref x);

  /// What a linear or convolutional layer gave at its first use, under any of its names. Empty if it had
  /// none.
  Ref resultOf(std::string_view layer);

  /// Throws `unsupported` for a tensor that no layer took, unless it belongs to a part that only trains.
  void checkAllUsed() const;

 private:
  struct Weight {
    std::string name;
    Ref variable;
    bool isUsed = false;
    Ref result{};
  };

  void label(std::string_view layer);
  Ref optionalWeight(std::string_view name, const char* ending = "") {
    return has(name, ending) ? weight(name, ending) : Ref();
  }
  Ref keepResult(Ref variable, Ref result);
  Ref activate(std::string_view layer, Ref x);
  Ref renormalize(std::string_view layer, Ref x);
  Ref normalize(const Observation& observation, Ref x);
  Ref oneHots(const Dims& counts, Ref x);
  Ref featuresOf(const Observation& observation, Ref x, const char* owner);

  models::ModelBuilder& builder_;
  const Agent& agent_;
  Vector<Weight> weights_;
  models::NameMap places_;
  int64_t stateCount_ = 0;
};

}  // namespace reflexarc::sb3
