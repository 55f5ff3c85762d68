#pragma once

#include "graph/node.h"

namespace reflexarc::nn {

/// Throws `structure` unless it is from 0 to 1.
void checkDropoutRate(double rate);
/// Zeroes each element with the chance `rate` and scales up the others, unless the scalar `isTraining` is
/// given and false.
Value dropout(const Value& key, const Value& x, double rate, const Value& isTraining);

}  // namespace reflexarc::nn
