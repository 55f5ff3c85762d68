#include "api/nests.h"

#include <map>

#include "api/tensor_input.h"
#include "core/limits.h"

namespace reflexarc {
namespace {

/// As a loaded model shows an input whose rank its file does not give.
bool isSpecOfAnyRank(const Dynamic& value) {
  const Dynamic* shape = value.is(Dynamic::Kind::Map) ? value.find("shape") : nullptr;
  return shape != nullptr && shape->isNull() && value["dtype"].is(Dynamic::Kind::String);
}

bool looksLikeSpec(const Dynamic& value) { return hasShapeEntry(value) || isSpecOfAnyRank(value); }

Spec leafSpecFrom(const Dynamic& value) {
  if (!isSpecOfAnyRank(value)) return specFrom(value);
  Spec spec(value["dtype"].asDtype(), {kUnknown, kUnknown});
  spec.hasRank = false;
  return spec;
}

/// A number for a scalar, else nested arrays.
Dynamic plainBound(const Tensor& bound, size_t axis, size_t& next) {
  if (axis == bound.shape().size()) return bound.real(next++);
  Dynamic::List items;
  for (int64_t i = 0; i < bound.shape()[axis]; ++i) items.push_back(plainBound(bound, axis + 1, next));
  return items;
}

Dynamic plainBound(const Tensor& bound) {
  size_t next = 0;
  return plainBound(bound, 0, next);
}

Structure split(const Dynamic& value, LeafTest isLeaf, Dynamic::List& leaves, size_t depth) {
  if ((!value.is(Dynamic::Kind::List) && !value.is(Dynamic::Kind::Map)) || isLeaf(value)) {
    leaves.push_back(value);
    return {};
  }
  if (depth >= kMaxNesting) fail(ErrorCode::Limit, "nesting is past the limit of {}", kMaxNesting);
  if (value.is(Dynamic::Kind::List)) {
    Vector<Structure> children;
    for (const Dynamic& item : value.asList()) children.push_back(split(item, isLeaf, leaves, depth + 1));
    return Structure::list(std::move(children));
  }
  std::map<std::string, size_t> order;
  for (size_t i = 0; i < value.asMap().size(); ++i) order.emplace(value.asMap()[i].first, i);
  Structure::Entries entries;
  for (const auto& [key, index] : order) {
    if (key != kTagKey)
      entries.emplace_back(key, split(value.asMap()[index].second, isLeaf, leaves, depth + 1));
  }
  return Structure::map(std::move(entries), value[kTagKey].stringOr(""));
}

void match(const Structure& structure, const Dynamic& value, const std::string& path, Dynamic::List& leaves) {
  if (structure.isLeaf() || value.isNull()) {
    leaves.resize(leaves.size() + structure.leafCount(), value);
    return;
  }
  const Vector<Structure>& children = structure.children();
  const bool isMap = structure.kind() == Structure::Kind::Map;
  const bool fits = isMap ? value.is(Dynamic::Kind::Map)
                          : value.is(Dynamic::Kind::List) && value.asList().size() == children.size();
  if (!fits) {
    fail(ErrorCode::Structure, "{}: expected {}, got {}", path.empty() ? "the argument" : path.c_str(),
         structure.text(), value.describe());
  }
  if (isMap) {
    for (const Dynamic::Entry& entry : value.asMap()) {
      if (structure.indexOf(entry.first) == children.size() && entry.first != kTagKey) {
        fail(ErrorCode::Structure, "unknown name \"{}\": expected {}", joinPath(path, entry.first),
             structure.text());
      }
    }
  }
  for (size_t i = 0; i < children.size(); ++i) {
    const Dynamic* part = isMap ? value.find(structure.keys()[i]) : &value.asList()[i];
    match(children[i], part != nullptr ? *part : Dynamic(), joinPath(path, structure.childName(i)), leaves);
  }
}

/// Specs have no tags, and no key for a leaf that is Null.
enum class Packing : uint8_t { Tagged, Plain, Specs };

Dynamic pack(const Structure& structure, const Dynamic*& next, Packing packing) {
  if (structure.isLeaf()) return *next++;
  Dynamic::List items;
  for (const Structure& child : structure.children()) items.push_back(pack(child, next, packing));
  if (structure.kind() == Structure::Kind::List) return items;
  Dynamic::Map entries;
  for (size_t i = 0; i < items.size(); ++i) {
    if (packing != Packing::Specs || !items[i].isNull())
      entries.emplace_back(structure.keys()[i], std::move(items[i]));
  }
  if (packing == Packing::Tagged && !structure.tag().empty()) entries.emplace_back(kTagKey, structure.tag());
  return Dynamic::map(std::move(entries));
}

}  // namespace

Nest<Dynamic> splitNest(const Dynamic& value, LeafTest isLeaf) {
  Nest<Dynamic> nest;
  nest.structure = split(value, isLeaf, nest.leaves, 0);
  return nest;
}

Dynamic::List matchNest(const Structure& structure, const Dynamic& value, const std::string& root) {
  Dynamic::List leaves;
  match(structure, value, root, leaves);
  return leaves;
}

Dynamic underKey(const std::string& key, const Dynamic& value) {
  const bool isBare = !value.isNull() && (!value.is(Dynamic::Kind::Map) || looksLikeTensor(value));
  return isBare && !key.empty() ? Dynamic::map({{key, value}}) : value;
}

Dynamic packNest(const Structure& structure, const Dynamic::List& leaves, bool withTags) {
  const Dynamic* next = leaves.data();
  return pack(structure, next, withTags ? Packing::Tagged : Packing::Plain);
}

Spec specFrom(const Dynamic& value) {
  if (!value.is(Dynamic::Kind::Map) || value["shape"].isNull()) {
    fail(ErrorCode::Structure, "expected a spec, as in { shape, dtype }, got {}", value.describe());
  }
  TensorType type{value["dtype"].dtypeOr(Dtype::Float32), value["shape"].asShape()};
  if (value["min"].isNull() && value["max"].isNull()) return type;
  const auto bound = [&](const char* key, double fallback) {
    return tensorFrom(value[key].isNull() ? fallback : value[key], Dtype::Float64);
  };
  return Spec::bounded(std::move(type), bound("min", 0), bound("max", 1));
}

Nest<Spec> specsFrom(const Dynamic& value) { return splitNest(value, looksLikeSpec).transform(leafSpecFrom); }

Dynamic toDynamic(const Spec& spec) {
  Dynamic result = Dynamic::map({{"shape", spec.hasRank ? Dynamic::fromShape(spec.shape) : Dynamic()},
                                 {"dtype", dtypeName(spec.dtype)}});
  if (spec.isBounded()) {
    result.set("min", plainBound(spec.minimum));
    result.set("max", plainBound(spec.maximum));
  }
  return result;
}

Dynamic toDynamic(const Nest<Spec>& specs) {
  Dynamic::List leaves;
  for (const Spec& spec : specs.leaves) leaves.push_back(spec.isListed ? toDynamic(spec) : Dynamic());
  const Dynamic* next = leaves.data();
  return pack(specs.structure, next, Packing::Specs);
}

}  // namespace reflexarc
