#pragma once

#include "compiler/wasm_format.h"

namespace reflexarc::compiler {

/// A module that was linked with `--emit-relocs`, and so still says what each of its parts refers to.
/// The format is that of WebAssembly's tool conventions, in their Linking.md.
struct LinkedModule {
  enum class Use : uint8_t {
    Call = 0,
    FunctionPointer = 1,
    StoredFunctionPointer = 2,
    MemoryOffset = 3,
    Address = 4,
    StoredAddress = 5,
    Type = 6,
    Global = 7,
    Table = 20,
  };
  struct Relocation {
    Use use;
    /// Where the number is, in the code or the data.
    const uint8_t* at;
    uint32_t symbol;
  };
  struct Function {
    uint32_t type = 0;
    /// Empty for an imported one.
    Bytes body;
  };
  struct Symbol {
    std::string_view name;
    uint32_t function = 0;
    /// Empty unless it is data with contents.
    Bytes data;
    uint32_t address = 0;
  };
  struct Export {
    std::string_view name;
    uint32_t function;
  };

  /// It borrows the bytes.
  explicit LinkedModule(Bytes module);

  std::span<const Relocation> relocationsIn(Bytes part) const;

  Bytes types;
  Bytes table;
  Bytes globals;
  Vector<Function> functions;
  Vector<Export> exports;
  /// The function in each slot of the table, from `firstSlot` on.
  Vector<uint32_t> slots;
  uint32_t firstSlot = 0;
  Vector<Symbol> symbols;

 private:
  struct Segment {
    uint32_t address;
    Bytes data;
  };

  void readEntry(Section section, Bytes& content);
  void readCustom(Bytes content);
  Symbol takeSymbol(Bytes& content) const;

  Bytes code_;
  Bytes data_;
  size_t bodiesRead_ = 0;
  Vector<Segment> segments_;
  /// In the order of their places.
  Vector<Relocation> relocations_;
};

}  // namespace reflexarc::compiler
