#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "models/program/model.h"

namespace reflexarc::models {

/// A value of the model that is being built. The default one leaves out an optional input.
struct Ref {
  int32_t id = -1;

  explicit operator bool() const { return id >= 0; }
  bool operator==(const Ref&) const = default;
};

using Refs = Vector<Ref>;

/// Writes a Model, in the operators of kImporterOpset:
///
///     const Ref x = b.input({"obs"}, {Dtype::Float32, {kUnknown, 8}});
///     const Ref y = b.op("Gemm", {x, b.variable("fc.weight", weight)}, {{"transB", 1}});
///     b.output({"action"}, b.op("Softmax", {y}, {{"axis", -1}}));
///
/// It infers no shapes. The model is lowered anew for the shapes of each call, and whatever follows from
/// shapes and constants alone is folded then: arithmetic on `Shape`, and an `If` on it, cost nothing.
/// Whatever follows from variables alone, such as a transposed weight, is computed once for each change.
class ModelBuilder {
 public:
  /// Builds a subgraph: gives its outputs from its parameters. It may read any value made outside it.
  using Body = std::function<Refs(const Refs& parameters)>;

  ModelBuilder();
  ModelBuilder(const ModelBuilder&) = delete;
  ModelBuilder& operator=(const ModelBuilder&) = delete;
  ~ModelBuilder();

  // The interface. Each of these belongs to the main graph, wherever it is called.

  /// Without a shape, it has any rank. Without a dtype, it is float32 unless `inputSpec` says otherwise.
  /// One with a `fallback` may be left out of a call.
  Ref input(Path path, ValueType type = {}, const Tensor& fallback = {});
  /// The type is used only where it cannot be inferred, as behind an input of unknown rank.
  ValueInfo& output(Path path, Ref value, ValueType type = {});
  /// Gives the output that was just made another value for `action: 'sample'`.
  void setSampled(ValueInfo& output, Ref value) const;
  /// A value that lasts from call to call; gives it as it is at the start of one. An unknown size is the
  /// batch. `initial` is broadcast to the shape; empty is zeros.
  Ref state(Path path, ValueType type, const Tensor& initial = {}, bool isSizedByNext = false);
  /// What the next call finds in `state`: a value of the main graph. Of several, the last counts.
  void setNext(Ref state, Ref next);
  /// Lets the options `inputs` and `outputs` cut the graph at this value. Only main-graph values count.
  void cutPoint(const std::string& name, Ref value, ValueType type = {});
  Json& metadata() { return model_.metadata; }

  // Tensors, in any stored dtype. Their data is shared, never copied, and any subgraph may read them.

  /// `key` is its path for `restore`; a repeated one gets `#2`. Only floats can be trainable.
  Ref variable(const std::string& key, const Tensor& value, bool isTrainable = true);
  /// Gives a variable a further path, as tied weights have.
  void addKey(Ref variable, const std::string& key);
  Ref constant(const Tensor& value);
  Ref scalar(double value, Dtype dtype = Dtype::Float32);
  /// A scalar in the dtype that `like` turns out to have.
  Ref scalarLike(double value, Ref like);
  /// An int64 scalar.
  Ref integer(int64_t value);
  /// An int64 vector.
  Ref integers(const Dims& values);
  Ref integers(std::initializer_list<int64_t> values);
  /// The value of a constant; null for anything else. It lasts as long as the builder.
  const Tensor* constantOf(Ref value) const;
  /// The stored value of a constant or a variable; null for anything else.
  const Tensor* storedValueOf(Ref value) const;

  // Nodes.

  Ref op(std::string_view type, const Refs& inputs, const AttributeList& attributes = {});
  /// The same, for lists in braces. These spare each caller two vectors, which is much of an add-on's size.
  Ref op(const char* type, std::initializer_list<Ref> inputs);
  Ref op(const char* type, std::initializer_list<Ref> inputs, std::initializer_list<Attribute> attributes);
  /// For an operator with several outputs.
  Refs opWithOutputs(size_t count, std::string_view type, const Refs& inputs,
                     const AttributeList& attributes = {});
  /// An attribute of one or several integers that `value` gives, once the shapes of a call are known.
  Attribute computed(const char* name, Ref value) const;
  /// Names the nodes that follow, in errors and profiles; gives the label that it replaces.
  std::string label(std::string text);

  /// For the attribute of an operator such as `Scan`.
  ModelGraphPtr subgraph(size_t parameterCount, const Body& body);
  /// `If`. Both branches give as many values; their shapes may differ.
  Refs branch(Ref condition, const std::function<Refs()>& whenTrue, const std::function<Refs()>& whenFalse);
  /// `Loop`; either of `maxTrips` and `proceed` may be left out. The body gives (proceed, carried...,
  /// scanned...) from (trip, proceed, carried...), and the result is (carried..., scanned and stacked...).
  Refs loop(Ref maxTrips, Ref proceed, const Refs& carried, const Body& body);

  // What has no translation. Carry on after either, so that one error can list everything.

  /// Stands for the results of `what`, as in `layer Lambda`. It counts only if an output needs one of them.
  Refs unsupported(const std::string& what, const Refs& inputs = {}, size_t outputCount = 1);
  /// Counts in any case.
  void refuse(const std::string& what);

  /// Gives the model; the builder is then spent.
  Model finish();

  // For changing a model that exists.

  /// Gives the values that replace a node's outputs, or nothing to keep the node.
  using Rewrite = std::function<std::optional<Refs>(ModelBuilder&, const ModelNode&, const Refs& inputs)>;
  /// Offers every node to `rewrite`, those of subgraphs and functions too. Meanwhile `storedValueOf` knows
  /// the initializers and `Constant`s in reach, and a node's `opset` is set.
  static Model rewriteNodes(Model model, const Rewrite& rewrite);

 private:
  struct Entry {
    std::string name;
    ModelTensorPtr tensor;
  };

  Ref newValue();
  const std::string& nameOf(Ref value) const;
  ValueInfo describe(Ref value, Path path = {}, ValueType type = {}) const;
  Ref addTensor(ModelTensorPtr tensor);
  void rewriteGraph(ModelGraph& graph, int64_t opset, NameMap known, const Rewrite& rewrite);

  Model model_;
  /// Where nodes go.
  ModelGraph* graph_ = nullptr;
  /// Where tensors go: the main graph, unless a function is being rewritten.
  ModelGraph* tensorHome_ = nullptr;
  Vector<Entry> values_;
  NameMap keyUses_;
  std::string label_;
};

}  // namespace reflexarc::models
