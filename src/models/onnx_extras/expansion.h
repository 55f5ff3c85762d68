#pragma once

#include <span>

#include "core/error.h"
#include "models/program/layers.h"

namespace reflexarc::onnx_extras {

using models::AttributeList;
using models::ModelBuilder;
using models::Ref;
using models::Refs;

inline constexpr const char* kStandard = "";
inline constexpr const char* kMicrosoft = "com.microsoft";
inline constexpr const char* kMachineLearning = "ai.onnx.ml";

/// What an expansion sees of one node. No dtype or shape is known yet, but for those of stored tensors.
class Node {
 public:
  Node(ModelBuilder& builder, const models::ModelNode& node, const Refs& inputs)
      : b(builder), node_(node), inputs_(inputs) {}

  ModelBuilder& b;

  const std::string& type() const { return node_.type; }
  int64_t opset() const { return node_.opset; }
  const Refs& inputs() const { return inputs_; }
  /// None for an input that is left out.
  Ref operator[](size_t input) const { return input < inputs_.size() ? inputs_[input] : Ref(); }
  /// Throws `format` for one that is left out.
  Ref required(size_t input) const;

  bool has(const char* name) const { return findAttribute(node_.attributes, name) != nullptr; }
  int64_t integer(const char* name, int64_t fallback = 0) const;
  /// Throws `format` unless it is there and above zero.
  int64_t count(const char* name) const;
  bool flag(const char* name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double real(const char* name, double fallback) const;
  std::string text(const char* name, const char* fallback) const;
  // Each is empty if the attribute is missing. A tensor gives its elements.
  Dims integers(const char* name) const;
  Vector<double> reals(const char* name) const;
  models::Names texts(const char* name) const;
  /// The dtype of an attribute that is a tensor; `fallback` for any other.
  Dtype dtypeOf(const char* name, Dtype fallback) const;
  /// Those of the space-separated `names` that it has, to pass on.
  AttributeList attributes(std::string_view names) const;

  /// Throws `unsupported` for this operator `with` a feature.
  [[noreturn]] void refuse(std::string_view with) const;

  // Short forms, in which a number takes the dtype of the value beside it.
  Ref op(const char* type, Ref x) const { return b.op(type, {x}); }
  Ref op(const char* type, Ref x, Ref y) const { return b.op(type, {x, y}); }
  Ref op(const char* type, Ref x, double y) const { return b.op(type, {x, b.scalarLike(y, x)}); }
  Ref op(const char* type, double x, Ref y) const { return b.op(type, {b.scalarLike(x, y), y}); }
  /// `x` itself if `bias` is left out.
  Ref plus(Ref x, Ref bias) const { return bias ? op("Add", x, bias) : x; }
  Ref reduce(const char* type, Ref x, int64_t axis, bool keepsAxis) const;
  /// The sizes of the axes from `begin` up to `end`, as a vector.
  Ref sizes(Ref x, int64_t begin = 0, int64_t end = INT32_MAX) const;
  Ref concat(const Refs& parts, int64_t axis = 0) const { return b.op("Concat", parts, {{"axis", axis}}); }
  /// 0, 1, ..., up to the int64 scalar `count`.
  Ref range(Ref count) const { return b.op("Range", {b.integer(0), count, b.integer(1)}); }
  /// Builds a case for each count from `least` to `most`, of which the lowering takes the one that `count`
  /// gives.
  Ref forCount(Ref count, int64_t least, int64_t most, const std::function<Ref(int64_t)>& build) const;

 private:
  const models::ModelNode& node_;
  const Refs& inputs_;
};

struct Expansion {
  const char* domain;
  const char* type;
  /// Gives the outputs; one that is missing is `unsupported` if anything reads it.
  Refs (*expand)(const Node&);
  /// How many of the first inputs must be there.
  size_t leastInputs = 1;
  /// Every attribute that it honours or that changes nothing, separated by spaces.
  const char* attributes = "";
};

using Expansions = std::span<const Expansion>;

Expansions quantisedOperators();
Expansions fusedOperators();
Expansions samplingOperators();
Expansions elementwiseOperators();
Expansions signalOperators();
Expansions featureOperators();
Expansions estimatorOperators();
Expansions treeOperators();

struct ExpansionFamily {
  const char* name;
  Expansions (*expansions)();
};

std::span<const ExpansionFamily> expansionFamilies();

}  // namespace reflexarc::onnx_extras
