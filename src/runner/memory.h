#pragma once

#include "runner/failure.h"

// Nothing is ever freed. A block that is outgrown at least doubles, so what it leaves behind is less than
// itself.
namespace reflexarc::runner {

/// Over the axes from `begin` up to `end`. It stops growing once it is past what a tensor can have.
int64_t elementCount(const Record& record, int32_t begin = 0, int32_t end = kMaxRank);
int64_t byteCount(int32_t argument);

/// Makes a block hold this many bytes. It keeps its contents, and may move.
Outcome reserve(uint32_t& address, uint32_t& capacity, int64_t bytes);
Outcome reserveArgument(int32_t argument, int64_t bytes);
Outcome reserveArena(int64_t bytes);
uint32_t arena();

}  // namespace reflexarc::runner
