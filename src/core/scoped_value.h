#pragma once

#include <utility>

namespace reflexarc {

/// Gives a variable another value during its life.
template <class T>
class ScopedValue {
 public:
  ScopedValue(T& place, T value) : place_(place), outer_(std::exchange(place, std::move(value))) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { place_ = std::move(outer_); }

 private:
  T& place_;
  T outer_;
};

}  // namespace reflexarc
