#pragma once

#include "graph/context.h"
#include "graph/node.h"

namespace reflexarc {

/// A tensor of fixed type that lives between calls. Make it with std::make_shared.
class Variable : public std::enable_shared_from_this<Variable> {
 public:
  REFLEXARC_OBJECT_CLASS(Variable);
  using Initializer = std::function<Tensor()>;

  /// Takes the tensor's storage, which nothing else may then use.
  Variable(Context& context, Tensor initial, std::string name = {}, bool trainable = true);
  /// Runs `initializer` when the value is first needed, unless it was given one before.
  Variable(Context& context, TensorType type, Initializer initializer, std::string name = {},
           bool trainable = true);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

  Context& context() const { return context_; }
  const TensorType& type() const { return type_; }
  const std::string& name() const { return name_; }
  /// Only float variables are.
  bool trainable() const { return trainable_; }
  void setTrainable(bool trainable) { trainable_ = trainable && isFloat(type_.dtype); }
  /// Rises with each variable made.
  uint64_t id() const { return id_; }
  /// Rises with each change.
  uint64_t version() const { return version_; }
  /// For messages: `variable "name"`, or its type if it has no name.
  std::string description() const;

  /// The live data: clone it to keep it.
  const Tensor& value();
  /// Copies. Throws `shape` or `dtype`.
  void set(const Tensor& value);
  /// Takes the storage of a tensor of the variable's type, which nothing else may then use. With the right
  /// type it cannot fail, so many variables can change as one.
  void adopt(Tensor value);
  /// Reports a write into `value()`.
  void markChanged();

  // Recording only.
  Value read();
  Value assign(const Value& value);
  Value assignAdd(const Value& value);
  Value assignSub(const Value& value);
  Value scatterNdAdd(const Value& indices, const Value& updates);
  Value scatterNdUpdate(const Value& indices, const Value& updates);
  /// The leaf that stands for the variable itself, as a target of `gradients` or `givens`.
  Value reference();
  /// Throws `dtype` or `shape` unless a value of this type could be assigned.
  void checkAssignable(const TensorType& type) const;

  /// Applied after each call that reads the variable; may be empty.
  const Value& defaultUpdate() const { return defaultUpdate_; }
  void setDefaultUpdate(const Value& value);

  /// Counts the cached values derived from it. While there are none, a change disturbs no plan.
  int dependents = 0;
  /// The serial number of the newest restore that gave it a value, which an older one must not undo.
  uint64_t lastRestore = 0;

 private:
  Value write(const char* name, Values inputs, std::function<Value(const Values&)> combine);

  Context& context_;
  TensorType type_;
  std::string name_;
  bool trainable_;
  uint64_t id_;
  uint64_t version_ = 1;
  Tensor value_;
  Initializer initializer_;
  Value defaultUpdate_;
};

using VariablePtr = std::shared_ptr<Variable>;

}  // namespace reflexarc
