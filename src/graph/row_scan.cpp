#include "graph/row_scan.h"

#include "graph/control.h"
#include "graph/ops.h"

namespace reflexarc {

Values stackTrips(const Values& trips, size_t count) {
  Values stacks;
  for (size_t which = 0; which < count; ++which) {
    Values rows;
    for (size_t at = which; at < trips.size(); at += count) rows.push_back(trips[at]);
    stacks.push_back(ops::stack(rows, 0));
  }
  return stacks;
}

Values stackNoTrips(const Values& examples) {
  Values stacks;
  for (const Value& row : examples) stacks.push_back(ops::full(insertDim(row.shape(), 0, 0), 0, row.dtype()));
  return stacks;
}

Values scanRowsUnrolled(const Values& initial, const Values& sequences, bool backward, const RowStep& step) {
  const int64_t length = sequences[0].dim(0);
  const size_t carried = initial.size();
  Values rows(sequences.size());
  if (length == 0) {
    for (size_t at = 0; at < rows.size(); ++at)
      rows[at] = ops::full(eraseDim(sequences[at].shape(), 0), 0, sequences[at].dtype());
    return joinValues(initial, stackNoTrips(subValues(step(initial, rows), carried)));
  }
  Values state = initial;
  Values trips;
  for (int64_t trip = 0; trip < length; ++trip) {
    const int64_t row = backward ? length - 1 - trip : trip;
    for (size_t at = 0; at < rows.size(); ++at) rows[at] = ops::select(sequences[at], 0, row);
    const Values next = step(state, rows);
    state = subValues(next, 0, carried);
    const Values results = subValues(next, carried);
    trips = backward ? joinValues(results, trips) : joinValues(std::move(trips), results);
  }
  return joinValues(state, stackTrips(trips, trips.size() / length));
}

Values scanRowsInLoop(const Values& initial, const Values& sequences, bool backward, const RowStep& step) {
  Values ordered = sequences;
  for (size_t at = 0; backward && at < ordered.size(); ++at) ordered[at] = ops::flip(ordered[at], 0);
  Values all = ops::scan(initial, ordered, [&](const Values& now) {
    return step(subValues(now, 0, initial.size()), subValues(now, initial.size()));
  });
  for (size_t at = initial.size(); backward && at < all.size(); ++at) all[at] = ops::flip(all[at], 0);
  return all;
}

}  // namespace reflexarc
