#include "checkpoint/restore.h"

#include <algorithm>

namespace reflexarc {
namespace {

constexpr size_t kListedProblems = 5;

uint64_t nextSerial() {
  static thread_local uint64_t last = 0;
  return ++last;
}

std::string joinFirst(Vector<std::string> items, const char* separator = ", ") {
  if (const size_t count = items.size(); count > kListedProblems) {
    items.resize(kListedProblems);
    items.push_back(format("and {} more", count - kListedProblems));
  }
  return join(items, separator);
}

bool converts(Dtype stored, Dtype live) {
  if (isFloat(stored)) return isFloat(live);
  return stored == live ||
         (!isComputed(stored) && isInteger(stored) && isInteger(live) && widens(stored, live));
}

std::optional<std::string> afterPrefix(const std::string& path, const std::string& prefix) {
  if (path.starts_with(prefix)) return path.substr(prefix.size());
  return std::nullopt;
}

}  // namespace

Restoration::Restoration(RestoreOptions options) : options_(std::move(options)), serial_(nextSerial()) {}

std::optional<std::string> Restoration::renamed(const std::string& path) const {
  return options_.rename ? options_.rename(path) : path;
}

const Restoration::Target& Restoration::targetOf(const std::string& storedPath) {
  if (const auto known = targets_.find(storedPath); known != targets_.end()) return known->second;
  std::optional<std::string> rest = afterPrefix(storedPath, options_.prefix);
  if (!rest) rest = afterPrefix(withoutWrappers(storedPath), options_.prefix);
  Target target;
  if (rest) {
    if (!options_.prefix.empty() && !options_.prefix.ends_with('.') && rest->starts_with('.'))
      rest->erase(0, 1);
    target.path = renamed(*rest);
    if (const std::string plain = withoutWrappers(*rest); plain != *rest && options_.rename) {
      target.unwrapped = renamed(plain);
      if (!target.path) target.path = target.unwrapped;
    }
  }
  return targets_[storedPath] = std::move(target);
}

KeyFilter Restoration::filter(ObjectGraph graph) {
  struct Live {
    ObjectGraph graph;
    PathIndex index{graph};
  };
  const std::shared_ptr<const Live> live(options_.defers ? nullptr : new Live{std::move(graph)});
  return [this, live](const StoredTensor& entry, bool hasObjectGraph) {
    // In a graph, a shared variable may be stored under a path outside the prefix.
    if (entry.isBookkeeping || (hasObjectGraph && !options_.rename)) return true;
    Target target;
    try {
      target = targetOf(entry.path);
    } catch (const Error&) {
      // A reader would blame its file for a bad `rename`, which `prepare` meets again.
      return false;
    }
    if (!target.path || !live) return target.path.has_value();
    return !live->index.find(*target.path, false).empty() || !live->index.find(*target.path, true).empty() ||
           (target.unwrapped && !live->index.find(*target.unwrapped, true).empty());
  };
}

void Restoration::select() {
  Vector<StoredTensor>& tensors = stored_.tensors;
  // `actor` means the sub-tree `actor.` where there is one, and not `actor_target` as well.
  const std::string subTree = options_.prefix + '.';
  const auto inSubTree = [&](const StoredTensor& entry) {
    return entry.path.starts_with(subTree) || withoutWrappers(entry.path).starts_with(subTree);
  };
  const bool namesSubTree = !options_.prefix.empty() && std::ranges::any_of(tensors, inSubTree);

  if (!stored_.objectGraph.empty() && !options_.rename)
    storedRoot_ = storedNodeAt(stored_.objectGraph, 0, options_.prefix);
  entries_.resize(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].isBookkeeping && (!namesSubTree || inSubTree(tensors[i]))) {
      entries_[i].target = targetOf(tensors[i].path);
    }
    if (!entries_[i].target.path && !storedRoot_) tensors[i].tensor = {};
    tensors[i].strings = {};
    const Target& target = entries_[i].target;
    if (storedRoot_) sorted_.emplace(tensors[i].key, i);
    for (const std::optional<std::string>& path : {target.path, target.unwrapped}) {
      // The number keeps equal paths apart.
      if (path && !storedRoot_) sorted_.emplace(format("{} {}", withoutWrappers(*path), i), i);
    }
  }
  targets_.clear();
  options_.rename = {};
}

