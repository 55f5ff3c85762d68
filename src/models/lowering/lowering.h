#pragma once

#include "graph/ops.h"
#include "graph/stages.h"
#include "models/lowering/operator_table.h"

namespace reflexarc::models {

/// One pass that turns a model into nodes of concrete shapes.
class ModelLowering {
 public:
  /// `key` is empty unless the model draws random numbers.
  ModelLowering(const CheckedModel& model, const Values& variables, Value key);

  /// A graph may run many times, and reads what the graphs around it have computed.
  Values run(const CheckedGraph& graph, const Values& arguments);
  /// Runs one trip of a loop, with random numbers of its own.
  Values runTrip(const CheckedGraph& graph, const Values& arguments, const Value& trip);

  /// Gives no values if `build` fails in a way that another lowering may avoid.
  Values tryTo(const std::function<Values()>& build);

  /// Counts unrolled nodes, and throws `limit` when there are too many.
  void spend(int64_t nodes);
  int64_t spent() const { return spent_; }
  const Value& key() const { return key_; }

 private:
  void runNode(const CheckedNode& node);
  CheckedNode withComputedAttributes(CheckedNode node) const;

  Values slots_;
  Value key_;
  int64_t spent_ = 0;
};

/// What an operator's `lower` sees of one node.
class Call {
 public:
  Call(ModelLowering& lowering, const CheckedNode& node, Values inputs)
      : lowering_(lowering), node_(node), inputs_(std::move(inputs)) {}

  ModelLowering& lowering() const { return lowering_; }
  const CheckedNode& node() const { return node_; }
  int64_t opset() const { return node_.opset; }

  const Values& inputs() const { return inputs_; }
  /// An empty value for an input that is left out.
  const Value& operator[](size_t input) const { return input < inputs_.size() ? inputs_[input] : none_; }
  bool has(size_t input) const { return static_cast<bool>((*this)[input]); }
  /// The input, after a check of its rank.
  const Value& ranked(size_t input, size_t minRank, size_t maxRank = SIZE_MAX) const;
  /// An input of one element, as a scalar.
  Value scalar(size_t input) const;
  /// The values of an input that decides a shape; none if it is left out.
  Dims demandIntegers(size_t input) const;
  int64_t demandInteger(size_t input) const;

  const Attribute* attribute(const char* name) const { return findAttribute(node_.attributes, name); }
  /// Also the index of a choice.
  int64_t integer(const char* name, int64_t fallback = 0) const;
  bool flag(const char* name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double real(const char* name, double fallback) const;
  Dims integers(const char* name) const;
  Dtype dtype(const char* name, Dtype fallback) const;
  /// A list that older opsets have as an attribute and newer ones as an input.
  Dims listed(const char* name, size_t input) const;
  /// The `axis` attribute, counted from the front of the first input unless a rank is given.
  int64_t axis(int64_t fallback, size_t rank = SIZE_MAX) const;
  /// `listed("axes")`, counted from the front. Throws for one that is out of range or repeated.
  Dims axes(size_t input, size_t rank) const;

  /// Whether anything reads that output.
  bool wants(size_t output) const {
    return output < node_.outputs.size() && node_.outputs[output] != kNoSlot;
  }
  /// Gives the second output, then the third, and so on.
  void addOutput(Value value) { outputs_.push_back(std::move(value)); }
  /// Adds all but the first, which it returns.
  Value outputs(const Values& all);
  const Values& laterOutputs() const { return outputs_; }

 private:
  ModelLowering& lowering_;
  const CheckedNode& node_;
  Values inputs_;
  Values outputs_;
  Value none_;
};

/// How many values the present lowering has demanded that were not constant.
size_t demandCount();

/// The same value, computed now. What is demanded from it later then starts there, and not at the inputs
/// again.
Value evaluatedOnce(const Value& value);

/// Throws `shape` unless `value` has one element.
Value asScalar(const Value& value);
/// Like `ops::reshape`, but refuses a negative size: for sizes that a file gives.
Value reshapeExactly(const Value& x, const Shape& shape);
/// Throws `shape` for a negative size, and `limit` for a shape that no tensor can have.
Shape checkedShape(const Shape& shape);
/// A vector, reshaped to broadcast along one axis of a tensor of that rank.
Value alongAxis(const Value& vector, size_t axis, size_t rank);
/// The tensor of an attribute or an initialiser, in its computed dtype.
Value constantFrom(const ModelTensor& stored);

/// Sequences exist only while lowering, as lists of values whose length is known.
bool isSequence(const Value& value);

}  // namespace reflexarc::models
