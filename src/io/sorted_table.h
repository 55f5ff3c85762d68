#pragma once

#include <map>

#include "io/read_budget.h"

// The LevelDB table that a TensorFlow `.index` file is.
namespace reflexarc {

using SortedTable = std::map<std::string, std::string>;

SortedTable readSortedTable(Bytes file, ReadBudget& budget);
std::string writeSortedTable(const SortedTable& table);

/// Whether a file that starts so is a TensorFlow index, compressed or not.
bool startsLikeTensorFlowIndex(Bytes head);

/// A CRC32C as LevelDB and TensorFlow store it.
uint32_t maskCrc(uint32_t crc);

}  // namespace reflexarc
