#pragma once

#include <cstdint>

// How a callable's plans reach the compiler, which is a module of its own. Both sides are of one release, so
// this is no stored format. Every number has 32 bits, and a list or a text starts with its count.
//
//   export:   the text of all that follows here, and then the data of each Value in turn
//             the counts of inputs, states and results; an argument for each input and state; entries
//   argument: bytes of an element, batch axis, form (as declared, with kUnknown), the Value that a
//             state starts from or -1
//   entry:    Value:   dtype, form, whether it is the session's random counter
//             Derived: bytes, program
//             Plan:    fewest rows, a form for each input, state and result, the Values that it writes,
//             program
//   form:     rank or -1 for an input that is left out, then `fixed` and `perRow` for each axis
//   program:  the image as a text, its blocks as a Block and an index each, the three OperationSets of
//             64 bits, and the name of each step
namespace reflexarc::exported {

enum class Entry : uint8_t { Value, Derived, Plan };
enum class Block : uint8_t { Argument, Value, Derived };

}  // namespace reflexarc::exported
