#pragma once

#include <map>
#include <optional>

#include "checkpoint/matching.h"
#include "core/object_class.h"

namespace reflexarc {

struct RestoreOptions {
  /// Picks a sub-tree of the file.
  std::string prefix{};
  /// From a stored path, after the prefix, to that of a variable, or to nothing. May be empty.
  std::function<std::optional<std::string>(const std::string&)> rename{};
  bool allowsMissing = false;
  /// Whether stored values with no variable wait for one.
  bool defers = true;
};

/// One restore, from before its file is read until its last waiting value is taken or discarded.
class Restoration {
 public:
  REFLEXARC_OBJECT_CLASS(Restoration);

  explicit Restoration(RestoreOptions options = {});

  /// Turns down the values that this restore cannot use. It must not outlive the restoration.
  KeyFilter filter(ObjectGraph graph);

  // These two do all that can fail, `mismatch` included, and change no variable. `commit` follows either.
  /// Finds each variable its value.
  void prepare(const ObjectGraph& graph, StoredCheckpoint checkpoint);
  /// Finds waiting values for the variables attached since.
  void resume(const ObjectGraph& graph);
  /// The same for what was just attached at the dotted `path`, at the cost of that alone: `part` has only the
  /// way there, and what lies under it. False, with nothing done, if it takes the whole graph to tell.
  bool attach(const ObjectGraph& part, const std::string& path);
  /// Changes all those variables together. It allocates nothing.
  void commit();
  void discardUnused();
  bool hasWaitingValues() const;

  // As of the last `prepare` or `resume`.
  /// The paths of the variables that took a value.
  const Vector<std::string>& restored() const { return restored_; }
  /// The paths of the variables that took none.
  const Vector<std::string>& missing() const { return missing_; }
  /// The paths, after `prefix` and `rename`, of the stored values that no variable took.
  Vector<std::string> unused() const;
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

  struct Change {
    VariablePtr variable;
    Tensor value;
  };

  const Target& targetOf(const std::string& storedPath);
  std::optional<std::string> renamed(const std::string& path) const;
  void select();
  /// Pairs a variable's node with an index into the stored values; the best pairs come first.
  Vector<NodePair> match(const ObjectGraph& graph, const std::string& under) const;
  void apply(const ObjectGraph& graph, bool strict, const std::string& under = {});
  std::string source() const { return stored_.source.empty() ? "the checkpoint" : stored_.source; }
  std::string nearestKeys(const std::string& path) const;

  RestoreOptions options_;
  uint64_t serial_;

  std::map<std::string, Target> targets_;
  StoredCheckpoint stored_;
  /// Set while matching goes by the object graph.
  std::optional<size_t> storedRoot_;
  /// One for each stored value.
  Vector<Entry> entries_;
  /// The entries by key where the object graph decides, and else by their paths without wrappers.
  std::map<std::string, size_t> sorted_;
  /// The ids of the variables that have their value.
  std::map<uint64_t, size_t> filled_;
  Vector<Change> changes_;
  Vector<std::string> restored_;
  Vector<std::string> missing_;
};

}  // namespace reflexarc
