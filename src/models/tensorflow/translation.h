#pragma once

#include <unordered_map>

#include "models/program/importer.h"
#include "models/tensorflow/item.h"

namespace reflexarc::tensorflow {

/// One pass over a TensorFlow or TFLite graph. It runs the graph in order, on items in place of data, so
/// that functions are inlined and variables become plain data flow.
class Translation {
 public:
  /// The present values of the variables that have been written.
  using Assignments = std::map<Variable*, Term>;

  Translation(Variables& variables, const models::ImportRequest& request);

  /// Runs `pass`, again if it finds that a variable which it took for a weight is state.
  static models::Model run(Variables& variables, const models::ImportRequest& request,
                           const std::function<void(Translation&)>& pass);

  ModelBuilder& builder() { return builder_; }
  Term term(Ref ref) { return {builder_, ref}; }

  /// Translates one operator of `operators.h`. Whatever cannot be translated gives an Unsupported item.
  Items apply(const NodeDef& node, const Items& inputs);
  Item unsupported(const std::string& what, const Items& inputs = {});
  /// Gives an Unsupported item if `translate` throws `unsupported`, and names the node in any other error.
  Items attempt(std::string_view op, const std::string& name, const Items& inputs,
                const std::function<Items()>& translate);
  /// The inputs of the operator that gave `value`, if that is `op`. Known for Add, Less, LogicalAnd and Pack.
  Terms operandsOf(const Term& value, std::string_view op) const;

  /// The value of a constant of the file: a variable if it looks like a weight. Complex if `isComplex`.
  Item stored(const std::string& key, const Tensor& tensor, bool mayBeWeight, bool isComplex = false);

  // The interface.
  /// One name gives one input, however often it is asked for.
  Item input(const std::string& name, int64_t dataType, const std::optional<Shape>& shape);
  void output(const std::string& name, const Item& item, int64_t dataType, const std::optional<Shape>& shape);
  /// Lets the option `outputs` name it, unless it is inside a loop or a branch.
  void offer(const std::string& name, const Item& item);
  /// The names that the option `inputs` cuts at; none inside a loop or a branch.
  const Names& cuts() const;

  // Variables.
  Item handle(std::string_view name);
  /// Unsupported for a variable that has no value.
  Item read(Variable& variable);
  void write(Variable& variable, const Item& value);
  Assignments assignments;
  /// While true, a write gives a variable the value that it starts from.
  bool isInitialising = false;

  // Lists.
  /// All its elements, after its writes.
  Term elementsOf(const Item& list);
  /// How often `elementsOf` was asked for a list with this `value`.
  size_t readsOf(const Item& list) { return listReads_[list.value.ref().id]; }

  /// A subgraph, in which writes to variables last only until its end.
  models::ModelGraphPtr subgraph(size_t parameterCount, const std::function<Terms(const Terms&)>& body);
  /// Runs the body of a function or subgraph; throws `limit` where they nest too deeply.
  Items nested(const std::function<Items()>& body);
  /// Counts work; throws `limit` when there is too much, as from functions that each call the next twice.
  void spend(size_t steps = 1);

  /// What an operator gives that is int64 in TensorFlow.
  Dtype indexDtype = Dtype::Int64;

 private:
  struct Origin {
    std::string_view op;
    Terms operands;
  };

  void noteOrigin(const NodeDef& node, const Items& inputs, const Item& result);
  /// The variable as it is at the start of a call.
  Term startOf(Variable& variable);
  models::Model finish();

  ModelBuilder builder_;
  Variables& variables_;
  const models::ImportRequest& request_;
  std::map<Variable*, Term> starts_;
  std::map<std::string, Item> inputs_;
  std::unordered_map<int32_t, Origin> origins_;
  std::unordered_map<int32_t, size_t> listReads_;
  size_t spent_ = 0;
  size_t depth_ = 0;
  size_t subgraphDepth_ = 0;
  bool foundState_ = false;
  bool hasConstantWeights_ = false;
};

}  // namespace reflexarc::tensorflow
