#pragma once

#include "runner/model.h"

namespace reflexarc::runner {

/// What the exported functions give, other than a positive number. docs/compiled-interface.md fixes the
/// numbers.
enum Outcome : int32_t { kDone = 0, kNoPlan = -1, kBadShape = -2, kBadIndex = -3, kPastLimit = -4 };

/// Starts the text that `message` gives anew.
class Failure {
 public:
  explicit Failure(Outcome outcome);

  Failure& operator<<(const char* text);
  Failure& operator<<(int64_t number);
  Failure& operator<<(int32_t number) { return *this << int64_t{number}; }
  Failure& operator<<(const Record& shape);
  operator Outcome() const { return outcome_; }

  static const char* message();

 private:
  Outcome outcome_;
  uint32_t length_ = 0;
};

}  // namespace reflexarc::runner
