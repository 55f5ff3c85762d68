#include "compiler/linked_module.h"

#include <algorithm>

#include "core/error.h"

namespace reflexarc::compiler {
namespace {

constexpr uint32_t kFunctionKind = 0;
constexpr uint32_t kDataKind = 1;
constexpr uint32_t kSectionKind = 3;
constexpr uint32_t kSymbolTable = 8;
constexpr uint32_t kIsUndefined = 0x10;
constexpr uint32_t kHasOwnName = 0x40;

bool hasAddend(LinkedModule::Use use) {
  using enum LinkedModule::Use;
  return use == MemoryOffset || use == Address || use == StoredAddress;
}

}  // namespace

LinkedModule::LinkedModule(Bytes module) {
  takeBytes(module, kModuleHeader.size());
  while (!module.empty()) {
    const auto section = static_cast<Section>(takeUnsigned(module));
    Bytes content = takeSized(module);
    switch (section) {
      case Section::Custom:
        readCustom(content);
        continue;
      case Section::Type:
        types = content;
        continue;
      case Section::Table:
        table = content;
        continue;
      case Section::Global:
        globals = content;
        continue;
      case Section::Code:
        code_ = content;
        break;
      case Section::Data:
        data_ = content;
        break;
      case Section::Import:
      case Section::Function:
      case Section::Export:
      case Section::Element:
        break;
      default:
        continue;
    }
    for (uint32_t left = takeUnsigned(content); left > 0; --left) readEntry(section, content);
  }
  std::ranges::sort(relocations_, {}, &Relocation::at);
}

void LinkedModule::readEntry(Section section, Bytes& content) {
  if (section == Section::Import) {
    takeSized(content);
    const std::string_view name = asText(takeSized(content));
    if (takeUnsigned(content) != kFunctionKind) fail(ErrorCode::Format, "the runner imports {}", name);
    functions.push_back({takeUnsigned(content)});
    ++bodiesRead_;
  } else if (section == Section::Function) {
    functions.push_back({takeUnsigned(content)});
  } else if (section == Section::Code) {
    functions.at(bodiesRead_++).body = takeSized(content);
  } else if (section == Section::Export) {
    const std::string_view name = asText(takeSized(content));
    const bool isFunction = takeUnsigned(content) == kFunctionKind;
    const uint32_t index = takeUnsigned(content);
    if (isFunction) exports.push_back({name, index});
  } else if (takeUnsigned(content) != 0) {
    fail(ErrorCode::Format, "the runner has a segment that is not active");
  } else if (section == Section::Data) {
    segments_.push_back({takeOffset(content), takeSized(content)});
  } else {
    firstSlot = takeOffset(content);
    slots.resize(takeUnsigned(content));
    for (uint32_t& function : slots) function = takeUnsigned(content);
  }
}

void LinkedModule::readCustom(Bytes content) {
  const std::string_view name = asText(takeSized(content));
  if (name == "reloc.CODE" || name == "reloc.DATA") {
    const uint8_t* start = (name == "reloc.CODE" ? code_ : data_).data();
    takeUnsigned(content);
    for (uint32_t left = takeUnsigned(content); left > 0; --left) {
      relocations_.push_back(
          {static_cast<Use>(takeUnsigned(content)), start + takeUnsigned(content), takeUnsigned(content)});
      if (hasAddend(relocations_.back().use)) takeUnsigned(content);
    }
  } else if (name == "linking") {
    takeUnsigned(content);
    while (!content.empty()) {
      const bool isSymbolTable = takeUnsigned(content) == kSymbolTable;
      Bytes part = takeSized(content);
      if (!isSymbolTable) continue;
      for (uint32_t left = takeUnsigned(part); left > 0; --left) symbols.push_back(takeSymbol(part));
    }
  }
}

LinkedModule::Symbol LinkedModule::takeSymbol(Bytes& content) const {
  const uint32_t kind = takeUnsigned(content);
  const uint32_t flags = takeUnsigned(content);
  const bool isDefined = (flags & kIsUndefined) == 0;
  Symbol symbol;
  if (kind != kDataKind) {
    symbol.function = takeUnsigned(content);
    if (kind != kSectionKind && (isDefined || (flags & kHasOwnName) != 0))
      symbol.name = asText(takeSized(content));
    return symbol;
  }
  symbol.name = asText(takeSized(content));
  if (!isDefined) return symbol;
  const uint32_t segment = takeUnsigned(content);
  const uint32_t offset = takeUnsigned(content);
  const uint32_t size = takeUnsigned(content);
  // Data that starts as zeros has no segment in the file.
  if (segment < segments_.size() && size > 0) {
    Bytes rest = segments_[segment].data;
    takeBytes(rest, offset);
    symbol.data = takeBytes(rest, size);
    symbol.address = segments_[segment].address + offset;
  }
  return symbol;
}

std::span<const LinkedModule::Relocation> LinkedModule::relocationsIn(Bytes part) const {
  const auto from = [&](const uint8_t* at) {
    return std::ranges::lower_bound(relocations_, at, {}, &Relocation::at);
  };
  return {from(part.data()), from(part.data() + part.size())};
}

}  // namespace reflexarc::compiler
