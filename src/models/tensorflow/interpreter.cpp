#include "models/tensorflow/interpreter.h"

#include <algorithm>

#include "core/error.h"
#include "io/scanning.h"
#include "models/tensorflow/control.h"

namespace reflexarc::tensorflow {
namespace {

using Kind = Item::Kind;

Items allButFirst(const Items& items) {
  if (items.empty()) fail(ErrorCode::Format, "it has no inputs");
  return {items.begin() + 1, items.end()};
}

/// Adds the values at which the option `inputs` cuts.
std::map<Edge, Item> withCuts(Translation& translation, const Wiring& wiring, std::map<Edge, Item> given) {
  for (const std::string& name : translation.cuts()) {
    const std::optional<Edge> edge = wiring.find(name);
    if (edge && !given.contains(*edge)) given[*edge] = inputAt(translation, wiring, *edge, name);
  }
  return given;
}

std::set<Edge> keysOf(const std::map<Edge, Item>& given) {
  std::set<Edge> edges;
  for (const auto& [edge, item] : given) edges.insert(edge);
  return edges;
}

}  // namespace

Item inputAt(Translation& translation, const Wiring& wiring, Edge edge, const std::string& name) {
  const NodeDef& node = wiring[edge.node];
  int64_t dataType = 0;
  for (const char* attribute : {"T", "Tparams", "Tout", "out_type", "output_type", "DstT", "dtype"}) {
    if (node[attribute].integers.size() == 1) dataType = node.integer(attribute);
  }
  const bool isPlaceholder = node.op.starts_with("Placeholder");
  // These attributes may describe the inputs of an operator, and not its result.
  if (!isPlaceholder && !storedDtype(dataType)) dataType = 0;
  return translation.input(
      name, dataType,
      edge.output == 0 ? node[isPlaceholder ? "shape" : "_output_shapes"].shape : std::nullopt);
}

const Items* Interpreter::Scope::find(size_t node) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    if (const auto found = scope->results.find(node); found != scope->results.end()) return &found->second;
  }
  return nullptr;
}

Interpreter::Interpreter(Translation& translation, Library& library, const Wiring& wiring,
                         const NodeNumbers& roots, std::map<Edge, Item> given)
    : translation_(translation),
      library_(library),
      wiring_(wiring),
      given_(withCuts(translation, wiring, std::move(given))),
      frames_(wiring, roots, keysOf(given_)) {}

Item Interpreter::valueOf(Edge edge) { return evaluate(scope_, edge); }

Items Interpreter::resultsOf(size_t node) {
  if (frames_.isInBranch(node)) return {};
  if (given_.contains({node, 0})) return {given_[{node, 0}]};
  run(scope_, node);
  return *scope_.find(node);
}

Item Interpreter::evaluate(Scope& scope, Edge edge) {
  if (!given_.contains(edge)) run(scope, edge.node);
  return lookUp(scope, edge);
}

void Interpreter::run(Scope& scope, size_t root) {
  struct Visit {
    size_t node;
    Edges needs;
    size_t next = 0;
  };
  if (scope.find(root) != nullptr) return;
  std::set<size_t> entered = {root};
  for (Vector<Visit> path = {{root, needsOf(root)}}; !path.empty();) {
    Visit& visit = path.back();
    if (visit.next < visit.needs.size()) {
      translation_.spend();
      const Edge need = visit.needs[visit.next++];
      if (given_.contains({need.node, std::max<int64_t>(need.output, 0)}) || scope.find(need.node) != nullptr)
        continue;
      if (!entered.insert(need.node).second) {
        fail(ErrorCode::Format, "node \"{}\" is part of a cycle", wiring_[need.node].name);
      }
      path.push_back({need.node, needsOf(need.node)});
      continue;
    }
    Items results = translateNode(scope, visit.node);
    for (int64_t output = 0; output < std::ssize(results); ++output) {
      translation_.offer(wiring_.nameOf({visit.node, output}), results[output]);
    }
    scope.results[visit.node] = std::move(results);
    path.pop_back();
  }
}

Edges Interpreter::needsOf(size_t node) const {
  const std::string& op = wiring_[node].op;
  if (op == "Switch") return {wiring_.inputOf(node, 0)};
  if (op == "Merge") {
    if (frames_.isLoopMerge(node)) return {};
    Edges reads = frames_.readsOf(node);
    if (const auto choice = frames_.choiceOf(node)) reads.push_back(choice->predicate);
    return reads;
  }
  if (op != "Exit") return wiring_.inputsOf(node);
  Edges enters;
  for (const size_t enter : frames_.loopOf(frames_.mergeOf(node)).enters) enters.push_back({enter, 0});
  return enters;
}

