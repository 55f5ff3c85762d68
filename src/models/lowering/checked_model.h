#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "models/program/model.h"

// A checked model: functions are inlined, nodes sorted, and names replaced by slots. Every value of every
// subgraph has a slot of its own, and the first slots are the variables.
namespace reflexarc::models {

struct Operator;
struct CheckedNode;

/// Stands for an optional input or output that is left out.
inline constexpr int64_t kNoSlot = -1;

/// The main graph or a subgraph, without the nodes that its outputs do not need.
struct CheckedGraph {
  Dims parameters;
  Vector<CheckedNode> nodes;
  Dims outputs;
};

struct CheckedNode {
  const Operator* op = nullptr;
  int64_t opset = 0;
  std::shared_ptr<const std::string> label;
  Dims inputs;
  Dims outputs;
  /// Checked against the operator's list. A choice or a dtype has become an integer.
  AttributeList attributes;
  /// The slots of the attributes that have a `source`, in their order.
  Dims attributeSources;
  /// One for each graph attribute, in the order of the operator's list.
  Vector<CheckedGraph> subgraphs;
  /// The inputs, the attributes' sources, and the outer slots that the subgraphs read.
  Dims reads;
  /// Why it cannot run. A model that has been checked keeps no such node.
  Names unsupported;
};

struct CheckedModel {
  CheckedGraph main;
  size_t slotCount = 0;
  size_t variableCount = 0;
  /// In step with the main graph's parameters and outputs.
  Vector<ValueInfo> inputs;
  Vector<ValueInfo> outputs;
  /// For each input: what it is when a call leaves it out, or null.
  Vector<ModelTensorPtr> defaults;
  /// For each slot: whether an output depends on it.
  Vector<bool> isRead;
  /// Whether every unknown size is that of a batch, so that what fails at one size fails at all.
  bool hasBatchAxis = false;
  bool isRandom = false;
  bool hasSubgraphs = false;
};

}  // namespace reflexarc::models
