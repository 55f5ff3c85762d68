#pragma once

#include <map>

#include "checkpoint/stored.h"
#include "models/program/builder.h"

namespace reflexarc::keras {

/// Says where a layer is, in each of the ways in which files find its weights.
struct Place {
  /// By class and count, as in `layers.dense_1.cell`. It also tells layers apart.
  std::string path;
  /// Of the models and wrappers around it below the outermost one, and its own.
  models::Names names;
  bool isTrainable = true;

  Place inner(std::string_view step, std::string name) const;
};

/// Finds each layer's weights among a file's tensors, and makes variables of them.
class WeightStore {
 public:
  enum class Layout : uint8_t {
    /// `.keras` and `.weights.h5`: numbered under the layer's path.
    Numbered,
    /// `.h5`: listed in order for each outermost layer, under names that are only hints.
    Listed,
    /// TF.js: one list, whose names tell the layer.
    Named,
  };
  /// From an outermost layer's name to places among the tensors.
  using Lists = std::map<std::string, Vector<size_t>>;

  WeightStore(const StoredCheckpoint& stored, Layout layout, Lists lists = {});

  /// Weight number `index` of a layer, which has one of the space-separated `names`. Throws `format` if the
  /// file lacks it.
  models::Ref take(models::ModelBuilder& builder, const Place& place, size_t index, std::string_view names);

 private:
  size_t search(const Place& place, std::string_view names);
  int fitness(size_t entry, const Place& place, std::string_view names) const;

  const StoredCheckpoint& stored_;
  Layout layout_;
  Lists lists_;
  /// From a numbered path to a place among the tensors.
  models::NameMap found_;
  models::Refs variables_;
  uint64_t comparisons_ = 0;
};

/// The path for `restore` of a key that has slashes.
std::string pathOfKey(std::string_view key);

}  // namespace reflexarc::keras
