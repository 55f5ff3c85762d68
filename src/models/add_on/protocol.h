#pragma once

#include <cstddef>
#include <cstdint>

// A request is a Command, the ReadBudget and the command's argument. A reply is the budget again, an error's
// code and message (empty for none), and the command's result.
namespace reflexarc::models {

enum class Command : uint8_t {
  /// Takes the ImportRequest.
  Start,
  /// Takes a string.
  Feed,
  /// Gives whether there is a next file, and its name.
  Finish,
  /// Gives whether more is waiting.
  Work,
  TakeModel,
  TakeWeights,
  /// Takes a Model, and gives it with its rare operators expanded.
  Expand,
};

/// Where a reply lies. Serving a request gives the address of this.
struct ReplyPlace {
  uintptr_t address = 0;
  size_t size = 0;
};

}  // namespace reflexarc::models
