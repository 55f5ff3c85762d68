#include "models/keras/hdf5_weights.h"

namespace reflexarc::keras {
namespace {

constexpr const char* kWeightsGroup = "model_weights";

/// Keras cuts a long list into `name0`, `name1` and so on, as an attribute holds only 64 KB.
Vector<std::string> longAttribute(hdf5::File& file, const std::string& path, const char* name) {
  Vector<std::string> all = file.textAttribute(path, name);
  for (size_t number = 0;; ++number) {
    const Vector<std::string> piece = file.textAttribute(path, format("{}{}", name, number));
    if (piece.empty()) return all;
    all.insert(all.end(), piece.begin(), piece.end());
  }
}

}  // namespace

void collectDatasets(hdf5::File& file, Collector& collector, bool isForModel) {
  for (const auto& [path, type, unsupported] : file.datasets()) {
    if (isForModel && (path.starts_with("optimizer") || !unsupported.empty())) continue;
    if (!unsupported.empty()) {
      collector.noteUnsupported(path, unsupported);
      continue;
    }
    const size_t index = collector.add(path, type);
    StoredTensor& entry = collector.entry(index);
    entry.path = pathOfKey(path);
    if (!collector.wants(index)) continue;
    if (type.dtype == Dtype::String) {
      entry.strings = file.readStrings(path);
    } else {
      entry.tensor = file.readNumbers(path);
    }
  }
}

WeightStore::Lists listedWeights(hdf5::File& file, const StoredCheckpoint& stored) {
  models::NameMap entries;
  for (const StoredTensor& entry : stored.tensors) entries.emplace(entry.key, entries.size());
  WeightStore::Lists lists;
  for (const std::string& layer : longAttribute(file, kWeightsGroup, "layer_names")) {
    if (lists.contains(layer)) continue;
    Vector<size_t>& list = lists[layer];
    const std::string group = format("{}/{}", kWeightsGroup, layer);
    for (const std::string& name : longAttribute(file, group, "weight_names")) {
      const auto found = entries.find(format("{}/{}", group, name));
      if (found != entries.end()) list.push_back(found->second);
    }
  }
  return lists;
}

}  // namespace reflexarc::keras
