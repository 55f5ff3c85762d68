#include "transforms/specialise.h"

#include <algorithm>

#include "graph/control.h"
#include "graph/ops.h"
#include "graph/primitives.h"
#include "graph/stages.h"
#include "graph/walk.h"
#include "transforms/gradients.h"

namespace reflexarc {
namespace {

/// What a variable holds after one write.
struct Version {
  VariablePtr variable;
  Value value;
  uint64_t order;
};

/// By the id of the variable.
using Versions = std::map<uint64_t, Version>;
using SharedVersions = std::shared_ptr<const Versions>;

SharedVersions merged(const SharedVersions& a, const SharedVersions& b) {
  if (!a || !b || a == b) return a ? a : b;
  const auto both = std::make_shared<Versions>(*a);
  for (const auto& [id, version] : *b) {
    Version& kept = both->try_emplace(id, version).first->second;
    if (version.order > kept.order) kept = version;
  }
  return both;
}

/// Adds the variables that the node writes, also inside its branches.
void collectWritten(const Node& node, Versions& written) {
  if (node.is(prim::kWrite)) written[node.attributes.variable->id()].variable = node.attributes.variable;
  for (const Body& body : node.attributes.bodies) {
    const auto isOuter = [&](const Value& value) { return value->region != body.region; };
    for (const Node* inner : sortedNodesUntil(joinValues(body.effects, body.outputs), isOuter)) {
      collectWritten(*inner, written);
    }
  }
}

class Specialiser {
 public:
  Specialiser(Context& context, const Body& body, const Values& parameters) : context_(context) {
    for (const Node* node : sortedNodesDeep(joinValues(body.effects, body.outputs))) {
      if (node->is(prim::kGradient)) watched_.set(subValues(node->inputs, 1), subValues(node->inputs, 1));
    }
    for (size_t i = 0; i < parameters.size(); ++i) define(body.parameters[i], parameters[i]);
  }

  /// Writes go first, in their order of creation, each after what it needs.
  Values lower(const Body& body) {
    const Values roots = joinValues(body.effects, body.outputs);
    const auto isDone = [&](const Value& value) { return lowered_.has(value); };
    std::map<uint64_t, Value> writes;
    Nodes nodes = sortedNodesUntil(roots, isDone);
    for (const Node* node : nodes) {
      Versions written;
      collectWritten(*node, written);
      if (!written.empty()) writes.emplace(node->origin, Value(*node, 0));
    }
    if (!writes.empty()) {
      Values ordered;
      for (const auto& [origin, write] : writes) ordered.push_back(write);
      nodes = sortedNodesUntil(joinValues(ordered, roots), isDone);
    }
    for (const Node* node : nodes) visit(*node);
    return lowered_.apply(body.outputs);
  }

  const Versions& written() const { return current_; }
  /// Empty unless a random key was taken.
  Value counter() const { return keyCount_ > 0 ? leaves_.at(context_.randomCounter()->id()) : Value(); }

 private:
  /// A target of a gradient gets a node of its own, which nothing folds or shares.
  void define(const Value& recorded, const Value& value) {
    const bool needsMark = watched_.has(recorded) && !recorded->is(prim::kVariable);
    lowered_.set(recorded, needsMark ? ops::identity(value) : value);
  }

  void visit(const Node& node) {
    SharedVersions seen;
    for (const Values* list : {&node.inputs, &node.control}) {
      for (const Value& first : *list) {
        if (const auto found = seen_.find(first->id); found != seen_.end())
          seen = merged(seen, found->second);
      }
    }
    const Expansion* expansion = node.attributes.expansion.get();
    const LabelScope label(
        node.label || expansion == nullptr
            ? node.label
            : std::shared_ptr<const std::string>(node.attributes.expansion, &expansion->name));
    Values outputs;
    try {
      outputs = lowerNode(node, lowered_.apply(node.inputs), seen);
    } catch (const Error& error) {
      throw error.within(expansion != nullptr ? expansion->name : "");
    }
    if (outputs.size() != node.types.size()) {
      fail(ErrorCode::Shape, "{} gives {} values, but was built with {}", node.description(), outputs.size(),
           node.types.size());
    }
    for (size_t i = 0; i < outputs.size(); ++i) define({node, i}, outputs[i]);
    if (seen) seen_[node.id] = std::move(seen);
  }

