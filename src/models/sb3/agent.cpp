#include "models/sb3/agent.h"

#include <cmath>

#include "checkpoint/formats/numpy.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/json.h"

namespace reflexarc::sb3 {
namespace {

using Problems = std::vector<std::string>;

constexpr int64_t kMaxChoices = 1 << 24;

/// The module of each Family's policies, and then other homes of the first.
constexpr std::string_view kPolicyModules =
    "stable_baselines3.common.policies stable_baselines3.dqn.policies stable_baselines3.sac.policies "
    "stable_baselines3.td3.policies stable_baselines3.ppo.policies sb3_contrib.common.recurrent.policies";

/// A value that JSON cannot hold is there as a pickle in base64.
std::unique_ptr<Pickle> unpickle(const Dynamic& data, const char* key, Collector& bounds) {
  try {
    return std::make_unique<Pickle>(bounds, asBytes(decodeBase64(data[key][":serialized:"].asString())));
  } catch (const Error& error) {
    throw Error(ErrorCode::Format, error.message()).within(key);
  }
}

/// `a.B` from `<class 'a.B'>`; any other text as it is.
std::string className(const Dynamic& printed) {
  std::string_view text = printed.asString();
  return std::string(takePrefix(text, "<class '") ? textBefore(text, "'") : text);
}

Dtype computedDtypeFor(Dtype dtype) {
  if (isComputed(dtype)) return dtype;
  if (isFloat(dtype)) return Dtype::Float32;
  return itemSize(dtype) == 2 ? Dtype::Int32 : Dtype::Int64;
}

bool isSpace(const Pickled& object) { return object.name().starts_with("gym"); }

Space readSpace(const Pickled& object, Problems& problems) {
  Space space;
  const int kind = indexOfWord("Box Discrete MultiDiscrete MultiBinary", lastPart(object.name(), '.'));
  if (kind < 0 || !isSpace(object)) {
    problems.push_back(format("the space {}", object.name().empty() ? "of a custom class" : object.name()));
    return space;
  }
  space.kind = static_cast<Space::Kind>(kind);
  if (space.kind == Space::Kind::Box) {
    space.low = pickledNumbers(object.attribute("low"));
    space.high = pickledNumbers(object.attribute("high")).reshaped(space.low.shape());
    const Dtype dtype = NumpyType(object.attribute("dtype")).dtype.value_or(space.low.dtype());
    space.type = {computedDtypeFor(dtype), space.low.shape()};
  } else if (space.kind == Space::Kind::MultiBinary) {
    space.type.dtype = Dtype::Int8;
    const Pickled& shape = object.attribute(object.attribute("_shape").isNone() ? "shape" : "_shape");
    for (const Pickled* size : shape.items) {
      space.type.shape.push_back(pickledNumbers(*size).reshaped({}).integer(0));
    }
  } else {
    const bool isSingle = space.kind == Space::Kind::Discrete;
    const Tensor counts = pickledNumbers(object.attribute(isSingle ? "n" : "nvec"));
    space.counts = counts.integers();
    space.type = {isSingle ? Dtype::Int64 : computedDtypeFor(counts.dtype()), counts.shape()};
    if (counts.shape().size() != (isSingle ? 0 : 1))
      problems.push_back(format("a discrete space of shape {}", counts.shape()));
    int64_t total = 0;
    for (const int64_t count : space.counts) {
      if (count < 1) fail(ErrorCode::Format, "a discrete space has {} values", count);
      if (count > kMaxChoices - total)
        fail(ErrorCode::Limit, "a discrete space has over {} values", kMaxChoices);
      total += count;
    }
  }
  checkRank(space.type.shape);
  if (space.type.byteCount() == 0) fail(ErrorCode::Format, "a space is empty");
  return space;
}

bool isImage(const Space& space) {
  if (space.kind != Space::Kind::Box || space.type.dtype != Dtype::Uint8 || space.type.shape.size() != 3)
    return false;
  for (size_t at = 0; at < space.low.size(); ++at) {
    if (space.low.real(at) != 0 || space.high.real(at) != 255) return false;
  }
  return true;
}

void readObservations(Agent& agent, const Pickled& object, Problems& problems) {
  const auto add = [&](const std::string& key, const Pickled& member) {
    Observation& observation = agent.observations.emplace_back();
    observation.key = key;
    observation.space = readSpace(member, problems);
    observation.isImage = isImage(observation.space);
  };
  agent.isDict = isSpace(object) && object.name().ends_with(".Dict");
  if (!agent.isDict) return add("obs", object);
  const Pickled& members = object.attribute("spaces");
  if (members.items.empty()) fail(ErrorCode::Format, "a space is empty");
  for (size_t at = 0; at < members.items.size(); at += 2) add(members[at].text, members[at + 1]);
}

void readPolicyClass(Agent& agent, const Dynamic& data, const Pickled& policy, Problems& problems) {
  // A class from the training script is pickled whole, as a call that builds it.
  const bool isImported = policy.kind == Pickled::Kind::Global;
  const std::string name = isImported ? policy.text
                                      : joinPath(data["policy_class"]["__module__"].stringOr(""),
                                                 policy.argument(0).argument(1).text);
  const int module = isImported ? indexOfWord(kPolicyModules, name.substr(0, name.rfind('.'))) : -1;
  if (module < 0) problems.push_back("the policy class " + name);
  if (module > 0 && module <= static_cast<int>(Family::Td3)) agent.family = static_cast<Family>(module);
  agent.metadata.set("policy_class", name);
}

void readSettings(Agent& agent, Problems& problems) {
  agent.activation = agent.family == Family::ActorCritic ? "Tanh" : "ReLU";
  if (const Dynamic given = agent.settings["activation_fn"]; !given.isNull()) {
    const std::string name = className(given);
    agent.activation = lastPart(name, '.');
    if (!name.starts_with("torch.nn.modules.") || indexOfWord(kActivations, agent.activation) < 0) {
      problems.push_back("the activation " + name);
    }
  }
  if (const Dynamic given = agent.settings["features_extractor_class"]; !given.isNull()) {
    const std::string name = className(given);
    if (!name.starts_with("stable_baselines3.common.")) problems.push_back("the feature extractor " + name);
  }
}

void readNormalizer(Agent& agent, const Pickled& normalizer) {
  if (normalizer.attribute("clip_obs").isNone())
    fail(ErrorCode::Format, "not a pickle from VecNormalize.save");
  const auto number = [&](const char* name) {
    return pickledNumbers(normalizer.attribute(name)).reshaped({}).real(0);
  };
  if (number("norm_obs") == 0) return;
  agent.observationClip = number("clip_obs");
  const double epsilon = number("epsilon");
  const Pickled& all = normalizer.attribute("obs_rms");
  const Pickled& keys = normalizer.attribute("norm_obs_keys");
  size_t matched = 0;
  for (Observation& observation : agent.observations) {
    const Pickled& statistics = agent.isDict ? all.field(observation.key) : all;
    if (statistics.state().isNone()) continue;
    ++matched;
    bool isListed = !agent.isDict || keys.kind != Pickled::Kind::Sequence;
    for (const Pickled* key : keys.items) isListed |= key->text == observation.key;
    if (!isListed) continue;
    const Shape& shape = observation.space.type.shape;
    observation.mean = pickledNumbers(statistics.attribute("mean")).converted(Dtype::Float64);
    if (observation.mean.shape() != shape) {
      fail(ErrorCode::Mismatch, "its statistics have shape {}, but the agent's \"{}\" has {}",
           observation.mean.shape(), observation.key, shape);
    }
    std::vector<double> scales = pickledNumbers(statistics.attribute("var")).reals();
    for (double& scale : scales) scale = 1 / std::sqrt(scale + epsilon);
    observation.inverseDeviation = Tensor::fromReals(Dtype::Float64, shape, scales);
  }
  if (matched != (all.hasPairs ? all.items.size() / 2 : 1)) {
    fail(ErrorCode::Mismatch, "its statistics are for other observations than the agent's");
  }
}

}  // namespace

Agent describeAgent(std::string_view json, const LoadOptions& options) {
  const Dynamic data = parseJson(json);
  Collector bounds({static_cast<int64_t>(json.size())});
  Agent agent;
  Problems problems;
  agent.channelsFirst = options.channelsFirst;
  agent.settings = data["policy_kwargs"];
  readPolicyClass(agent, data, unpickle(data, "policy_class", bounds)->root(), problems);
  readSettings(agent, problems);
  readObservations(agent, unpickle(data, "observation_space", bounds)->root(), problems);
  agent.action = readSpace(unpickle(data, "action_space", bounds)->root(), problems);
  if (!problems.empty())
    fail(ErrorCode::Unsupported, "not supported: {}; export this policy to ONNX", join(problems));

  if (const Dynamic rate = data["exploration_rate"]; rate.is(Dynamic::Kind::Number))
    agent.explorationRate = rate.asNumber();
  for (const char* key : {"num_timesteps", "seed", "gamma"}) {
    if (data[key].is(Dynamic::Kind::Number)) agent.metadata.set(key, format("{}", data[key].asNumber()));
  }
  try {
    if (options.normalizer != nullptr) readNormalizer(agent, *options.normalizer);
  } catch (const Error& error) {
    throw error.within(options.normalizerName);
  }
  return agent;
}

}  // namespace reflexarc::sb3