Item Interpreter::lookUp(const Scope& scope, Edge edge) {
  if (const auto found = given_.find(edge); found != given_.end()) return found->second;
  const Items* results = scope.find(edge.node);
  if (results == nullptr || edge.output == Edge::kControl) return {};
  if (edge.output < std::ssize(*results)) return (*results)[edge.output];
  if (!results->empty() && results->front().is(Kind::Unsupported)) return results->front();
  return translation_.unsupported(format("output {} of {}", edge.output, wiring_[edge.node].op));
}

Items Interpreter::translateNode(Scope& scope, size_t node) {
  const NodeDef& definition = wiring_[node];
  const std::string& op = definition.op;
  if (op == "Merge")
    return translation_.attempt(op, definition.name, {}, [&] { return translateMerge(scope, node); });
  if (op == "Exit")
    return translation_.attempt("a loop", definition.name, {}, [&] { return translateExit(scope, node); });
  if (op == "Placeholder") return {inputAt(translation_, wiring_, {node, 0}, definition.name)};
  if (indexOfWord(kRoutingOperators, op) >= 0) {
    return Items(op == "Switch" ? 2 : 1, lookUp(scope, wiring_.inputOf(node, 0)));
  }
  Items inputs;
  for (const Edge input : wiring_.inputsOf(node)) {
    if (input.output != Edge::kControl) inputs.push_back(lookUp(scope, input));
  }
  if (indexOfWord(kControlOperators, op) < 0 && !library_.graph.functions.contains(op)) {
    return translation_.apply(definition, inputs);
  }
  return translation_.attempt(op, definition.name, inputs,
                              [&] { return translateControl(definition, inputs); });
}

Items Interpreter::translateMerge(Scope& scope, size_t merge) {
  if (frames_.isLoopMerge(merge)) fail(ErrorCode::Unsupported, "read from outside its loop");
  const std::optional<Frames::Choice> choice = frames_.choiceOf(merge);
  if (!choice) fail(ErrorCode::Unsupported, "that does not end the two sides of a condition");
  const Item predicate = lookUp(scope, choice->predicate);
  const bool isDecided = predicate.value && predicate.value.constant() != nullptr;
  const auto side = [&](Edge result) {
    return translation_.nested([&]() -> Items {
      if (isDecided) return {evaluate(scope, result)};
      // Each Merge of a condition runs the nodes that it needs, so a write might happen twice.
      const Translation::Assignments before = translation_.assignments;
      Scope inner{&scope};
      const Item value = evaluate(inner, result);
      if (translation_.assignments != before)
        translation_.builder().refuse("writing a variable behind a Switch");
      return {value};
    });
  };
  return chooseBranch(
      translation_, predicate, [&] { return side(choice->whenTrue); },
      [&] { return side(choice->whenFalse); });
}

/// The first Exit of a loop runs it, and leaves the last value of each Merge for the others.
Items Interpreter::translateExit(Scope& scope, size_t exit) {
  const size_t ownMerge = frames_.mergeOf(exit);
  if (scope.results.contains(ownMerge)) return scope.results[ownMerge];
  const Frames::Loop& loop = frames_.loopOf(ownMerge);
  Items initial;
  Edges nexts;
  for (const size_t merge : loop.merges) {
    if (!frames_.nextOf(merge))
      fail(ErrorCode::Format, "Merge \"{}\" has no next value", wiring_[merge].name);
    initial.push_back(lookUp(scope, *frames_.enterOf(merge)));
    nexts.push_back(*frames_.nextOf(merge));
  }
  const auto bind = [&](Scope& into, const Items& values) {
    for (size_t at = 0; at < values.size(); ++at) into.results[loop.merges[at]] = {values[at]};
  };
  const auto part = [&](const Edges& results) -> Function {
    return [&, results](const Items& values) {
      return translation_.nested([&] {
        Scope inner{&scope};
        bind(inner, values);
        Items items;
        for (const Edge result : results) items.push_back(evaluate(inner, result));
        return items;
      });
    };
  };
  bind(scope, loopWhile(translation_, initial, part({*loop.condition}), part(nexts)));
  return scope.results[ownMerge];
}

