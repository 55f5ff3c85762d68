#pragma once

#include <optional>

#include "graph/node.h"

namespace reflexarc {

/// Where the node's output starts in its first input, in bytes, if it is one run of that input's.
std::optional<int64_t> viewOffset(const Node& node);

/// The scatters and `cond`s of one graph or branch that lead from variables to their new values. Each may
/// write into the variable itself, and so cost only what it writes, once all else that reads the value before
/// it has run.
class InPlaceWrites {
 public:
  struct Write {
    Value written;
    /// The input of its node that it writes over.
    size_t basis;
    /// That input and its views, at each other use. With each, an output of the node that uses it, or
    /// `written` if it is given out.
    Values otherUses;
    Values users;
  };

  InPlaceWrites() = default;
  /// `newValues` are among the `roots`, and each has its variable behind it.
  InPlaceWrites(const Values& roots, const Values& newValues);

  /// Null for another value.
  const Write* find(const Value& written) const;

 private:
  Vector<Write> writes_;
  /// Places in `writes_`, counted from 1, by the key of what is written.
  KeyTable places_;
};

/// No fewer than the steps that can write in place on the way to `newValue`, with one more for each branch.
int64_t mostWritesBefore(const Value& newValue);

}  // namespace reflexarc
