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
    std::vector<int32_t> words;
    std::vector<std::pair<exported::Block, uint32_t>> blocks;
    /// As in OperationSets.
    uint64_t lanes = 0;
    uint64_t reals = 0;
    uint64_t integers = 0;
    std::vector<std::string_view> stepNames;

    const exec::Image& image() const { return *reinterpret_cast<const exec::Image*>(words.data()); }
    std::span<const exec::Step> steps() const { return {image().steps(), stepNames.size()}; }
  };
  struct Derived {
    uint32_t bytes;
    Program program;
  };
  struct Plan {
    int32_t fewestRows = 0;
    std::vector<runner::Form> forms;
    Program program;
  };

  explicit ExportedModel(Bytes bytes);

  int32_t inputCount = 0;
  std::vector<runner::Argument> arguments;
  /// For each argument, the value that it starts from, or -1.
  std::vector<int32_t> initials;
  /// As they are before the first call.
  std::vector<runner::Record> records;
  std::vector<Value> values;
  std::vector<Derived> derived;
  std::vector<Plan> plans;
};

}  // namespace reflexarc::compiler
