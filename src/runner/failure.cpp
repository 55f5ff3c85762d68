#include "runner/failure.h"

namespace reflexarc::runner {
namespace {

char lastMessage[512];

}  // namespace

Failure::Failure(Outcome outcome) : outcome_(outcome) { *this << ""; }

Failure& Failure::operator<<(const char* text) {
  while (*text != '\0' && length_ + 1 < sizeof lastMessage) lastMessage[length_++] = *text++;
  lastMessage[length_] = '\0';
  return *this;
}

Failure& Failure::operator<<(int64_t number) {
  if (number / 10 != 0) {
    *this << number / 10;
  } else if (number < 0) {
    *this << "-";
  }
  const char digit[] = {static_cast<char>('0' + __builtin_llabs(number % 10)), '\0'};
  return *this << digit;
}

Failure& Failure::operator<<(const Record& shape) {
  *this << "[";
  for (int32_t axis = 0; axis < shape.rank; ++axis) *this << (axis > 0 ? ", " : "") << shape.sizes[axis];
  return *this << "]";
}

const char* Failure::message() { return lastMessage; }

}  // namespace reflexarc::runner
