#include "models/lowering/operators/scan.h"

#include "graph/control.h"

namespace reflexarc::models {
namespace {

/// Longer walks become a loop in the plan, which then costs no more to build than one step does.
constexpr int64_t kMaxUnrolledRows = 256;

Values flipped(Values values, bool backward) {
  for (Value& value : values) value = backward ? ops::flip(value, 0) : value;
  return values;
}

}  // namespace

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

Values scan(ModelLowering& lowering, const Values& initial, const Values& sequences, bool backward,
            const ScanStep& step) {
  const int64_t length = sequences[0].dim(0);
  const size_t carried = initial.size();
  Values rows;
  for (const Value& sequence : sequences) {
    if (sequence.dim(0) != length)
      fail(ErrorCode::Shape, "sequences have {} and {} rows", length, sequence.dim(0));
    rows.push_back(ops::full(eraseDim(sequence.shape(), 0), 0, sequence.dtype()));
  }
  if (length == 0) return joinValues(initial, stackNoTrips(subValues(step(initial, rows), carried)));

  if (length > kMaxUnrolledRows) {
    const auto count = static_cast<double>(length);
    const Value proceed = ops::scalar(1, Dtype::Bool);
    const Values all = lowering.tryTo([&] {
      return ops::loop(ops::scalar(count, Dtype::Int64), proceed, initial, [&](const Values& now) {
        const Value row = backward ? (count - 1) - now[0] : now[0];
        for (size_t at = 0; at < rows.size(); ++at) rows[at] = ops::take(sequences[at], row, 0);
        return joinValues({proceed}, step(subValues(now, 2), rows));
      });
    });
    if (!all.empty())
      return joinValues(subValues(all, 0, carried), flipped(subValues(all, carried), backward));
  }

  lowering.spend(length);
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

}  // namespace reflexarc::models
