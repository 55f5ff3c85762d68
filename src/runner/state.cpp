#include "runner/state.h"

#include "runner/memory.h"
#include "runner/shapes.h"

namespace reflexarc::runner::state {
namespace {

bool isBlank = true;

int32_t first() { return model().inputCount; }
int32_t end() { return model().arguments.count; }

bool isSized(const Record& record) {
  for (int32_t axis = 0; axis < record.rank; ++axis) {
    if (record.sizes[axis] < 0) return false;
  }
  return true;
}

/// A state as groups of rows.
struct Rows {
  int32_t groups;
  int32_t count;
  int32_t bytes;

  explicit Rows(int32_t index) {
    const Record& record = model().records[index];
    const Argument& argument = model().arguments[index];
    groups = static_cast<int32_t>(elementCount(record, 0, argument.batchAxis));
    count = record.sizes[argument.batchAxis];
    bytes = static_cast<int32_t>(elementCount(record, argument.batchAxis + 1)) * argument.itemBytes;
  }

  int32_t offsetOf(int32_t group, int32_t row) const { return (group * count + row) * bytes; }
};

/// Puts the initial value in some bytes of a state, whose data is at `data`.
void restart(int32_t index, uint32_t data, int32_t offset, int64_t bytes) {
  const Record& record = model().records[index];
  const Record& initial = model().arguments[index].initial;
  const int32_t itemBytes = model().arguments[index].itemBytes;
  __builtin_memset(at<void>(data + offset), 0, bytes);
  for (int32_t next = offset; initial.data != 0 && next < offset + bytes; next += itemBytes) {
    int32_t source = 0;
    for (int32_t back = 1, rest = next / itemBytes, stride = itemBytes; back <= initial.rank; ++back) {
      const int32_t size = record.sizes[record.rank - back];
      source += rest % size % initial.sizes[initial.rank - back] * stride;
      rest /= size;
      stride *= initial.sizes[initial.rank - back];
    }
    __builtin_memcpy(at<void>(data + next), at<void>(initial.data + source), itemBytes);
  }
}

Outcome checkRows(const char* action, Array<int32_t> rows, int32_t lowest) {
  for (int32_t i = first(); i < end(); ++i) {
    if (model().arguments[i].batchAxis < 0)
      return Failure(kBadShape) << action << ": the state has no batch axis";
  }
  const int32_t batch = batchSize();
  for (const int32_t row : rows) {
    if (first() == end() || (row >= lowest && (batch < 0 || row < batch))) continue;
    return Failure(kBadIndex) << action << ": there is no row " << row;
  }
  return kDone;
}

}  // namespace

Outcome fit(const Plan& plan, int32_t rows) {
  bool fits = true;
  for (int32_t i = first(); i < end(); ++i) {
    const Record& present = model().records[i];
    if (hasForm(present, plan.forms[i], rows)) continue;
    Record wanted;
    setSizes(wanted, plan.forms[i], rows);
    if (!isBlank) {
      return Failure(kBadShape) << "the state has shape " << present << ", but this batch needs " << wanted
                                << "; call reset() before changing the batch size";
    }
    const Outcome outcome = reserveArgument(i, elementCount(wanted) * model().arguments[i].itemBytes);
    if (outcome != kDone) return outcome;
    fits = false;
  }
  if (fits) return kDone;
  for (int32_t i = first(); i < end(); ++i) setSizes(model().records[i], plan.forms[i], rows);
  reset();
  return kDone;
}

Outcome makeRoom() {
  for (int32_t i = first(); i < end(); ++i) {
    const Outcome outcome = isSized(model().records[i]) ? reserveArgument(i, byteCount(i)) : kDone;
    if (outcome != kDone) return outcome;
  }
  return kDone;
}

void keep() { isBlank = false; }

int32_t batchSize() {
  int32_t batch = -1;
  for (int32_t i = first(); i < end(); ++i) {
    const Argument& argument = model().arguments[i];
    if (argument.batchAxis < 0) continue;
    const int32_t rows = isBlank ? argument.fixedBatch : model().records[i].sizes[argument.batchAxis];
    if (batch < 0 || (rows >= 0 && rows < batch)) batch = rows;
  }
  return batch;
}

void reset() {
  for (int32_t i = first(); i < end(); ++i) {
    const Record& record = model().records[i];
    if (isSized(record)) restart(i, record.data, 0, byteCount(i));
  }
  isBlank = true;
}

Outcome resetRows(Array<int32_t> rows) {
  if (const Outcome outcome = checkRows("reset", rows, 0); outcome != kDone || isBlank) return outcome;
  for (int32_t i = first(); i < end(); ++i) {
    const Rows layout(i);
    for (int32_t group = 0; group < layout.groups; ++group) {
      for (const int32_t row : rows)
        restart(i, model().records[i].data, layout.offsetOf(group, row), layout.bytes);
    }
  }
  return kDone;
}

Outcome reindex(Array<int32_t> rows) {
  if (const Outcome outcome = checkRows("reindex", rows, -1); outcome != kDone) return outcome;
  for (int32_t i = first(); i < end(); ++i) {
    const Argument& argument = model().arguments[i];
    if (argument.fixedBatch >= 0 && argument.fixedBatch != rows.count) {
      return Failure(kBadShape) << "reindex: the batch size is fixed at " << argument.fixedBatch;
    }
    Record wanted = model().records[i];
    wanted.sizes[argument.batchAxis] = rows.count;
    // Only a call can size it, and it holds nothing until then.
    if (!isSized(wanted)) return kDone;
    const int64_t bytes = elementCount(wanted) * argument.itemBytes;
    if (reserveArgument(i, bytes) != kDone || reserveArena(bytes) != kDone) return kPastLimit;
  }
  for (int32_t i = first(); i < end(); ++i) {
    Record& record = model().records[i];
    const Rows before(i);
    record.sizes[model().arguments[i].batchAxis] = rows.count;
    const Rows after(i);
    restart(i, arena(), 0, byteCount(i));
    for (int32_t group = 0; group < after.groups && !isBlank; ++group) {
      for (int32_t row = 0; row < rows.count; ++row) {
        if (rows[row] < 0) continue;
        __builtin_memcpy(at<void>(arena() + after.offsetOf(group, row)),
                         at<void>(record.data + before.offsetOf(group, rows[row])), after.bytes);
      }
    }
    __builtin_memcpy(at<void>(record.data), at<void>(arena()), byteCount(i));
  }
  isBlank = false;
  return kDone;
}

}  // namespace reflexarc::runner::state