Items Interpreter::translateControl(const NodeDef& node, const Items& inputs) {
  const std::string& op = node.op;
  if (library_.graph.functions.contains(op)) return call(op, inputs);
  if (op == "Const") return {constant(node)};
  if (op == "RestoreV2") return restore(inputs);
  if (op.ends_with("Call")) return call(node.text("f"), inputs);
  if (op.ends_with("Case")) return chooseCase(node, inputs, 0);
  if (op.ends_with("While")) {
    return loopWhile(
        translation_, inputs, [&](const Items& values) { return call(node.text("cond"), values); },
        [&](const Items& values) { return call(node.text("body"), values); });
  }
  const Items arguments = allButFirst(inputs);
  return chooseBranch(
      translation_, inputs[0], [&] { return call(node.text("then_branch"), arguments); },
      [&] { return call(node.text("else_branch"), arguments); });
}

/// An index out of range takes the last branch.
Items Interpreter::chooseCase(const NodeDef& node, const Items& inputs, size_t first) {
  const Names& branches = node["branches"].strings;
  const Items arguments = allButFirst(inputs);
  if (branches.empty() || !inputs[0].value) fail(ErrorCode::Format, "it lacks branches or an index");
  const Branch own = [&] { return call(branches[first], arguments); };
  if (first + 1 == branches.size()) return own();
  return chooseBranch(translation_, equal(inputs[0].value, static_cast<double>(first)), own,
                      [&] { return chooseCase(node, inputs, first + 1); });
}

/// Runs every node, since those that write variables lead to no result.
Items Interpreter::call(std::string_view name, const Items& arguments) {
  const auto found = library_.graph.functions.find(name);
  if (found == library_.graph.functions.end()) fail(ErrorCode::Format, "there is no function \"{}\"", name);
  const FunctionDef& function = found->second;
  if (arguments.size() != function.arguments.size()) {
    fail(ErrorCode::Format, "\"{}\" takes {} arguments, not {}", name, function.arguments.size(),
         arguments.size());
  }
  return translation_.nested([&] {
    const Wiring& wiring = library_.wirings.try_emplace(&function, function).first->second;
    translation_.spend(wiring.size());
    std::map<Edge, Item> given;
    for (size_t at = 0; at < arguments.size(); ++at) given[{function.nodes.size() + at, 0}] = arguments[at];
    const NodeNumbers sinks = wiring.sinks();
    Interpreter inner(translation_, library_, wiring, sinks, std::move(given));
    for (const size_t sink : sinks) inner.resultsOf(sink);
    Items results;
    for (const std::string& result : function.results)
      results.push_back(inner.valueOf(wiring.expect(result)));
    return results;
  });
}

Item Interpreter::constant(const NodeDef& node) {
  if (const auto found = library_.constants.find(&node); found != library_.constants.end())
    return found->second;
  TensorProto proto{node.integer("dtype")};
  if (const auto weight = library_.graph.weights.find(node.name); weight != library_.graph.weights.end()) {
    proto.tensor = weight->second;
  } else if (!node["value"].tensorProto.empty()) {
    proto = parseTensor(node["value"].tensorProto, library_.bytesLeft);
    if (proto.tensor) library_.bytesLeft -= static_cast<int64_t>(proto.tensor.byteCount());
  } else if (proto.dataType != kString) {
    fail(ErrorCode::Format, "the file has no value for it");
  }
  Item item(Kind::Strings, {});
  item.strings = std::move(proto.strings);
  if (proto.tensor) {
    item = translation_.stored(node.name, proto.tensor, library_.checkpoint == nullptr,
                               isComplex(proto.dataType));
  } else if (proto.dataType != kString) {
    fail(ErrorCode::Unsupported, "of {} values", dataTypeName(proto.dataType));
  }
  return library_.constants[&node] = item;
}

/// Its inputs are a file name, the keys, and for each key the part of the tensor to take.
Items Interpreter::restore(const Items& inputs) {
  if (!translation_.isInitialising || library_.checkpoint == nullptr || inputs.size() != 3) {
    fail(ErrorCode::Unsupported, "outside the restore function");
  }
  const Names& keys = inputs[1].strings;
  const Names& parts = inputs[2].strings;
  translation_.spend(keys.size());
  Items values(keys.size());
  for (size_t at = 0; at < keys.size(); ++at) {
    const StoredTensor* stored = library_.checkpoint->find(keys[at]);
    if (stored == nullptr || !stored->tensor || (at < parts.size() && !parts[at].empty())) continue;
    values[at] = translation_.term(translation_.builder().constant(stored->tensor));
    values[at].strings = {stored->path};
  }
  return values;
}

}  // namespace reflexarc::tensorflow
