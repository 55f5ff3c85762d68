#pragma once

#include <map>

#include "graph/node.h"

namespace reflexarc {

/// Replaces values of a recorded graph, all at once: replacements are not themselves looked into. What
/// depends on a replaced value is built again, once, however often `apply` is called.
class Substitution {
 public:
  /// A variable's `reference()` stands for all its reads. `from` may be its own replacement, which keeps
  /// it and all that it depends on.
  void add(const Value& from, const Value& to);
  Values apply(const Values& roots);

 private:
  void visit(const Node& node);

  ValueMap built_;
  std::map<uint64_t, Value> byVariable_;
  bool isEmpty_ = true;
};

}  // namespace reflexarc
