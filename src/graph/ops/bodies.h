#pragma once

#include "graph/control.h"

// What `cond` and `loop` share.
namespace reflexarc {

/// Builds a body in a region of its own. Its parameters are left for `capturesOf` to find.
Body buildBody(const ops::Thunk& build);

struct Captures {
  /// The outer values that the bodies read, without constants.
  Values values;
  /// The outer nodes that they only wait for.
  Values control;
};

/// Leaves out the bodies' own parameters.
Captures capturesOf(const std::vector<Body>& bodies);

}  // namespace reflexarc
