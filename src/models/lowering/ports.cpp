#include "models/lowering/ports.h"

#include "core/error.h"
#include "core/limits.h"

namespace reflexarc::models {
namespace {

size_t depthOf(const ValueInfo& value) { return value.path.empty() ? 1 : value.path.size(); }
PathKey keyAt(const ValueInfo& value, size_t depth) {
  return value.path.empty() ? value.name : value.path[depth];
}

/// `chosen` have the same first `depth` keys. Appends them to `places` in the order of the leaves.
Structure nestOf(const Vector<ValueInfo>& values, const Dims& chosen, size_t depth, Dims& places) {
  if (chosen.empty()) return Structure::map({});
  const ValueInfo& first = values[chosen[0]];
  if (depthOf(first) == depth) {
    places.push_back(chosen[0]);
    return {};
  }
  if (depth > kMaxNesting) fail(ErrorCode::Limit, "inputs or outputs nest more than {} deep", kMaxNesting);
  const bool isList = keyAt(first, depth).isIndex();
  NameMap groupOf;
  Vector<Dims> groups;
  Structure::Entries entries;
  for (const int64_t place : chosen) {
    const ValueInfo& value = values[place];
    if (depthOf(value) == depth || keyAt(value, depth).isIndex() != isList)
      fail(ErrorCode::Format, "\"{}\" does not fit beside \"{}\"", value.publicName(), first.publicName());
    const std::string key = keyAt(value, depth).text();
    if (!groupOf.contains(key)) {
      groupOf[key] = groups.size();
      groups.emplace_back();
      entries.emplace_back(key, Structure());
    }
    groups[groupOf[key]].push_back(place);
  }
  const auto child = [&](const std::string& key) {
    return nestOf(values, groups[groupOf[key]], depth + 1, places);
  };

  if (isList) {
    // An item that is missing, as one that has become state is, leaves an empty array in its place.
    Vector<Structure> items;
    for (size_t found = 0; found < groups.size();) {
      if (items.size() > values.size() + kMaxNesting) fail(ErrorCode::Format, "a list of values has gaps");
      const std::string key = format("{}", items.size());
      found += groupOf.count(key);
      items.push_back(groupOf.contains(key) ? child(key) : Structure::list({}));
    }
    return Structure::list(std::move(items));
  }
  const Structure sorted = Structure::map(std::move(entries));
  Structure::Entries children;
  for (const std::string& key : sorted.keys()) children.emplace_back(key, child(key));
  return Structure::map(std::move(children), depthOf(first) == depth + 1 ? first.distribution : "");
}

}  // namespace

Ports::Ports(const Vector<ValueInfo>& values, const Dims& chosen) {
  structure = nestOf(values, chosen, 0, places);
}

size_t findPort(const Vector<ValueInfo>& values, std::string_view name) {
  size_t place = 0;
  while (place < values.size() && values[place].publicName() != name) ++place;
  return place;
}

size_t expectPort(const Vector<ValueInfo>& values, std::string_view name, const char* option,
                  const char* kind) {
  const size_t place = findPort(values, name);
  if (place < values.size()) return place;
  constexpr size_t kMaxListed = 40;
  Names names;
  for (const ValueInfo& value : values) {
    if (names.size() <= kMaxListed)
      names.push_back(names.size() < kMaxListed ? value.publicName() : "and more");
  }
  fail(ErrorCode::Structure, "{} names the {} \"{}\", but the model has {}", option, kind, name, join(names));
}

TensorType recordedType(const ValueType& type) {
  return {computedDtype(storedDtype(type.dataType).value_or(Dtype::Float32)),
          type.hasShape ? type.shape : Shape{kUnknown, kUnknown}};
}

}  // namespace reflexarc::models
