#pragma once

#include "runner/model.h"

namespace reflexarc::runner {

inline int64_t sizeAt(const Size& size, int32_t rows) { return size.fixed + int64_t{size.perRow} * rows; }

inline bool hasForm(const Record& record, const Form& form, int32_t rows) {
  if (record.rank != form.rank) return false;
  for (int32_t axis = 0; axis < form.rank; ++axis) {
    if (record.sizes[axis] != sizeAt(form.sizes[axis], rows)) return false;
  }
  return true;
}

inline void setSizes(Record& record, const Form& form, int32_t rows) {
  record.rank = form.rank;
  for (int32_t axis = 0; axis < form.rank; ++axis) {
    record.sizes[axis] = static_cast<int32_t>(sizeAt(form.sizes[axis], rows));
  }
}

/// The batch size at which the plan takes the shapes of the inputs; negative if there is none.
inline int32_t rowsFor(const Plan& plan) {
  int32_t rows = plan.fewestRows;
  for (int32_t i = 0; i < model().inputCount; ++i) {
    for (int32_t axis = 0; axis < plan.forms[i].rank; ++axis) {
      const Size& size = plan.forms[i].sizes[axis];
      if (size.perRow != 0) rows = (model().records[i].sizes[axis] - size.fixed) / size.perRow;
    }
  }
  for (int32_t i = 0; i < model().inputCount; ++i) {
    if (!hasForm(model().records[i], plan.forms[i], rows)) return -1;
  }
  return rows >= plan.fewestRows ? rows : -1;
}

}  // namespace reflexarc::runner
