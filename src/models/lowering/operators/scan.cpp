#include "models/lowering/operators/scan.h"

namespace reflexarc::models {

Values scan(ModelLowering& lowering, const Values& initial, const Values& sequences, bool backward,
            const RowStep& step) {
  const int64_t length = sequences[0].dim(0);
  for (const Value& sequence : sequences) {
    if (sequence.dim(0) != length)
      fail(ErrorCode::Shape, "sequences have {} and {} rows", length, sequence.dim(0));
  }
  if (length > kMaxUnrolledRows) {
    Values all = lowering.tryTo([&] { return scanRowsInLoop(initial, sequences, backward, step); });
    if (!all.empty()) return all;
  }
  lowering.spend(length);
  return scanRowsUnrolled(initial, sequences, backward, step);
}

}  // namespace reflexarc::models
