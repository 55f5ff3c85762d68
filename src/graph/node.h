#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/error.h"
#include "core/object_class.h"
#include "core/tensor.h"
#include "core/vector.h"
#include "graph/settings.h"

namespace reflexarc {

class Context;
class Node;
class Variable;
struct Primitive;

/// One output of a node: a tensor that a call will compute. Copies are cheap.
class Value {
 public:
  REFLEXARC_OBJECT_CLASS(Value);

  Value() = default;
  Value(const Node& node, size_t index);
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(Value other) noexcept;
  ~Value();

  /// False for a default-constructed value, which stands for "none".
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value& other) const = default;

  const Node& node() const { return *node_; }
  const Node* operator->() const { return node_; }
  size_t index() const { return index_; }
  /// Never shared with another value, even a freed one.
  uint64_t key() const;

  const TensorType& type() const;
  Dtype dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  size_t rank() const { return shape().size(); }
  /// A negative axis counts from the end.
  int64_t dim(int64_t axis) const;

 private:
  const Node* node_ = nullptr;
  size_t index_ = 0;
};

template <>
inline constexpr bool kIsListedByReference<Value> = true;
template <>
inline constexpr bool kMovesAsBytes<Value> = true;
using Values = Vector<Value>;
using Types = Vector<TensorType>;
using Builder = std::function<Values(const Values&)>;

/// The graph inside a `cond` or `loop`. Walks stop at `parameters`, which stand for the node's inputs.
struct Body {
  Values parameters;
  Values outputs;
  /// Recorded assigns that run although no output needs them.
  Values effects{};
  uint32_t region = 0;
};

/// What a recorded node becomes once its inputs' shapes are known.
struct Expansion {
  std::string name;
  Builder build;
  /// For each output, the inputs that a gradient reaches from it. Empty means all of them.
  Vector<Dims> differentiableInputs;
  /// Whether `build` also works on unknown sizes, and so gives the output types.
  bool infersTypes = false;
};

/// primitives.h says what each primitive keeps here.
struct Attributes {
  Settings settings{};
  Tensor tensor{};
  std::shared_ptr<Variable> variable{};
  Vector<Body> bodies{};
  std::shared_ptr<const Expansion> expansion{};
};

/// Immutable once built.
class Node {
 public:
  Node(const Primitive& primitive, Values&& inputs, Attributes&& attributes,
       std::shared_ptr<const std::string> label)
      : primitive(&primitive),
        inputs(std::move(inputs)),
        attributes(std::move(attributes)),
        label(std::move(label)) {}

  const Primitive* primitive;
  Values inputs;
  Attributes attributes;
  Types types;
  /// Recorded nodes that must run first.
  Values control;
  /// Shown in errors and profiles; may be null.
  std::shared_ptr<const std::string> label;
  /// Null until the node depends on a placeholder or variable.
  const Context* context = nullptr;
  /// Rises with each node built, so a node's id is above those of its inputs.
  uint64_t id = 0;
  /// The id of the node that this one was rebuilt from, or its own: unordered writes run in this order.
  uint64_t origin = 0;
  /// The branch or loop body that it was built in; 0 outside all.
  uint32_t region = 0;
  /// Depends only on constants and on variables that the plan does not write. Such a node is not a step:
  /// it is computed when those variables change, and shared between plans.
  bool isStatic = false;
  /// Depends on constants alone.
  bool isConstant = false;
  /// The longest chain of static nodes that ends here.
  uint8_t staticDepth = 0;

  bool is(const Primitive& other) const { return primitive == &other; }
  const TensorType& type() const { return types[0]; }
  template <class T>
  const T& as() const {
    return attributes.settings.as<T>();
  }
  Values outputs() const;
  /// As in `log` or `matmul in "/actor/Gemm"`.
  std::string description() const;

 private:
  friend class Value;
  static void destroy(const Node* node) noexcept;

  mutable uint32_t references_ = 0;
  mutable const Node* nextToDestroy_ = nullptr;
};

/// What Node::description gives; `label` may be null.
std::string describeStep(const char* name, const std::string* label);

/// Adds a node. While lowering, small nodes of constants fold to constants.
Values applyAll(const Primitive& primitive, Values inputs, Attributes attributes = {});
Value applyOne(const Primitive& primitive, Values inputs, Attributes attributes = {});
/// Adds a node whose output types the caller knows.
Values applyTyped(const Primitive& primitive, Values inputs, Attributes attributes, Types types);
/// The same operation on other inputs; the node's own outputs if the inputs are its own.
Values rebuild(const Node& node, const Values& inputs);

/// A recorded node again on other inputs, in the same place and order of effects.
Values rebuildRecorded(const Node& node, Values inputs, Values control, Vector<Body> bodies);

Value constant(Tensor tensor);
Value placeholder(TensorType type, const Context* context = nullptr);
/// The tensor of a constant node, else null.
const Tensor* constantOf(const Value& value);

Types typesOf(const Values& values);
Values joinValues(Values front, const Values& back);
Values subValues(const Values& values, size_t begin, size_t end = SIZE_MAX);

/// Numbers by keys other than 0, in one flat table. Planning spends much of its time here.
class KeyTable {
 public:
  /// Null if there is none.
  const uint32_t* find(uint64_t key) const;
  /// Starts at 0 for a new key. The reference lasts until the next key is added.
  uint32_t& operator[](uint64_t key);

 private:
  struct Slot {
    uint64_t key = 0;
    uint32_t number = 0;
  };
  size_t slotOf(uint64_t key) const;

  Vector<Slot> slots_;
  size_t count_ = 0;
};

class ValueMap {
 public:
  ValueMap();
  ValueMap(const Values& keys, const Values& values);
  ValueMap(const ValueMap&);
  ~ValueMap();

  void set(const Value& key, Value value);
  void set(const Values& keys, const Values& values);
  bool has(const Value& key) const;
  /// An empty value if there is none.
  Value find(const Value& key) const;
  /// The key itself if there is none.
  Value apply(const Value& key) const;
  Values apply(const Values& keys) const;

 private:
  /// Places in `values_`, counted from 1.
  KeyTable places_;
  Values values_;
};

}  // namespace reflexarc