  Values lowerNode(const Node& node, const Values& inputs, SharedVersions& seen) {
    const VariablePtr& variable = node.attributes.variable;
    if (node.is(prim::kExpansion)) return node.attributes.expansion->build(inputs);
    if (node.is(prim::kVariable)) return {leafOf(variable)};
    if (node.is(prim::kRead)) return {seen ? valueIn(*seen, variable) : leafOf(variable)};
    if (node.is(prim::kCond)) return lowerCond(node, inputs[0], seen);
    if (node.is(prim::kRecordedScan) || node.is(prim::kRecordedWhile)) return lowerLoop(node, inputs);
    if (node.is(prim::kGradient))
      return backpropagate({inputs[0]}, {ops::fullLike(inputs[0], 1)}, subValues(inputs, 1), false);
    if (node.is(prim::kSessionKey))
      return {ops::mixKey(leafOf(context_.randomCounter()), static_cast<double>(keyCount_++))};
    if (node.is(prim::kWrite)) {
      const Value value =
          node.attributes.expansion->build(joinValues({valueIn(current_, variable)}, inputs))[0];
      variable->checkAssignable(value.type());
      return {write(variable, value, seen)};
    }
    // Recorded nodes are never reused: they carry control, and regions of their own.
    if (node.is(prim::kConstant)) return node.outputs();
    return applyAll(*node.primitive, inputs, node.attributes);
  }

  /// Each branch also gives the variables that either one writes.
  Values lowerCond(const Node& node, const Value& predicate, SharedVersions& seen) {
    Versions written;
    collectWritten(node, written);
    const Versions before = current_;
    const auto branch = [&](size_t which) {
      Values outputs = lower(node.attributes.bodies[which]);
      for (const auto& [id, version] : written) outputs.push_back(valueIn(current_, version.variable));
      current_ = before;
      return outputs;
    };
    Values results = ops::cond(
        predicate, [&] { return branch(0); }, [&] { return branch(1); });
    size_t next = node.types.size();
    for (const auto& [id, version] : written) write(version.variable, results[next++], seen);
    results.resize(node.types.size());
    return results;
  }

  Values lowerLoop(const Node& node, const Values& inputs) {
    const Body& body = node.attributes.bodies[0];
    const Values own = subValues(inputs, 0, body.parameters.size());
    const Builder step = [&](const Values& arguments) {
      for (size_t i = 0; i < arguments.size(); ++i) define(body.parameters[i], arguments[i]);
      return lower(body);
    };
    if (node.is(prim::kRecordedWhile)) return ops::loop(own[0], own[1], subValues(own, 2), step);
    const size_t carriedCount = node.as<prim::Scanning>().carriedCount;
    return ops::scan(subValues(own, 0, carriedCount), subValues(own, carriedCount), step);
  }

  /// Gradients of later reads go to the variable, and none to what was assigned.
  Value write(const VariablePtr& variable, const Value& value, SharedVersions& seen) {
    const Version version{variable, applyOne(prim::kStraightThrough, {value, leafOf(variable)}),
                          ++writeCount_};
    current_[variable->id()] = version;
    seen = merged(seen, std::make_shared<Versions>(Versions{{variable->id(), version}}));
    return version.value;
  }

  Value valueIn(const Versions& versions, const VariablePtr& variable) {
    const auto found = versions.find(variable->id());
    return found != versions.end() ? found->second.value : leafOf(variable);
  }

  Value leafOf(const VariablePtr& variable) {
    Value& leaf = leaves_[variable->id()];
    if (!leaf) leaf = variable->reference();
    return leaf;
  }

  Context& context_;
  ValueMap watched_;
  ValueMap lowered_;
  std::map<uint64_t, Value> leaves_;
  /// After all writes so far.
  Versions current_;
  /// For each recorded node, the latest writes that it depends on.
  std::map<uint64_t, SharedVersions> seen_;
  uint64_t writeCount_ = 0;
  int64_t keyCount_ = 0;
};

bool reaches(const Values& roots, const Value& leaf) {
  const Nodes nodes = sortedNodes(roots);
  return std::find(nodes.begin(), nodes.end(), &leaf.node()) != nodes.end();
}

}  // namespace

Specialised specialise(Context& context, const Body& body, const Types& types,
                       const Vector<Tensor>& arguments) {
  AnyRows* const anyRows = scope().anyRows;
  const ScopeChange change(Stage::Lowering);
  scope().anyRows = anyRows;
  Lowering lowering;
  scope().lowering = &lowering;
  Specialised result;
  for (size_t i = 0; i < types.size(); ++i) {
    result.parameters.push_back(placeholder(types[i]));
    if (types[i] == arguments[i].type()) lowering.known[result.parameters[i].key()] = arguments[i];
  }
  Specialiser specialiser(context, body, result.parameters);
  result.outputs = specialiser.lower(body);
  result.guards = std::move(lowering.guards);

  Values roots = result.outputs;
  for (const auto& [id, version] : specialiser.written()) {
    result.writes.emplace_back(version.variable, version.value);
    roots.push_back(version.value);
  }
  for (const Guard& guard : result.guards) roots.push_back(guard.value);
  if (const Value counter = specialiser.counter(); counter && reaches(roots, counter)) {
    result.writes.emplace_back(context.randomCounter(), counter + 1.0);
  }
  return result;
}

}  // namespace reflexarc
