#pragma once

#include <functional>
#include <string>

#include "core/json_value.h"
#include "core/object_class.h"
#include "core/tensor.h"

namespace reflexarc {

inline constexpr const char* kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";
inline constexpr const char* kVariableSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";

/// One value of a checkpoint file.
struct StoredTensor {
  /// As the file has it.
  std::string key;
  /// Dotted and unescaped, with no `.ATTRIBUTES` suffix. The writers ignore it.
  std::string path;
  TensorType type;
  /// Empty for strings, and for a value that the filter turned down.
  Tensor tensor;
  /// Whether another entry has the same storage, as tied weights do.
  bool isShared = false;
  /// The elements, if the dtype is String.
  Vector<std::string> strings;
  /// True for what only describes the file, such as TensorFlow's object graph: no variable takes it.
  bool isBookkeeping = false;
  /// Why its value cannot be read, as in `complex`; else empty.
  std::string unsupported;
};

/// An object of TensorFlow's object graph. Every node number in it is in range.
struct StoredNode {
  struct Child {
    /// Unescaped.
    std::string name;
    size_t node = 0;
  };
  /// Held by the optimizer's node.
  struct Slot {
    size_t variable = 0;
    std::string name;
    size_t node = 0;
  };

  Vector<Child> children;
  /// The key of its value if this is a variable, else empty.
  std::string variableKey;
  Vector<Slot> slots;
};

/// What reading any checkpoint gives, and what the writers take.
struct StoredCheckpoint {
  REFLEXARC_OBJECT_CLASS(StoredCheckpoint);

  /// In the file's order, with unique keys.
  Vector<StoredTensor> tensors;
  /// Node 0 is the root; there may be cycles. Empty unless the file has an object graph.
  Vector<StoredNode> objectGraph;
  /// A map, or Null. safetensors holds strings only.
  Json metadata;
  /// The file's name, for messages.
  std::string source;

  /// Appends an entry whose path is its key.
  StoredTensor& add(std::string key, TensorType type);
  StoredTensor& add(std::string key, Tensor tensor);
  /// A linear search; null if there is none.
  const StoredTensor* find(std::string_view key) const;
};

/// Says whether a value is wanted, from its key, path and type. One that is not is still listed and its
/// checksum still checked, but its bytes are not kept. An empty filter keeps everything. An object graph
/// comes after the values in its file, so the filter learns only whether there is one.
using KeyFilter = std::function<bool(const StoredTensor& entry, bool hasObjectGraph)>;

/// One name as it stands in a TensorFlow key: `.` becomes `..`, then `/` becomes `.S`.
std::string escapeTensorFlowName(std::string_view name);
/// The path of an object-based key: `a/b..c/.ATTRIBUTES/VARIABLE_VALUE` gives `a.b.c`, and the slot key
/// `w/.OPTIMIZER_SLOT/opt/m/.ATTRIBUTES/VARIABLE_VALUE` gives `w.OPTIMIZER_SLOT.opt.m`.
std::string pathOfTensorFlowKey(std::string_view key);

}  // namespace reflexarc
