#include "graph/node.h"

#include "graph/primitive.h"

namespace reflexarc {
namespace {

constexpr int kIndexBits = 20;

/// Frees one node at a time: a destructor that freed its inputs would overflow the stack on a long chain.
void destroy(const Node* node) {
  static thread_local std::vector<const Node*>* waiting = nullptr;
  if (waiting != nullptr) {
    waiting->push_back(node);
    return;
  }
  std::vector<const Node*> queue;
  waiting = &queue;
  delete node;
  while (!queue.empty()) {
    const Node* next = queue.back();
    queue.pop_back();
    delete next;
  }
  waiting = nullptr;
}

}  // namespace

Value::Value(const Node& node, size_t index) : node_(&node), index_(index) { ++node.references_; }

Value::Value(const Value& other) : node_(other.node_), index_(other.index_) {
  if (node_ != nullptr) ++node_->references_;
}

Value::Value(Value&& other) noexcept : node_(std::exchange(other.node_, nullptr)), index_(other.index_) {}

Value& Value::operator=(Value other) noexcept {
  std::swap(node_, other.node_);
  index_ = other.index_;
  return *this;
}

Value::~Value() {
  if (node_ != nullptr && --node_->references_ == 0) destroy(node_);
}

uint64_t Value::key() const { return node_->id << kIndexBits | index_; }

const TensorType& Value::type() const {
  if (node_ == nullptr) fail(ErrorCode::Structure, "expected a tensor, got nothing");
  return node_->types[index_];
}

int64_t Value::dim(int64_t axis) const { return shape()[normalizeAxis(axis, rank())]; }

Values Node::outputs() const {
  Values values;
  for (size_t i = 0; i < types.size(); ++i) values.emplace_back(*this, i);
  return values;
}

std::string Node::description() const {
  return !label || *label == primitive->name ? primitive->name : format("{} in {}", primitive->name, *label);
}

Types typesOf(const Values& values) {
  Types types;
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

Values joinValues(Values front, const Values& back) {
  for (const Value& value : back) front.push_back(value);
  return front;
}

Values subValues(const Values& values, size_t begin, size_t end) {
  Values part;
  for (size_t i = begin; i < end && i < values.size(); ++i) part.push_back(values[i]);
  return part;
}

ValueMap::ValueMap() = default;
ValueMap::ValueMap(const Values& keys, const Values& values) { set(keys, values); }
ValueMap::ValueMap(const ValueMap&) = default;
ValueMap::~ValueMap() = default;

void ValueMap::set(const Value& key, Value value) { entries_[key.key()] = std::move(value); }

void ValueMap::set(const Values& keys, const Values& values) {
  for (size_t i = 0; i < keys.size(); ++i) set(keys[i], values[i]);
}

bool ValueMap::has(const Value& key) const { return entries_.contains(key.key()); }

Value ValueMap::find(const Value& key) const {
  const auto found = entries_.find(key.key());
  return found == entries_.end() ? Value() : found->second;
}

Value ValueMap::apply(const Value& key) const {
  Value found = find(key);
  return found ? found : key;
}

Values ValueMap::apply(const Values& keys) const {
  Values values;
  values.reserve(keys.size());
  for (const Value& key : keys) values.push_back(apply(key));
  return values;
}

}  // namespace reflexarc
