#include "nn/nests.h"

namespace reflexarc::nn {
namespace {

Structure withChildren(const Structure& like, Vector<Structure> children) {
  if (like.kind() == Structure::Kind::List) return Structure::list(std::move(children));
  Structure::Entries entries;
  for (size_t i = 0; i < children.size(); ++i) entries.emplace_back(like.keys()[i], std::move(children[i]));
  return Structure::map(std::move(entries), like.tag());
}

}  // namespace

Structure grafted(const Structure& outer, const Structure*& parts) {
  if (outer.isLeaf()) return *parts++;
  Vector<Structure> children;
  for (const Structure& child : outer.children()) children.push_back(grafted(child, parts));
  return withChildren(outer, std::move(children));
}

Structure topLevelOf(const Structure& structure) {
  return withChildren(structure, Vector<Structure>(structure.children().size()));
}

}  // namespace reflexarc::nn
