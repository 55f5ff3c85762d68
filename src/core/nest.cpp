#include "core/nest.h"

#include <algorithm>
#include <map>

namespace reflexarc {

Structure Structure::list(Vector<Structure> children) {
  Structure result;
  result.kind_ = Kind::List;
  result.children_ = std::move(children);
  result.leafCount_ = result.firstLeafOf(result.children_.size());
  return result;
}

Structure Structure::map(Entries entries, std::string tag) {
  std::map<std::string, size_t> order;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!order.emplace(entries[i].first, i).second) {
      fail(ErrorCode::Structure, "the key \"{}\" occurs twice", entries[i].first);
    }
  }
  Vector<Structure> children;
  Vector<std::string> keys;
  for (const auto& [key, index] : order) {
    keys.push_back(key);
    children.push_back(std::move(entries[index].second));
  }
  Structure result = list(std::move(children));
  result.kind_ = Kind::Map;
  result.keys_ = std::move(keys);
  result.tag_ = std::move(tag);
  return result;
}

bool Structure::operator==(const Structure& other) const {
  return kind_ == other.kind_ && keys_ == other.keys_ && tag_ == other.tag_ && children_ == other.children_;
}

size_t Structure::indexOf(std::string_view key) const {
  const auto found = std::lower_bound(keys_.begin(), keys_.end(), key);
  return found != keys_.end() && *found == key ? found - keys_.begin() : children_.size();
}

size_t Structure::firstLeafOf(size_t child) const {
  size_t count = 0;
  for (size_t i = 0; i < child; ++i) count += children_[i].leafCount_;
  return count;
}

std::string Structure::childName(size_t child) const {
  return kind_ == Kind::Map ? keys_[child] : format("{}", child);
}

Vector<std::string> Structure::paths(const std::string& root) const {
  if (isLeaf()) return {root};
  Vector<std::string> all;
  for (size_t i = 0; i < children_.size(); ++i) {
    for (std::string& path : children_[i].paths(joinPath(root, childName(i)))) all.push_back(std::move(path));
  }
  return all;
}

std::string Structure::text() const {
  if (isLeaf()) return "_";
  Vector<std::string> parts;
  for (size_t i = 0; i < children_.size(); ++i) {
    if (kind_ == Kind::List) {
      parts.push_back(children_[i].text());
    } else {
      parts.push_back(children_[i].isLeaf() ? keys_[i] : format("{}: {}", keys_[i], children_[i].text()));
    }
  }
  return kind_ == Kind::List ? format("[{}]", join(parts)) : format("{}{ {} }", tag_, join(parts));
}

void Structure::expect(const Structure& actual, std::string_view what) const {
  if (*this != actual) fail(ErrorCode::Structure, "{}: expected {}, got {}", what, text(), actual.text());
}

}  // namespace reflexarc
