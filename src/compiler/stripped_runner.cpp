#include "compiler/stripped_runner.h"

#include <algorithm>
#include <functional>

#include "core/error.h"

namespace reflexarc::compiler {
namespace {

using Use = LinkedModule::Use;

constexpr std::string_view kExportPrefix = "reflexarc_";
constexpr char kFunctionKind = 0;
constexpr char kMemoryKind = 2;
constexpr char kNoMaximum = 0;
constexpr size_t kPointerBytes = 4;

}  // namespace

StrippedRunner::StrippedRunner(Bytes runner, UsedEntries used) : module_(runner), used_(std::move(used)) {
  eraseIf(module_.exports, [](const auto& entry) { return !entry.name.starts_with(kExportPrefix); });
  for (const LinkedModule::Export& entry : module_.exports) reachFunction(entry.function);
  uint32_t next = 0;
  for (auto& [before, after] : functions_) after = next++;
}

void StrippedRunner::reachFunction(uint32_t index) {
  if (!functions_.emplace(index, 0).second) return;
  for (const auto& relocation : module_.relocationsIn(module_.functions.at(index).body)) follow(relocation);
}

void StrippedRunner::follow(const LinkedModule::Relocation& relocation) {
  if (relocation.use == Use::Type || relocation.use == Use::Global || relocation.use == Use::Table) return;
  const LinkedModule::Symbol& symbol = module_.symbols.at(relocation.symbol);
  const bool isFunction = relocation.use == Use::Call || relocation.use == Use::FunctionPointer ||
                          relocation.use == Use::StoredFunctionPointer;
  const bool isData = relocation.use == Use::MemoryOffset || relocation.use == Use::Address ||
                      relocation.use == Use::StoredAddress;
  if (isFunction ? module_.functions.at(symbol.function).body.empty() : !isData) {
    fail(ErrorCode::Unsupported, "a kernel needs {}, which a compiled model cannot have", symbol.name);
  }
  if (isFunction) {
    reachFunction(symbol.function);
    return;
  }
  if (symbol.data.empty() || !data_.emplace(symbol.address, symbol.data).second) return;
  std::bitset<64> unused;
  for (const auto& [table, entries] : used_) {
    if (symbol.name.find(table) != std::string_view::npos) unused = ~entries;
  }
  for (const auto& inner : module_.relocationsIn(symbol.data)) {
    const size_t entry = (inner.at - symbol.data.data()) / kPointerBytes;
    if (entry >= unused.size() || !unused[entry]) follow(inner);
  }
}

std::string StrippedRunner::rewritten(Bytes body) const {
  std::string out;
  for (const auto& relocation : module_.relocationsIn(body)) {
    out += asText(takeBytes(body, relocation.at - body.data()));
    const uint32_t number = takeUnsigned(body);
    if (relocation.use == Use::FunctionPointer || relocation.use == Use::Address) {
      putSigned(out, static_cast<int32_t>(number));
    } else {
      putUnsigned(out, relocation.use == Use::Call ? functions_.at(number) : number);
    }
  }
  return out += asText(body);
}

void StrippedRunner::putCode(std::string& out, uint32_t memoryPages) const {
  Entries declarations;
  Entries bodies;
  for (const auto& [before, after] : functions_) {
    putUnsigned(declarations.add(), module_.functions[before].type);
    putSized(bodies.add(), rewritten(module_.functions[before].body));
  }
  Entries memories;
  putUnsigned(memories.add() += kNoMaximum, memoryPages);
  Entries exports;
  const auto addExport = [&](std::string_view name, char kind, uint32_t index) {
    std::string& entry = exports.add();
    putSized(entry, name);
    putUnsigned(entry += kind, index);
  };
  addExport("memory", kMemoryKind, 0);
  for (const auto& [name, function] : module_.exports) {
    addExport(name.substr(kExportPrefix.size()), kFunctionKind, functions_.at(function));
  }
  // Slots keep their numbers, which are stored in the data. Those of dropped functions stay empty.
  Entries slots;
  for (uint32_t slot = 0; slot < module_.slots.size(); ++slot) {
    const auto kept = functions_.find(module_.slots[slot]);
    if (kept != functions_.end())
      putUnsigned(slots.addSegment(module_.firstSlot + slot) += '\1', kept->second);
  }

  putSection(out, Section::Type, asText(module_.types));
  declarations.putAs(out, Section::Function);
  putSection(out, Section::Table, asText(module_.table));
  memories.putAs(out, Section::Memory);
  putSection(out, Section::Global, asText(module_.globals));
  exports.putAs(out, Section::Export);
  slots.putAs(out, Section::Element);
  bodies.putAs(out, Section::Code);
}

void StrippedRunner::addData(Entries& segments) const {
  for (const auto& [address, data] : data_) {
    // Memory starts as zeros.
    if (std::ranges::any_of(data, std::identity())) putSized(segments.addSegment(address), asText(data));
  }
}

}  // namespace reflexarc::compiler
