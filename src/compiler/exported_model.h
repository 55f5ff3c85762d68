#pragma once

#include "io/bytes.h"
#include "runner/model.h"
#include "runtime/export_format.h"

namespace reflexarc::compiler {

/// What runtime/export_format.h describes. It borrows from the bytes that it was read from.
struct ExportedModel {
  struct Value {
    TensorType type;
    bool isRandomCounter = false;
    bool isWritten = false;
    Bytes data{};
  };
  struct Program {
    Vector<int32_t> words;
    Vector<std::pair<exported::Block, uint32_t>> blocks;
    /// As in OperationSets.
    uint64_t lanes = 0;
    uint64_t reals = 0;
    uint64_t integers = 0;
    Vector<std::string_view> stepNames;

    const exec::Image& image() const { return *reinterpret_cast<const exec::Image*>(words.data()); }
    std::span<const exec::Step> steps() const { return {image().steps(), stepNames.size()}; }
  };
  struct Derived {
    uint32_t bytes;
    Program program;
  };
  struct Plan {
    int32_t fewestRows = 0;
    Vector<runner::Form> forms;
    Program program;
  };

  explicit ExportedModel(Bytes bytes);

  int32_t inputCount = 0;
  Vector<runner::Argument> arguments;
  /// For each argument, the value that it starts from, or -1.
  Vector<int32_t> initials;
  /// As they are before the first call.
  Vector<runner::Record> records;
  Vector<Value> values;
  Vector<Derived> derived;
  Vector<Plan> plans;
};

}  // namespace reflexarc::compiler
