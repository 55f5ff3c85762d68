#pragma once

#include "compiler/narrowing.h"

namespace reflexarc::compiler {

/// Throws `structure` for another name than float32, float16 or int8.
Weights parseWeights(std::string_view name);

/// One WebAssembly module with no imports, from the linked runner and what runtime/export.h gives.
/// `description` is the JSON that the loader reads.
std::string compile(Bytes runner, Bytes exported, std::string_view description, Weights storage);

}  // namespace reflexarc::compiler
