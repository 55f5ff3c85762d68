#include "core/nest.h"

#include <algorithm>
#include <map>

#include "core/limits.h"

namespace reflexarc {

Structure Structure::list(std::vector<Structure> children) {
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
  std::vector<Structure> children;
  std::vector<std::string> keys;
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

std::vector<std::string> Structure::paths(const std::string& root) const {
  if (isLeaf()) return {root};
  std::vector<std::string> all;
  for (size_t i = 0; i < children_.size(); ++i) {
    for (std::string& path : children_[i].paths(joinPath(root, childName(i)))) all.push_back(std::move(path));
  }
  return all;
}

std::string Structure::text() const {
  if (isLeaf()) return "_";
  std::vector<std::string> parts;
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

Structure Structure::of(const Dynamic& value, const std::function<bool(const Dynamic&)>& isLeaf,
                        Dynamic::List& leaves, size_t depth) {
  if ((!value.is(Dynamic::Kind::List) && !value.is(Dynamic::Kind::Map)) || isLeaf(value)) {
    leaves.push_back(value);
    return {};
  }
  if (depth >= kMaxNesting) fail(ErrorCode::Limit, "nesting is past the limit of {}", kMaxNesting);
  if (value.is(Dynamic::Kind::List)) {
    std::vector<Structure> children;
    for (const Dynamic& item : value.asList()) children.push_back(of(item, isLeaf, leaves, depth + 1));
    return list(std::move(children));
  }
  std::map<std::string, size_t> order;
  for (size_t i = 0; i < value.asMap().size(); ++i) order.emplace(value.asMap()[i].first, i);
  Entries entries;
  for (const auto& [key, index] : order) {
    if (key != kTagKey) entries.emplace_back(key, of(value.asMap()[index].second, isLeaf, leaves, depth + 1));
  }
  return map(std::move(entries), value[kTagKey].stringOr(""));
}

Dynamic::List Structure::match(const Dynamic& value, const std::string& root) const {
  Dynamic::List leaves;
  matchInto(value, root, leaves);
  return leaves;
}

void Structure::matchInto(const Dynamic& value, const std::string& path, Dynamic::List& leaves) const {
  if (isLeaf() || value.isNull()) {
    leaves.resize(leaves.size() + leafCount_, value);
    return;
  }
  const char* place = path.empty() ? "the argument" : path.c_str();
  const bool fits = kind_ == Kind::Map
                        ? value.is(Dynamic::Kind::Map)
                        : value.is(Dynamic::Kind::List) && value.asList().size() == children_.size();
  if (!fits) fail(ErrorCode::Structure, "{}: expected {}, got {}", place, text(), value.describe());
  if (kind_ == Kind::Map) {
    for (const Dynamic::Entry& entry : value.asMap()) {
      if (indexOf(entry.first) == children_.size() && entry.first != kTagKey) {
        fail(ErrorCode::Structure, "unknown name \"{}\": expected {}", joinPath(path, entry.first), text());
      }
    }
  }
  for (size_t i = 0; i < children_.size(); ++i) {
    const Dynamic* part = kind_ == Kind::Map ? value.find(keys_[i]) : &value.asList()[i];
    children_[i].matchInto(part != nullptr ? *part : Dynamic(), joinPath(path, childName(i)), leaves);
  }
}

Dynamic Structure::pack(const Dynamic::List& leaves, bool withTags) const {
  const Dynamic* next = leaves.data();
  return packFrom(next, withTags);
}

Dynamic Structure::packFrom(const Dynamic*& next, bool withTags) const {
  if (isLeaf()) return *next++;
  Dynamic::List items;
  for (const Structure& child : children_) items.push_back(child.packFrom(next, withTags));
  if (kind_ == Kind::List) return items;
  Dynamic::Map entries;
  for (size_t i = 0; i < items.size(); ++i) entries.emplace_back(keys_[i], std::move(items[i]));
  if (withTags && !tag_.empty()) entries.emplace_back(kTagKey, tag_);
  return Dynamic::map(std::move(entries));
}

}  // namespace reflexarc
