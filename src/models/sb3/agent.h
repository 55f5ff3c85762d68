#pragma once

#include "models/program/importer.h"
#include "models/program/layers.h"

// What a Stable-Baselines3 zip says about its policy, apart from the weights.
namespace reflexarc::sb3 {

/// A Gym or Gymnasium space other than Dict.
struct Space {
  enum class Kind : uint8_t { Box, Discrete, MultiDiscrete, MultiBinary };

  Kind kind = Kind::Box;
  /// In a dtype that is computed with.
  TensorType type;
  /// Of a Box.
  Tensor low;
  Tensor high;
  /// How many values each element of a discrete space has.
  Dims counts;
};

struct Observation {
  /// In a Dict space; `obs` for any other.
  std::string key;
  Space space;
  /// A uint8 Box of rank 3 from 0 to 255.
  bool isImage = false;
  /// Whether it comes as [H, W, C], while the saved space has [C, H, W].
  bool isTransposed = false;
  /// VecNormalize's statistics in float64 and in the saved space's shape; empty if it leaves this one alone.
  Tensor mean;
  Tensor inverseDeviation;
};

/// Policies of one family compute their actions alike.
enum class Family : uint8_t { ActorCritic, Dqn, QuantileDqn, Sac, Td3, Ars };

struct Agent {
  /// A constructor argument of the policy. One that JSON cannot hold, such as a NumPy number, is there as
  /// text.
  double setting(const char* key, double fallback) const;
  bool flag(const char* key, bool fallback) const { return setting(key, fallback ? 1 : 0) != 0; }

  Family family = Family::ActorCritic;
  /// Without its module.
  std::string policyClass;
  bool takesMasks = false;
  /// In the saved order, which is the order of the features.
  Vector<Observation> observations;
  bool isDict = false;
  Space action;
  /// The name of a class of torch.nn, and what it computes unless it is PReLU or Tanhshrink.
  std::string activationClass;
  models::ActivationSpec activation;
  Json settings;
  double explorationRate = 0;
  double observationClip = 0;
  Json metadata;
};

/// Throws `unsupported`, with every cause, for a policy whose code is not in Stable-Baselines3 or
/// sb3-contrib.
Agent describeAgent(std::string_view json, const models::ImportRequest& request);

/// Takes the statistics from the file that `VecNormalize.save` wrote. Errors name that file.
void addNormalizer(Agent& agent, std::string_view file, std::string_view name);

}  // namespace reflexarc::sb3
