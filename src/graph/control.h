#pragma once

#include "graph/node.h"

namespace reflexarc::ops {

using Thunk = std::function<Values()>;

/// Builds `build` with control dependencies on `first`. Recording only.
Values after(const Values& first, const Thunk& build);

/// Runs one branch, effects included. Branches may use outer values, and must agree in dtypes and shapes
/// (`dtype`, `shape`). The predicate has one element.
Values cond(const Value& predicate, const Thunk& whenTrue, const Thunk& whenFalse);

/// From (int64 trip, bool proceed, carried...) to (proceed, carried..., scanned...).
using LoopStep = Builder;

/// Lowering only. Repeats `step`, which may use outer values, while `proceed` holds and at most `maxTrips`
/// times; past kMaxLoopTrips the call fails with `limit`. Carried values must keep their types (`shape`).
/// Gives (carried..., scanned stacked on a new first axis...); with scanned values, the count of trips is
/// demanded. Gradients and batching unroll it.
Values loop(const Value& maxTrips, const Value& proceed, const Values& carried, const LoopStep& step);

/// Lowering only. `step` takes (carried..., a row of each sequence...), may use outer values, and gives
/// (carried..., scanned...). Gives (carried..., scanned stacked...).
Values scan(const Values& initial, const Values& sequences, const Builder& step);

// Recording only. A step may read variables and draw random numbers, but not assign.
Values recordScan(const Values& initial, const Values& sequences, const Builder& step);
/// `test` gives one bool. It and `step` take the carried values.
Values recordWhile(const Values& initial, const Builder& test, const Builder& step);

}  // namespace reflexarc::ops
