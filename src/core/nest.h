#pragma once

#include <string>
#include <type_traits>

#include "core/error.h"

namespace reflexarc {

/// The arrays and objects of a nest, without its leaves. Leaves are numbered depth first, keys sorted.
class Structure {
 public:
  enum class Kind : uint8_t { Leaf, List, Map };
  using Entries = Vector<std::pair<std::string, Structure>>;

  /// A leaf.
  Structure() = default;
  static Structure list(Vector<Structure> children);
  /// Sorts by key. A tag makes it the parameters of a distribution of that name.
  static Structure map(Entries entries, std::string tag = {});

  Kind kind() const { return kind_; }
  bool isLeaf() const { return kind_ == Kind::Leaf; }
  size_t leafCount() const { return leafCount_; }
  const Vector<Structure>& children() const { return children_; }
  /// Empty unless this is a map.
  const Vector<std::string>& keys() const { return keys_; }
  const std::string& tag() const { return tag_; }
  bool operator==(const Structure& other) const;

  /// The child with this key, or the count of children if there is none.
  size_t indexOf(std::string_view key) const;
  size_t firstLeafOf(size_t child) const;
  /// Its key, or its index as text.
  std::string childName(size_t child) const;
  /// The dotted path of each leaf, under `root`.
  Vector<std::string> paths(const std::string& root = {}) const;
  /// As in `{ a, b: [_, _] }`.
  std::string text() const;
  /// Throws `structure`, naming `what`, unless `actual` is the same.
  void expect(const Structure& actual, std::string_view what) const;

 private:
  Kind kind_ = Kind::Leaf;
  size_t leafCount_ = 1;
  Vector<Structure> children_;
  Vector<std::string> keys_;
  std::string tag_;
};

/// A leaf, or a list or map of nests, kept as a structure and its leaves in order.
template <class T>
struct Nest {
  Structure structure;
  Vector<T> leaves;

  /// The empty list, which also stands for "no state".
  Nest() : structure(Structure::list({})) {}
  Nest(T leaf) { leaves.push_back(std::move(leaf)); }
  Nest(Structure shape, Vector<T> items) : structure(std::move(shape)), leaves(std::move(items)) {
    if (leaves.size() != structure.leafCount()) {
      fail(ErrorCode::Structure, "{} has {} leaves, got {}", structure.text(), structure.leafCount(),
           leaves.size());
    }
  }

  static Nest list(const Vector<Nest>& items) {
    Vector<Structure> children;
    Vector<T> all;
    for (const Nest& item : items) {
      children.push_back(item.structure);
      for (const T& leaf : item.leaves) all.push_back(leaf);
    }
    return {Structure::list(std::move(children)), std::move(all)};
  }

  static Nest map(const Vector<std::pair<std::string, Nest>>& entries, std::string tag = {}) {
    Structure::Entries children;
    for (const auto& [key, item] : entries) children.emplace_back(key, item.structure);
    Structure sorted = Structure::map(std::move(children), std::move(tag));
    Vector<T> all(sorted.leafCount());
    for (const auto& [key, item] : entries) {
      size_t at = sorted.firstLeafOf(sorted.indexOf(key));
      for (const T& leaf : item.leaves) all[at++] = leaf;
    }
    return {std::move(sorted), std::move(all)};
  }

  bool isLeaf() const { return structure.isLeaf(); }
  size_t childCount() const { return structure.children().size(); }
  bool has(std::string_view key) const { return structure.indexOf(key) < childCount(); }

  const T& leaf() const {
    if (!isLeaf()) fail(ErrorCode::Structure, "expected one tensor, got {}", structure.text());
    return leaves[0];
  }

  Nest child(size_t index) const {
    if (index >= childCount()) fail(ErrorCode::Structure, "{} has no item {}", structure.text(), index);
    const Structure& inner = structure.children()[index];
    const T* first = leaves.data() + structure.firstLeafOf(index);
    return {inner, Vector<T>(first, first + inner.leafCount())};
  }

  Nest field(std::string_view key) const {
    if (!has(key)) fail(ErrorCode::Structure, "{} has no key \"{}\"", structure.text(), key);
    return child(structure.indexOf(key));
  }

  /// The same structure with `change(leaf)` for each leaf.
  template <class Change>
  auto transform(const Change& change) const {
    Vector<std::decay_t<decltype(change(leaves[0]))>> changed;
    changed.reserve(leaves.size());
    for (const T& item : leaves) changed.push_back(change(item));
    return Nest<typename decltype(changed)::value_type>(structure, std::move(changed));
  }
};

}  // namespace reflexarc
