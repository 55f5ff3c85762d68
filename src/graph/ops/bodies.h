#pragma once

#include "graph/control.h"

// What `cond` and the loops share.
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
Captures capturesOf(const Vector<Body>& bodies);

/// Throws `dtype` or `shape` unless a carried value could be of both types.
void checkCarried(const TensorType& before, const TensorType& after);
/// The shape rule of a scan, recorded or not.
Types inferScan(const Node& node);

}  // namespace reflexarc
