#pragma once

#include "graph/primitive.h"

// A plain LSTM or GRU over a whole sequence, as one operator. Build it through recurrent.h.
namespace reflexarc::prim {

/// (gates from the input [time, batch, gates * size], state weight, h, and c or a GRU's state bias) to each
/// step's h, which for an LSTM is followed by the last c.
extern const Primitive kRecurrence;

}  // namespace reflexarc::prim

namespace reflexarc::ops {

/// Lowering only. `state` is {h, c}, or a GRU's {h}, which may have a bias. Gives the last state and then
/// each step's h; or nothing, where single steps are better.
Values recurrence(const Value& fromInputs, const Value& weight, const Value& bias, const Values& state,
                  bool backward);

}  // namespace reflexarc::ops
