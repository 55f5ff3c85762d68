#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/onnx/proto.h"

// A checked model: functions are inlined, nodes sorted, and names replaced by slots. Every value of every
// subgraph has a slot of its own, and the first slots are the variables.
namespace reflexarc::onnx {

struct Operator;
struct Step;

/// Stands for an optional input or output that is left out.
inline constexpr int64_t kNoSlot = -1;

/// The main graph or a subgraph, without the steps that its outputs do not need.
struct Block {
  Dims parameters;
  std::vector<Step> steps;
  Dims outputs;
};

struct Step {
  const Operator* op = nullptr;
  int64_t opset = 0;
  std::shared_ptr<const std::string> label;
  Dims inputs;
  Dims outputs;
  /// Checked against the operator's list. A choice or a dtype has become an integer.
  AttributeList attributes;
  /// One for each graph attribute, in the order of the operator's list.
  std::vector<Block> blocks;
  /// The inputs, and the outer slots that the blocks read.
  Dims reads;
};

struct Program {
  Block main;
  size_t slotCount = 0;
  size_t variableCount = 0;
  /// In step with the main block's parameters and outputs.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  /// For each slot: whether an output depends on it.
  std::vector<bool> isRead;
  /// For each variable: whether it is a running statistic or an exponent, which training leaves alone.
  std::vector<bool> isFrozen;
  bool isRandom = false;
  bool hasSubgraphs = false;
};

}  // namespace reflexarc::onnx
