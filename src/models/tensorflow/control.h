#pragma once

#include "models/tensorflow/translation.h"

// Branches and loops over items. Each may translate a body several times, until it knows which values and
// variables that changes.
namespace reflexarc::tensorflow {

using Branch = std::function<Items()>;
using Function = std::function<Items(const Items&)>;

/// Translates only the taken branch if the condition is a constant.
Items chooseBranch(Translation& translation, const Item& condition, const Branch& whenTrue,
                   const Branch& whenFalse);

Items loopWhile(Translation& translation, const Items& initial, const Function& condition,
                const Function& body);

}  // namespace reflexarc::tensorflow