Vector<NodePair> Restoration::match(const ObjectGraph& graph, const std::string& under) const {
  Vector<NodePair> matches;
  if (storedRoot_) {
    for (const NodePair& pair : pairNodes(graph, stored_.objectGraph, *storedRoot_)) {
      const auto found = sorted_.find(stored_.objectGraph[pair.stored].variableKey);
      if (graph[pair.live].variable && found != sorted_.end()) matches.push_back({pair.live, found->second});
    }
    return matches;
  }
  const PathIndex index(graph);
  Vector<size_t> exactEntries(graph.nodes().size());
  Vector<size_t> candidates;
  while (under.empty() && candidates.size() < entries_.size()) candidates.push_back(candidates.size());
  for (auto next = sorted_.lower_bound(under);
       !under.empty() && next != sorted_.end() && next->first.starts_with(under); ++next) {
    candidates.push_back(next->second);
  }
  Vector<size_t> left;
  for (const size_t i : candidates) {
    if (!entries_[i].target.path || entries_[i].isTaken) continue;
    const Vector<size_t> nodes = index.find(*entries_[i].target.path, false);
    if (nodes.empty()) left.push_back(i);
    for (const size_t node : nodes) {
      matches.push_back({node, i});
      ++exactEntries[node];
    }
  }
  for (const size_t i : left) {
    const Target& target = entries_[i].target;
    Vector<size_t> nodes = index.find(target.path.value_or(""), true);
    if (nodes.empty() && target.unwrapped) nodes = index.find(*target.unwrapped, true);
    for (const size_t node : nodes) {
      if (exactEntries[node] == 0 && !filled_.contains(graph[node].variable->id()))
        matches.push_back({node, i});
    }
  }
  return matches;
}

std::string Restoration::nearestKeys(const std::string& path) const {
  constexpr size_t kComparedLetters = 200;
  const std::string wanted = (options_.prefix + path).substr(0, kComparedLetters);
  const std::string ending = '.' + path;
  Vector<size_t> distances;
  for (const StoredTensor& entry : stored_.tensors) {
    // The same path under another prefix is the likeliest thing meant.
    distances.push_back(entry.isBookkeeping    ? SIZE_MAX
                        : entry.path == wanted ? 0
                        : entry.path.ends_with(ending)
                            ? 1
                            : 1 + editDistance(wanted, entry.path.substr(0, kComparedLetters)));
  }
  Vector<std::string> keys;
  while (keys.size() < 3) {
    const auto nearest = std::ranges::min_element(distances);
    if (nearest == distances.end() || *nearest == SIZE_MAX) break;
    const StoredTensor& entry = stored_.tensors[nearest - distances.begin()];
    keys.push_back(format("\"{}\" {}", entry.path, entry.type.shape));
    *nearest = SIZE_MAX;
  }
  return keys.empty() ? "nothing is stored" : "nearest stored keys: " + join(keys);
}

