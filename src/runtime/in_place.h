#pragma once

#include "runtime/planner.h"

namespace reflexarc {

/// Where the node's output starts in its first input, in bytes, if it is one run of that input's.
std::optional<int64_t> viewOffset(const Node& node);

/// The scatters that lead from a variable to its new value. Each may write into the variable itself, and so
/// cost only what it writes, once all else that reads the value before it has run.
class InPlaceWrites {
 public:
  struct Write {
    const Node* scatter;
    const Variable* variable;
    Values otherReaders;
  };

  InPlaceWrites() = default;
  explicit InPlaceWrites(const Assignment& assignment);

  size_t count() const { return writes_.size(); }
  /// Null for another scatter.
  const Write* find(const Node& scatter) const;

 private:
  std::vector<Write> writes_;
};

}  // namespace reflexarc
