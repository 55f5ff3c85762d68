#include "models/lowering/lowering.h"

// Our own operators that fail a call for a value that ONNX's would let pass.
namespace reflexarc::models {
namespace {

/// Its input, each element of which must be from 0 up to `count`; else the call throws `index`.
Value checkIndex(Call& call) {
  return ops::take(ops::arange(call.integer("count")), call[0], 0, ops::Negatives::Refuse);
}

constexpr Operator kOperators[] = {
    {"CheckIndex", checkIndex, 1, 1, "count:p!", 1, Operator::kNoGradient},
};

}  // namespace

Operators ownCheckOperators() { return kOperators; }

}  // namespace reflexarc::models
