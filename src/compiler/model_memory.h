#pragma once

#include <map>

#include "compiler/exported_model.h"
#include "compiler/narrowing.h"
#include "compiler/wasm_format.h"

namespace reflexarc::compiler {

/// A model, laid out as runner/model.h says.
class ModelMemory {
 public:
  ModelMemory(const ExportedModel& model, Weights storage);

  uint32_t pageCount() const { return (end_ + runner::kPageBytes - 1) / runner::kPageBytes; }
  void addData(Entries& segments) const;

 private:
  /// These give the address. A block is aligned and padded for kernels, and starts as zeros.
  uint32_t reserve(uint64_t bytes);
  uint32_t reserveBlock(uint64_t bytes);
  uint32_t put(std::string_view content);
  template <class T>
  runner::Array<T> putArray(const Vector<T>& items) {
    return {put({reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)}),
            static_cast<int32_t>(items.size())};
  }

  uint32_t putValue(const ExportedModel::Value& value, Weights storage);
  /// The one argument of a derived value's program is `output`.
  runner::Program putProgram(const ExportedModel::Program& program, uint32_t output = 0);

  uint32_t end_ = runner::kModelAddress;
  std::map<uint32_t, std::string> contents_;
  Vector<uint32_t> valueAddresses_;
  Vector<uint32_t> derivedAddresses_;
  Vector<runner::Narrowed> narrowed_;
};

}  // namespace reflexarc::compiler