void Restoration::apply(const ObjectGraph& graph, bool strict, const std::string& under) {
  constexpr size_t kNone = SIZE_MAX;
  const Vector<NodePair> matches = match(graph, under);
  Vector<size_t> entryOf(graph.nodes().size(), kNone);
  Vector<size_t> takers(entries_.size());
  for (const auto [node, entry] : matches) {
    const Variable& variable = *graph[node].variable;
    const StoredTensor& stored = stored_.tensors[entry];
    const bool hasNoNumbers = stored.type.dtype == Dtype::String || !stored.unsupported.empty();
    const bool isOffered = stored.tensor || (hasNoNumbers && filled_.empty());
    if (entryOf[node] != kNone || !isOffered || filled_.contains(variable.id())) continue;
    if (!stored.unsupported.empty())
      fail(ErrorCode::Unsupported, "{}: not supported: {} (\"{}\")", source(), stored.unsupported,
           stored.key);
    entryOf[node] = entry;
    ++takers[entry];
  }

  Vector<std::string> problems;
  for (const size_t node : graph.variables()) {
    const TensorType& type = graph[node].variable->type();
    const StoredTensor* stored = entryOf[node] == kNone ? nullptr : &stored_.tensors[entryOf[node]];
    if (stored ? stored->type.shape == type.shape && converts(stored->type.dtype, type.dtype) : !strict)
      continue;
    std::string& problem = problems.emplace_back();
    if (problems.size() > kListedProblems) continue;
    const std::string found =
        stored ? format("\"{}\" is {}", stored->path, stored->type.text()) : "has no stored value";
    problem = format("variable \"{}\" is {} but {} ({})", graph[node].path, type.text(), found,
                     nearestKeys(graph[node].path));
  }
  if (!problems.empty())
    fail(ErrorCode::Mismatch, "{} does not fit: {}", source(), joinFirst(problems, "; "));

  for (const size_t node : graph.variables()) {
    if (entryOf[node] == kNone) continue;
    StoredTensor& stored = stored_.tensors[entryOf[node]];
    const bool isLastTaker = --takers[entryOf[node]] == 0;
    const Dtype dtype = graph[node].variable->type().dtype;
    const bool needsCopy = (stored.isShared || !isLastTaker) && dtype == stored.type.dtype;
    changes_.push_back(
        {graph[node].variable, needsCopy ? stored.tensor.clone() : stored.tensor.converted(dtype)});
    if (isLastTaker) stored.tensor = {};
  }

  if (under.empty()) missing_.clear();
  for (const size_t node : graph.variables()) {
    const uint64_t id = graph[node].variable->id();
    if (entryOf[node] != kNone) {
      filled_[id] = entryOf[node];
      restored_.push_back(graph[node].path);
    } else if (!filled_.contains(id)) {
      missing_.push_back(graph[node].path);
    }
  }
  for (const auto [node, entry] : matches) {
    if (!filled_.contains(graph[node].variable->id())) continue;
    entries_[entry].isTaken = true;
    stored_.tensors[entry].tensor = {};
  }
}

void Restoration::prepare(const ObjectGraph& graph, StoredCheckpoint checkpoint) {
  stored_ = std::move(checkpoint);
  try {
    select();
    apply(graph, !options_.allowsMissing);
  } catch (...) {
    discardUnused();
    changes_.clear();
    throw;
  }
  if (!options_.defers) discardUnused();
}

void Restoration::resume(const ObjectGraph& graph) { apply(graph, false); }

bool Restoration::attach(const ObjectGraph& part, const std::string& path) {
  // A slot's name depends on where its original is.
  if (std::ranges::any_of(part.nodes(), [](const ObjectGraph::Node& node) { return !node.slots.empty(); }))
    return false;
  std::string under = withoutWrappers(path + '.');
  if (under.empty()) return false;
  under.pop_back();
  apply(part, false, under);
  return true;
}

void Restoration::commit() {
  for (Change& change : changes_) {
    if (change.variable->lastRestore > serial_) continue;
    change.variable->adopt(std::move(change.value));
    change.variable->lastRestore = serial_;
  }
  changes_.clear();
}

void Restoration::discardUnused() {
  for (StoredTensor& entry : stored_.tensors) entry.tensor = {};
}

bool Restoration::hasWaitingValues() const {
  return std::ranges::any_of(stored_.tensors, [](const StoredTensor& entry) { return !!entry.tensor; });
}

Vector<std::string> Restoration::unused() const {
  Vector<std::string> paths;
  for (const Entry& entry : entries_) {
    if (entry.target.path && !entry.isTaken) paths.push_back(*entry.target.path);
  }
  return paths;
}

void Restoration::assertExistingObjectsMatched() const {
  if (!missing_.empty()) fail(ErrorCode::Mismatch, "{} gave no value to {}", source(), joinFirst(missing_));
}

void Restoration::assertConsumed() const {
  assertExistingObjectsMatched();
  if (const Vector<std::string> paths = unused(); !paths.empty()) {
    fail(ErrorCode::Mismatch, "{} has values that no variable took: {}", source(), joinFirst(paths));
  }
}

}  // namespace reflexarc
