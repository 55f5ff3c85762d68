#pragma once

#include "core/error.h"
#include "io/reader.h"

namespace reflexarc {

/// The bounds that all readers of one source keep to, and how much they have used of them.
struct ReadBudget {
  /// To call before allocating for bytes that the current file only declares so far.
  void expectBytes(uint64_t count, std::string_view what) const;
  void countInflated(size_t count);
  /// Bounds the text of all keys, which prefixes and shared objects can multiply.
  void countKeyBytes(size_t count);

  ReadLimits limits;
  /// Of the current file; kUnknown if the source does not tell. A server's figure is not exact.
  int64_t fileBytes = kUnknown;
  bool isFileSizeExact = false;
  int64_t fedBytes = 0;
  int64_t inflatedBytes = 0;
  /// Counts slow work, in the time that inflating one byte takes, so that whoever feeds knows when to pause.
  int64_t effort = 0;
  /// How many compressed streams are open.
  int inflating = 0;
  /// For progress: about how much the files after this one hold, or kUnknown.
  int64_t bytesInLaterFiles = 0;
  uint64_t keyBytes = 0;
};

/// Whether it is an error about a wrong type, shape or index. From a file's content, that is a `format`
/// error.
bool isArgumentFault(const Error& error);

[[noreturn]] void failCutShort(std::string_view place);

}  // namespace reflexarc
