#pragma once

#include <initializer_list>
#include <memory>
#include <span>

#include "core/vector.h"

// Parameters that own nothing, and a store for what they point to.
namespace reflexarc::torch {

/// A list in braces, or a vector.
template <class T>
struct ListOf : std::span<const T> {
  ListOf() = default;
  ListOf(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
  ListOf(const Vector<T>& items) : std::span<const T>(items) {}
  ListOf(std::span<const T> items) : std::span<const T>(items) {}
};

template <class Signature>
class FunctionRef;

/// Refers to a function object, which must outlive it.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Function>
  FunctionRef(const Function& function)
      : function_(&function), call_([](const void* self, Args... args) -> Result {
          return (*static_cast<const Function*>(self))(args...);
        }) {}

  Result operator()(Args... args) const { return call_(function_, args...); }

 private:
  const void* function_;
  Result (*call_)(const void*, Args...);
};

/// Keeps objects of any type in place until it ends.
class Arena {
 public:
  template <class T>
  T& make() {
    Owner& owner = objects_.emplace_back(nullptr, [](void* object) { delete static_cast<T*>(object); });
    owner.reset(new T());
    return *static_cast<T*>(owner.get());
  }

 private:
  using Owner = std::unique_ptr<void, void (*)(void*)>;

  Vector<Owner> objects_;
};

}  // namespace reflexarc::torch
