#pragma once

#include <cstddef>
#include <utility>

namespace reflexarc {

/// The part of a Vector that does not depend on the type of its items. The block that holds them also holds
/// their kind.
class VectorStorage {
 protected:
  /// Constructs an item at `place`, from `source` if it needs one.
  using Make = void (*)(void* place, const void* source);

  struct ItemKind {
    size_t bytes;
    /// Null for items that move as bytes. It may not throw.
    Make move;
    /// Null for items that are plain bytes. It may not throw.
    void (*destroy)(void* items, size_t count);
  };
  template <size_t kBytes>
  static constexpr ItemKind kPlainItems{kBytes, nullptr, nullptr};

  /// Item `i` is made from `first + i * stride`, which may lie in the vector that grows.
  struct Source {
    Make make;
    const void* first;
    size_t stride;
  };

  VectorStorage() = default;
  VectorStorage(VectorStorage&& other) noexcept;
  VectorStorage& operator=(VectorStorage&& other) noexcept;
  /// Frees the block, whose items the Vector has destroyed.
  ~VectorStorage();

  void* items() const { return items_; }
  size_t size() const { return size_; }
  size_t capacity() const { return items_ ? header()->capacity : 0; }

  // Each that throws has changed nothing.
  void reserve(const ItemKind& kind, size_t count);
  void append(const ItemKind& kind, Make make, const void* source);
  /// Gives the place of a new last item, which the caller fills.
  void* extend(const ItemKind& kind);
  /// Gives the first new item.
  void* insert(const ItemKind& kind, const void* at, size_t count, const Source& source);
  void resize(const ItemKind& kind, size_t count, Make make, const void* source);
  /// For an empty vector.
  void copyFrom(const ItemKind& kind, Make make, const void* first, size_t count);

  /// Takes the other's items, which are plain bytes, if there is room for them.
  bool overwrite(const VectorStorage& other) noexcept;
  void truncate(size_t count) noexcept;
  /// Gives the item that follows them.
  void* erase(const void* first, const void* last) noexcept;
  /// Throws `index` past the end.
  size_t checked(size_t index) const;
  void swap(VectorStorage& other) noexcept;

  struct alignas(8) Header {
    const ItemKind* kind;
    size_t capacity;
  };

 private:
  VectorStorage(const ItemKind& kind, size_t capacity);
  Header* header() const { return reinterpret_cast<Header*>(items_) - 1; }
  size_t capacityFor(const ItemKind& kind, size_t added) const;
  void moveInto(VectorStorage& larger, size_t gapAt, size_t gap) noexcept;
  static void makeItems(const ItemKind& kind, char* place, size_t count, const Source& source);
  static void relocate(const ItemKind& kind, char* place, char* items, size_t count) noexcept;

  char* items_ = nullptr;
  size_t size_ = 0;
};

}  // namespace reflexarc
