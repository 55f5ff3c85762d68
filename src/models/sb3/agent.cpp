#include "models/sb3/agent.h"

#include <algorithm>

#include "checkpoint/formats/numpy.h"
#include "core/error.h"
#include "io/bytes.h"
#include "io/json.h"

namespace reflexarc::sb3 {
namespace {

using Problems = Vector<std::string>;

constexpr int64_t kMaxChoices = 1 << 24;

struct PolicyModule {
  std::string_view name;
  Family family;
};

constexpr PolicyModule kPolicyModules[] = {
    {"stable_baselines3.common", Family::ActorCritic},
    {"stable_baselines3.ppo", Family::ActorCritic},
    {"stable_baselines3.dqn", Family::Dqn},
    {"stable_baselines3.sac", Family::Sac},
    {"stable_baselines3.td3", Family::Td3},
    {"sb3_contrib.common.recurrent", Family::ActorCritic},
    {"sb3_contrib.common.maskable", Family::ActorCritic},
    {"sb3_contrib.qrdqn", Family::QuantileDqn},
    {"sb3_contrib.tqc", Family::Sac},
    {"sb3_contrib.crossq", Family::Sac},
    {"sb3_contrib.ars", Family::Ars},
};

/// A value that JSON cannot hold is there as a pickle in base64.
std::unique_ptr<Pickle> unpickle(const Json& data, const char* key, ReadBudget& bounds) {
  try {
    return std::make_unique<Pickle>(bounds, asBytes(decodeBase64(data[key][":serialized:"].asString())));
  } catch (const Error& error) {
    throw Error(ErrorCode::Format, error.message()).within(key);
  }
}

/// `a.B` from `<class 'a.B'>`; any other text as it is.
std::string className(const Json& printed) {
  std::string_view text = printed.asString();
  return std::string(takePrefix(text, "<class '") ? textBefore(text, "'") : text);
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
    space.type = {models::computedDtype(dtype), space.low.shape()};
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
    space.type = {isSingle ? Dtype::Int64 : models::computedDtype(counts.dtype()), counts.shape()};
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

/// Stable-Baselines3 takes the smallest axis of an image for its channels, and transposes the environment's
/// images unless that is the first. So it saves [C, H, W] for [H, W, C] only where H is not the smallest.
bool mayHaveBeenTransposed(const Shape& saved) { return saved[1] > std::min(saved[0], saved[2]); }

void readObservations(Agent& agent, const Pickled& object, bool channelsFirst, Problems& problems) {
  const auto add = [&](const std::string& key, const Pickled& member) {
    Observation& observation = agent.observations.emplace_back();
    observation.key = key;
    observation.space = readSpace(member, problems);
    observation.isImage = isImage(observation.space);
    observation.isTransposed =
        observation.isImage && !channelsFirst && mayHaveBeenTransposed(observation.space.type.shape);
  };
  agent.isDict = isSpace(object) && object.name().ends_with(".Dict");
  if (!agent.isDict) return add("obs", object);
  const Pickled& members = object.attribute("spaces");
  if (members.items.empty()) fail(ErrorCode::Format, "a space is empty");
  for (size_t at = 0; at < members.items.size(); at += 2) add(members[at].text, members[at + 1]);
}

void readPolicyClass(Agent& agent, const Json& data, const Pickled& policy, Problems& problems) {
  // A class from the training script is pickled whole, as a call that builds it.
  const bool isImported = policy.kind == Pickled::Kind::Global;
  const std::string name = isImported ? policy.text
                                      : joinPath(data["policy_class"]["__module__"].stringOr(""),
                                                 policy.argument(0).argument(1).text);
  const auto* module =
      std::find_if(std::begin(kPolicyModules), std::end(kPolicyModules), [&](const PolicyModule& known) {
        return isImported && name.starts_with(format("{}.policies.", known.name));
      });
  if (module == std::end(kPolicyModules)) {
    problems.push_back("the policy class " + name);
  } else {
    agent.family = module->family;
  }
  agent.policyClass = lastPart(name, '.');
  agent.takesMasks = agent.policyClass.starts_with("Maskable");
  agent.metadata.set("policy_class", name);
}

void readSettings(Agent& agent, Problems& problems) {
  const Json stated = agent.settings["activation_fn"];
  const std::string path = stated.isNull() ? "" : className(stated);
  agent.activationClass = !stated.isNull()                      ? lastPart(path, '.')
                          : agent.family == Family::ActorCritic ? "Tanh"
                                                                : "ReLU";
  const auto common = models::activationNamed(agent.activationClass, models::Spelling::Any);
  if (common) agent.activation = *common;
  const bool isKnown = common || indexOfWord("PReLU Tanhshrink", agent.activationClass) >= 0;
  if (!isKnown || !(stated.isNull() || path.starts_with("torch.nn.modules.")))
    problems.push_back("the activation " + path);
  if (const Json given = agent.settings["features_extractor_class"]; !given.isNull()) {
    const std::string name = className(given);
    if (!name.starts_with("stable_baselines3.common.")) problems.push_back("the feature extractor " + name);
  }
}

}  // namespace

double Agent::setting(const char* key, double fallback) const {
  Json given = settings[key];
  if (given.is(Json::Kind::String)) given = parseJson(lowerCase(given.asString()));
  if (given.is(Json::Kind::Bool)) return given.asBool() ? 1 : 0;
  return given.numberOr(fallback);
}

Agent describeAgent(std::string_view json, const models::ImportRequest& request) {
  const Json data = parseJson(json);
  ReadBudget bounds{{static_cast<int64_t>(json.size())}};
  Agent agent;
  Problems problems;
  agent.settings = data["policy_kwargs"];
  readPolicyClass(agent, data, unpickle(data, "policy_class", bounds)->root(), problems);
  readSettings(agent, problems);
  readObservations(agent, unpickle(data, "observation_space", bounds)->root(), request.channelsFirst,
                   problems);
  agent.action = readSpace(unpickle(data, "action_space", bounds)->root(), problems);
  if (!problems.empty())
    fail(ErrorCode::Unsupported, "not supported: {}; export this policy to ONNX", join(problems));

  if (const Json rate = data["exploration_rate"]; rate.is(Json::Kind::Number))
    agent.explorationRate = rate.asNumber();
  for (const char* key : {"num_timesteps", "seed", "gamma"}) {
    if (data[key].is(Json::Kind::Number)) agent.metadata.set(key, format("{}", data[key].asNumber()));
  }
  // An on-policy agent keeps its last raw observation only behind VecNormalize; the others always keep one.
  const bool isOnPolicy = agent.family == Family::ActorCritic || agent.family == Family::Ars;
  if (isOnPolicy && !data["_last_original_obs"].isNull()) agent.metadata.set("vec_normalize", "true");
  return agent;
}

}  // namespace reflexarc::sb3
