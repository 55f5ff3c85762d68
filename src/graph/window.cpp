#include "graph/window.h"

#include "core/error.h"
#include "graph/any_rows.h"

namespace reflexarc {
namespace {

constexpr int64_t kLargestEntry = INT32_MAX;

Dims completedList(const char* name, const Dims& list, size_t rank, int64_t fallback, int64_t smallest) {
  Dims full = list.size() <= 1 ? Dims(rank, list.empty() ? fallback : list[0]) : list;
  if (full.size() != rank) fail(ErrorCode::Shape, "{} has {} entries for {} axes", name, full.size(), rank);
  for (const int64_t entry : full) {
    if (entry < smallest || entry > kLargestEntry) fail(ErrorCode::Shape, "{} cannot be {}", name, entry);
  }
  return full;
}

}  // namespace

bool Window::isPadded() const { return padBefore != Dims(size.size(), 0) || padAfter != padBefore; }

Window Window::completed(size_t rank) const {
  return {completedList("the kernel size", size, rank, 0, 1), completedList("the stride", stride, rank, 1, 1),
          completedList("the dilation", dilation, rank, 1, 1),
          completedList("the padding", padBefore, rank, 0, -kLargestEntry),
          completedList("the padding", padAfter, rank, 0, -kLargestEntry)};
}

Shape Window::positions(const Shape& input) const {
  Shape counts = subDims(input, 2);
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    if (counts[axis] == kUnknown) continue;
    const int64_t room = counts[axis] + padBefore[axis] + padAfter[axis] - span(axis);
    // How a window meets the ends of the batch depends on how far apart they are.
    if (followsRows(counts[axis])) fail(ErrorCode::Limit, "a window cannot slide over {}", input);
    if (room < 0) fail(ErrorCode::Shape, "a window of {} does not fit in the input {}", size, input);
    counts[axis] = room / stride[axis] + 1;
  }
  return counts;
}

}  // namespace reflexarc
