#pragma once

#include <bitset>
#include <map>

#include "compiler/linked_module.h"

namespace reflexarc::compiler {

/// The entries that a model uses of each table of kernels, by the table's name.
using UsedEntries = std::map<std::string_view, std::bitset<64>>;

/// What can be reached of the runner from its exports, going through those tables only by the used entries.
class StrippedRunner {
 public:
  StrippedRunner(Bytes runner, UsedEntries used);

  /// Every section from the types to the code.
  void putCode(std::string& out, uint32_t memoryPages) const;
  void addData(Entries& segments) const;

 private:
  void reachFunction(uint32_t index);
  void follow(const LinkedModule::Relocation& relocation);
  /// The body with its calls renumbered, and without the padding that the linker left in its numbers.
  std::string rewritten(Bytes body) const;

  LinkedModule module_;
  UsedEntries used_;
  /// From the old index to the new.
  std::map<uint32_t, uint32_t> functions_;
  /// By address.
  std::map<uint32_t, Bytes> data_;
};

}  // namespace reflexarc::compiler
