#pragma once

#include <map>
#include <optional>

#include "checkpoint/matching.h"

namespace reflexarc {

/// One restore, from before its file is read until its last waiting value is taken or discarded.
class Restoration {
 public:
  REFLEXARC_OBJECT_CLASS(Restoration);

  /// Options: `prefix`, `rename`, `allowMissing` and `defer`.
  explicit Restoration(const Dynamic& options = {});

  /// Turns down the values that this restore cannot use. It must not outlive the restoration.
  KeyFilter filter(ObjectGraph graph);

  /// Changes all variables together, or throws `mismatch` and changes none.
  void commit(const ObjectGraph& graph, StoredCheckpoint checkpoint);
  /// Hands waiting values to the variables attached since: to all of them or, with `mismatch`, to none.
  void resume(const ObjectGraph& graph);
  void discardUnused();
  bool hasWaitingValues() const;

  // As of the last `commit` or `resume`.
  /// The paths of the variables that took a value.
  const std::vector<std::string>& restored() const { return restored_; }
  /// The paths of the variables that took none.
  const std::vector<std::string>& missing() const { return missing_; }
  /// The paths, after `prefix` and `rename`, of the stored values that no variable took.
  std::vector<std::string> unused() const;
  void assertExistingObjectsMatched() const;
  void assertConsumed() const;

 private:
  /// The paths under which a stored value looks for its variable. Neither is there for one left out.
  struct Target {
    std::optional<std::string> path;
    /// What `rename` makes of the path without its wrappers, if that differs.
    std::optional<std::string> unwrapped;
  };
  struct Entry {
    Target target;
    bool isTaken = false;
  };

  const Target& targetOf(const std::string& storedPath);
  std::optional<std::string> renamed(const std::string& path) const;
  void select();
  /// Pairs a variable's node with an index into the stored values; the best pairs come first.
  std::vector<NodePair> match(const ObjectGraph& graph) const;
  void apply(const ObjectGraph& graph, bool strict);
  std::string source() const { return stored_.source.empty() ? "the checkpoint" : stored_.source; }
  std::string nearestKeys(const std::string& path) const;

  std::string prefix_;
  Dynamic rename_;
  bool allowMissing_;
  bool defer_;
  uint64_t serial_;

  std::map<std::string, Target> targets_;
  StoredCheckpoint stored_;
  /// Set while matching goes by the object graph.
  std::optional<size_t> storedRoot_;
  /// One for each stored value.
  std::vector<Entry> entries_;
  /// The ids of the variables that have their value.
  std::unordered_map<uint64_t, size_t> filled_;
  std::vector<std::string> restored_;
  std::vector<std::string> missing_;
};

}  // namespace reflexarc
