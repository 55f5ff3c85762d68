#pragma once

#include <algorithm>
#include <cassert>
#include <concepts>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#include "core/vector_storage.h"

namespace reflexarc {

/// Whether the braces of a `Vector<T>` pass their items by reference. With an initializer list, each `{a, b}`
/// copies them to an array, and carries loops that destroy it on every way out.
template <class T>
inline constexpr bool kIsListedByReference = false;

/// Whether an item can move as its bytes, with no call to construct or destroy it.
template <class T>
inline constexpr bool kMovesAsBytes = false;

/// As std::vector, whose code would be repeated for each type of item. `Vector<bool>` holds plain bools.
template <class T>
class Vector : private VectorStorage {
  static constexpr bool kByReference = kIsListedByReference<T>;

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  Vector() = default;
  Vector(Vector&&) noexcept = default;
  Vector(const Vector& other) { copyFrom(kind(), copyItem, other.data(), other.size()); }
  Vector(std::initializer_list<T> items) requires(!kByReference) {
    copyFrom(kind(), copyItem, static_cast<const void*>(items.begin()), items.size());
  }
  /// A template, so that the `{}` of `{{}, b}` is never a count.
  template <std::integral Count>
  explicit Vector(Count count) {
    resize(count);
  }
  template <std::integral Count>
  explicit Vector(Count count, const T& item) {
    resize(count, item);
  }
  template <std::input_iterator Iterator>
  Vector(Iterator first, Iterator last) : Vector() {
    if constexpr (kPointsToItems<Iterator>) {
      copyFrom(kind(), copyItem, std::to_address(first), last - first);
    } else {
      if constexpr (std::random_access_iterator<Iterator>) reserve(last - first);
      for (; first != last; ++first) emplace_back(*first);
    }
  }

  Vector(const T& a) requires kByReference { fill({&a}); }
  Vector(const T& a, const T& b) requires kByReference { fill({&a, &b}); }
  Vector(const T& a, const T& b, const T& c) requires kByReference { fill({&a, &b, &c}); }
  template <std::same_as<T>... More>
  Vector(const T& a, const T& b, const T& c, const T& d, const More&... more) requires kByReference {
    fill({&a, &b, &c, &d, &more...});
  }

  ~Vector() {
    if constexpr (!std::is_trivially_destructible_v<T>) destroyItems(data(), size());
  }

  Vector& operator=(Vector&&) noexcept = default;
  Vector& operator=(const Vector& other) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      if (overwrite(other)) return *this;
    }
    if (this != &other) *this = Vector(other);
    return *this;
  }
  template <std::input_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    *this = Vector(first, last);
  }
  void assign(size_t count, const T& item) { *this = Vector(count, item); }
  void swap(Vector& other) noexcept { VectorStorage::swap(other); }

  using VectorStorage::capacity;
  using VectorStorage::size;
  bool empty() const { return size() == 0; }

  T* data() { return static_cast<T*>(items()); }
  const T* data() const { return static_cast<const T*>(items()); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  auto rend() const { return std::reverse_iterator(begin()); }

  T& operator[](size_t index) {
    assert(index < size());
    return data()[index];
  }
  const T& operator[](size_t index) const {
    assert(index < size());
    return data()[index];
  }
  T& at(size_t index) { return data()[checked(index)]; }
  const T& at(size_t index) const { return data()[checked(index)]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size() - 1]; }
  const T& back() const { return (*this)[size() - 1]; }

  void reserve(size_t count) { VectorStorage::reserve(kind(), count); }
  void resize(size_t count) { VectorStorage::resize(kind(), count, makeDefault, nullptr); }
  void resize(size_t count, const T& item) { VectorStorage::resize(kind(), count, copyItem, &item); }

  void push_back(const T& item) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      const T copy = item;
      new (extend(kind())) T(copy);
    } else {
      append(kind(), copyItem, &item);
    }
  }
  void push_back(T&& item) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      push_back(std::as_const(item));
    } else {
      append(kind(), moveItem, &item);
    }
  }
  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if constexpr (sizeof...(Arguments) == 0) {
      append(kind(), makeDefault, nullptr);
    } else {
      T item(std::forward<Arguments>(arguments)...);
      push_back(std::move(item));
    }
    return back();
  }

  T* insert(const T* at, const T& item) { return insert(at, 1, item); }
  T* insert(const T* at, T&& item) { return insertFrom(at, 1, {moveItem, &item, 0}); }
  T* insert(const T* at, size_t count, const T& item) { return insertFrom(at, count, {copyItem, &item, 0}); }
  T* insert(const T* at, std::initializer_list<T> items) { return insert(at, items.begin(), items.end()); }
  template <std::input_iterator Iterator>
  T* insert(const T* at, Iterator first, Iterator last) {
    if constexpr (kPointsToItems<Iterator>) {
      return insertFrom(at, last - first, {copyItem, std::to_address(first), sizeof(T)});
    } else {
      Vector items(first, last);
      return insertFrom(at, items.size(), {moveItem, items.data(), sizeof(T)});
    }
  }

  void clear() noexcept { truncate(0); }
  void pop_back() noexcept {
    assert(!empty());
    truncate(size() - 1);
  }
  T* erase(const T* at) noexcept { return erase(at, at + 1); }
  T* erase(const T* first, const T* last) noexcept {
    return static_cast<T*>(VectorStorage::erase(first, last));
  }

  friend bool operator==(const Vector& a, const Vector& b) {
    return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin());
  }
  friend bool operator<(const Vector& a, const Vector& b) {
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  template <class Iterator>
  static constexpr bool kPointsToItems =
      std::contiguous_iterator<Iterator>&& std::is_same_v<std::iter_value_t<Iterator>, T>;

  static void makeDefault(void* place, const void* /*source*/) { new (place) T(); }
  static void copyItem(void* place, const void* source) { new (place) T(*static_cast<const T*>(source)); }
  static void moveItem(void* place, const void* source) noexcept {
    new (place) T(std::move(*static_cast<T*>(const_cast<void*>(source))));
  }
  static void destroyItems(void* items, size_t count) noexcept {
    std::destroy_n(static_cast<T*>(items), count);
  }

  static const ItemKind& kind() {
    static_assert(std::is_nothrow_move_constructible_v<T> && alignof(T) <= alignof(Header));
    if constexpr (std::is_trivially_copyable_v<T>) {
      return kPlainItems<sizeof(T)>;
    } else {
      static constexpr ItemKind kKind{sizeof(T), kMovesAsBytes<T> ? nullptr : moveItem, destroyItems};
      return kKind;
    }
  }

  T* insertFrom(const T* at, size_t count, const Source& source) {
    return static_cast<T*>(VectorStorage::insert(kind(), at, count, source));
  }
  void fill(std::initializer_list<const T*> items) {
    reserve(items.size());
    for (const T* item : items) push_back(*item);
  }
};

template <class T>
inline constexpr bool kMovesAsBytes<Vector<T>> = true;

template <class T, class Test>
void eraseIf(Vector<T>& items, const Test& test) {
  items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
}

}  // namespace reflexarc
