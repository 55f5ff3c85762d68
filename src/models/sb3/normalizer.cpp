#include <cmath>

#include "checkpoint/formats/numpy.h"
#include "checkpoint/formats/sniff.h"
#include "io/bytes.h"
#include "models/sb3/agent.h"

namespace reflexarc::sb3 {
namespace {

/// The statistics for each element of the saved space.
Vector<double> spread(const Tensor& statistics, const Observation& observation) {
  const Shape& saved = observation.space.type.shape;
  Shape sizes = statistics.shape();
  Dims strides = stridesOf(sizes);
  const auto fits = [&] {
    size_t stackedAxes = 0;
    for (size_t axis = 0; axis < saved.size() && sizes.size() == saved.size(); ++axis) {
      if (sizes[axis] == saved[axis]) continue;
      // VecFrameStack repeats the first or the last axis.
      const bool isEnd = axis == 0 || axis + 1 == saved.size();
      stackedAxes += isEnd && sizes[axis] > 0 && saved[axis] % sizes[axis] == 0 ? 1 : 2;
    }
    return sizes.size() == saved.size() && stackedAxes <= 1;
  };
  // Up to version 1.6 images were normalised first, and transposed then.
  if (observation.isImage && sizes.size() == 3 && !fits()) {
    sizes = pickDims(sizes, {2, 0, 1});
    strides = pickDims(strides, {2, 0, 1});
  }
  if (!fits()) {
    fail(ErrorCode::Mismatch, "its statistics have shape {}, but the agent's \"{}\" has {}",
         statistics.shape(), observation.key, saved);
  }
  Vector<double> values;
  for (int64_t element = 0; element < elementCount(saved); ++element) {
    int64_t offset = 0;
    int64_t rest = element;
    for (size_t axis = saved.size(); axis-- > 0; rest /= saved[axis])
      offset += rest % saved[axis] % sizes[axis] * strides[axis];
    values.push_back(statistics.real(static_cast<size_t>(offset)));
  }
  return values;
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
    observation.mean = Tensor::fromReals(Dtype::Float64, shape,
                                         spread(pickledNumbers(statistics.attribute("mean")), observation));
    Vector<double> scales = spread(pickledNumbers(statistics.attribute("var")), observation);
    for (double& scale : scales) scale = 1 / std::sqrt(scale + epsilon);
    observation.inverseDeviation = Tensor::fromReals(Dtype::Float64, shape, scales);
  }
  if (matched != (all.hasPairs ? all.items.size() / 2 : 1)) {
    fail(ErrorCode::Mismatch, "its statistics are for other observations than the agent's");
  }
}

}  // namespace

void addNormalizer(Agent& agent, std::string_view file, std::string_view name) {
  try {
    if (!startsLikePickle(asBytes(file)) && !file.empty())
      fail(ErrorCode::Format, "not a pickle from VecNormalize.save");
    ReadBudget budget;
    budget.fileBytes = std::ssize(file);
    budget.isFileSizeExact = true;
    readNormalizer(agent, Pickle(budget, asBytes(file)).root());
  } catch (const Error& error) {
    throw Error(isArgumentFault(error) ? ErrorCode::Format : error.code(), error.message()).within(name);
  }
}

}  // namespace reflexarc::sb3
