#include "models/keras/weights.h"

#include <algorithm>

#include "core/error.h"
#include "io/scanning.h"

namespace reflexarc::keras {
namespace {

constexpr size_t kNone = SIZE_MAX;
constexpr uint64_t kMaxComparisons = 20'000'000;

/// Evens out what versions of Keras call the same place: `_query_dense`, and Keras 2.14's name for `layers`.
std::string numberedPath(std::string_view path) {
  std::string plain;
  for (; !path.empty(); path = textAfter(path, ".")) {
    std::string_view step = textBefore(path, ".");
    takePrefix(step, "_");
    plain = joinPath(plain, step == "layer_checkpoint_dependencies" ? "layers" : step);
  }
  return plain;
}

/// TensorFlow adds a number to a name that is taken.
std::string_view withoutNumber(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '_' ? name.substr(0, last)
                                                                                       : name;
}

}  // namespace

std::string pathOfKey(std::string_view key) {
  if (key.ends_with(":0")) key.remove_suffix(2);
  std::string path(key);
  // Keras 2 on Windows joins some steps with a backslash.
  for (char& letter : path) letter = letter == '/' || letter == '\\' ? '.' : letter;
  return path;
}

Place Place::inner(std::string_view step, std::string name) const {
  Place place{joinPath(path, step), names, isTrainable};
  if (!name.empty()) place.names.push_back(std::move(name));
  return place;
}

WeightStore::WeightStore(const StoredCheckpoint& stored, Layout layout, Lists lists)
    : stored_(stored), layout_(layout), lists_(std::move(lists)), variables_(stored.tensors.size()) {
  for (size_t entry = 0; entry < stored.tensors.size(); ++entry) {
    if (layout == Layout::Numbered) found_.emplace(numberedPath(stored.tensors[entry].path), entry);
    if (layout == Layout::Named) lists_[""].push_back(entry);
  }
}

/// Ranks by the weight's own name, then by those of the layers around it, then by being unused and having a
/// short path. Zero rules it out.
int WeightStore::fitness(size_t entry, const Place& place, std::string_view names) const {
  const std::string_view path = stored_.tensors[entry].path;
  const bool isUnused = !variables_[entry];
  if (indexOfWord(names, withoutNumber(lastPart(path, '.'))) < 0)
    return layout_ == Layout::Listed && isUnused ? 1 : 0;

  // The path in an .h5 file starts with the outermost layer's group, which says nothing.
  const bool isListed = layout_ == Layout::Listed;
  const std::string dotted = format(".{}", path);
  int matches = 0;
  for (size_t level = isListed ? 1 : 0; level < place.names.size(); ++level) {
    const std::string name = pathOfKey(place.names[level]);
    if (dotted.find(format(".{}.", name)) != std::string::npos) {
      matches += 2 * static_cast<int>(level + 1);
    } else if (isUnused && dotted.find(format(".{}_", name)) != std::string::npos) {
      matches += 1;
    }
  }
  if (matches == 0 && !(isListed && isUnused)) return 0;
  constexpr int kMostSteps = 30;
  const int steps =
      isListed ? 0
               : static_cast<int>(std::min<int64_t>(std::count(path.begin(), path.end(), '.'), kMostSteps));
  return 2 + (2 * matches + (isUnused ? 1 : 0) + 1) * kMostSteps - steps;
}

size_t WeightStore::search(const Place& place, std::string_view names) {
  const bool isListed = layout_ == Layout::Listed && !place.names.empty();
  const Vector<size_t>& candidates = lists_[isListed ? place.names[0] : ""];
  comparisons_ += candidates.size();
  if (comparisons_ > kMaxComparisons) fail(ErrorCode::Limit, "the model has too many weights");
  size_t best = kNone;
  int bestFitness = 0;
  for (const size_t entry : candidates) {
    const int found = fitness(entry, place, names);
    if (found <= bestFitness) continue;
    best = entry;
    bestFitness = found;
  }
  return best;
}

models::Ref WeightStore::take(models::ModelBuilder& builder, const Place& place, size_t index,
                              std::string_view names) {
  const auto [slot, isNew] = found_.emplace(format("{}.vars.{}", place.path, index), kNone);
  if (isNew) slot->second = search(place, names);
  const size_t entry = slot->second;
  if (entry == kNone || !stored_.tensors[entry].tensor)
    fail(ErrorCode::Format, "the file lacks its {}", textBefore(names, " "));
  if (!variables_[entry]) {
    const StoredTensor& stored = stored_.tensors[entry];
    std::string_view key = stored.path;
    takePrefix(key, "model_weights.");
    variables_[entry] =
        builder.variable(std::string(key), stored.tensor, place.isTrainable && isFloat(stored.type.dtype));
  }
  return variables_[entry];
}

}  // namespace reflexarc::keras
