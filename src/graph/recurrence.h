#pragma once

#include "graph/primitive.h"

// A plain LSTM or GRU over a whole sequence, as one operator. Build it through recurrent.h.
namespace reflexarc::prim {

/// (gates from the input [time, batch, gates * size], state weight, h, and c or a GRU's state bias) to each
/// step's h, which for an LSTM is followed by the last c.
///
/// An LSTM with a bias as a fifth input takes its input itself in place of the gates. That joins h, and has
/// the last columns of the weight.
extern const Primitive kRecurrence;

bool isLstmRecurrence(const Node& node);
/// How many inputs join h, or 0.
int64_t joinedInputsOf(const Node& node);

}  // namespace reflexarc::prim

namespace reflexarc::ops {

/// Lowering only. `state` is {h, c}, or a GRU's {h}; the bias may be empty. Gives the last state and then
/// each step's h; or nothing, where single steps are better.
Values recurrence(const Value& given, const Value& weight, const Value& bias, const Values& state,
                  bool joinsInputs, bool backward);

}  // namespace reflexarc::ops
