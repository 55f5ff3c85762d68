#pragma once

#include "core/spec.h"
#include "models/sb3/sb3.h"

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
  /// VecNormalize's statistics in float64; empty if it leaves this one alone.
  Tensor mean;
  Tensor inverseDeviation;
};

enum class Family : uint8_t { ActorCritic, Dqn, Sac, Td3 };

struct Agent {
  Family family = Family::ActorCritic;
  /// In the saved order, which is the order of the features.
  std::vector<Observation> observations;
  bool isDict = false;
  Space action;
  /// The name of a class of torch.nn.
  std::string activation;
  /// The constructor arguments of the policy, as far as JSON holds them.
  Dynamic settings;
  double explorationRate = 0;
  double observationClip = 0;
  bool channelsFirst = false;
  Dynamic metadata;
};

/// Throws `unsupported`, with every cause, for a policy whose code is not in Stable-Baselines3.
Agent describeAgent(std::string_view json, const LoadOptions& options);

/// Those that `activate` knows, separated by spaces.
inline constexpr std::string_view kActivations =
    "Tanh ReLU Sigmoid SELU SiLU Mish Softplus Softsign LogSigmoid Hardswish Identity "
    "ELU CELU LeakyReLU GELU Hardsigmoid ReLU6 Hardtanh Tanhshrink PReLU";

}  // namespace reflexarc::sb3
