#include "graph/node.h"

#include "graph/primitive.h"

namespace reflexarc {
namespace {

constexpr int kIndexBits = 20;

}  // namespace

/// One node at a time: a destructor that freed its inputs would overflow the stack on a long chain. The nodes
/// wait in a list of their own links, since memory may have run out.
void Node::destroy(const Node* node) noexcept {
  static thread_local const Node* waiting = nullptr;
  static thread_local bool isDestroying = false;
  node->nextToDestroy_ = std::exchange(waiting, node);
  if (std::exchange(isDestroying, true)) return;
  while (waiting != nullptr) delete std::exchange(waiting, waiting->nextToDestroy_);
  isDestroying = false;
}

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
  if (node_ != nullptr && --node_->references_ == 0) Node::destroy(node_);
}

uint64_t Value::key() const { return node_->id << kIndexBits | index_; }

const TensorType& Value::type() const {
  if (node_ == nullptr) fail(ErrorCode::Structure, "expected a tensor, got nothing");
  return node_->types[index_];
}

int64_t Value::dim(int64_t axis) const { return shape()[normalizeAxis(axis, rank())]; }

Values Node::outputs() const {
  Values values;
  values.reserve(types.size());
  for (size_t i = 0; i < types.size(); ++i) values.emplace_back(*this, i);
  return values;
}

std::string describeStep(const char* name, const std::string* label) {
  return label == nullptr || *label == name ? name : format("{} in {}", name, *label);
}

std::string Node::description() const { return describeStep(primitive->name, label.get()); }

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

size_t KeyTable::slotOf(uint64_t key) const {
  const size_t mask = slots_.size() - 1;
  size_t at = static_cast<size_t>(key * 0x9e3779b97f4a7c15ULL >> 36) & mask;
  while (slots_[at].key != key && slots_[at].key != 0) at = (at + 1) & mask;
  return at;
}

const uint32_t* KeyTable::find(uint64_t key) const {
  if (count_ == 0) return nullptr;
  const Slot& slot = slots_[slotOf(key)];
  return slot.key == 0 ? nullptr : &slot.number;
}

uint32_t& KeyTable::operator[](uint64_t key) {
  if (2 * count_ >= slots_.size()) {
    Vector<Slot> old(slots_.empty() ? 16 : 4 * slots_.size());
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.key != 0) slots_[slotOf(slot.key)] = slot;
    }
  }
  Slot& slot = slots_[slotOf(key)];
  if (std::exchange(slot.key, key) == 0) ++count_;
  return slot.number;
}

ValueMap::ValueMap() = default;
ValueMap::ValueMap(const Values& keys, const Values& values) { set(keys, values); }
ValueMap::ValueMap(const ValueMap&) = default;
ValueMap::~ValueMap() = default;

void ValueMap::set(const Value& key, Value value) {
  if (const uint32_t* place = places_.find(key.key())) {
    values_[*place - 1] = std::move(value);
    return;
  }
  values_.push_back(std::move(value));
  places_[key.key()] = values_.size();
}

void ValueMap::set(const Values& keys, const Values& values) {
  for (size_t i = 0; i < keys.size(); ++i) set(keys[i], values[i]);
}

bool ValueMap::has(const Value& key) const { return places_.find(key.key()) != nullptr; }

Value ValueMap::find(const Value& key) const {
  const uint32_t* place = places_.find(key.key());
  return place == nullptr ? Value() : values_[*place - 1];
}

Value ValueMap::apply(const Value& key) const {
  Value found = find(key);
  return found ? found : key;
}

Values ValueMap::apply(const Values& keys) const {
  Values values = keys;
  for (Value& value : values) value = apply(value);
  return values;
}

}  // namespace reflexarc
