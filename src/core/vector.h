#pragma once

#include <concepts>
#include <iterator>
#include <vector>

namespace reflexarc {

/// A std::vector of objects whose braces pass their items by reference. With an initializer list, each
/// `{a, b}` would copy them to an array, and carry loops that destroy it on every way out.
template <class T>
class Vector : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  Vector() = default;
  Vector(const Base& items) : Base(items) {}
  Vector(Base&& items) noexcept : Base(std::move(items)) {}
  /// A template, so that the `{}` of `{{}, b}` is never a count.
  template <std::integral Count>
  explicit Vector(Count count, const T& item = {}) : Base(count, item) {}
  template <std::input_iterator Iterator>
  Vector(Iterator first, Iterator last) : Base(first, last) {}

  Vector(const T& a) { fill({&a}); }
  Vector(const T& a, const T& b) { fill({&a, &b}); }
  Vector(const T& a, const T& b, const T& c) { fill({&a, &b, &c}); }
  template <std::same_as<T>... More>
  Vector(const T& a, const T& b, const T& c, const T& d, const More&... more) {
    fill({&a, &b, &c, &d, &more...});
  }

 private:
  void fill(std::initializer_list<const T*> items) {
    this->reserve(items.size());
    for (const T* item : items) this->push_back(*item);
  }
};

}  // namespace reflexarc
