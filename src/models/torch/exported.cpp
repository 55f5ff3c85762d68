// The graph of `torch.export`: a list of calls of the operators that TorchScript has too.
#include "models/torch/exported.h"

#include <utility>

#include "io/json.h"
#include "models/torch/aten/table.h"
#include "models/torch/trace/interface.h"

namespace reflexarc::torch {
namespace {

using models::Path;
using Scope = std::map<std::string, Value>;

/// The schema numbers dtypes from 1, and leaves out the quantised ones.
int64_t scalarTypeOfExported(int64_t number) {
  constexpr int64_t kBfloat16 = 13;
  constexpr int64_t kUint16 = 28;
  return number == kBfloat16 ? 15 : number < 1 || number > kUint16 ? -1 : number - 1;
}

/// The one entry of a union: which case it is, and its content.
const Json::Entry& caseOf(const Json& tagged) {
  if (tagged.asMap().size() != 1)
    fail(ErrorCode::Format, "the program has a union of {} cases", tagged.asMap().size());
  return tagged.asMap()[0];
}

/// The name of the value that an argument refers to; null for a constant.
const Json* nameOf(const Json& content) {
  const Json* name = content.find("name");
  return name != nullptr ? name : content.find("as_name");
}

/// The keys of a pytree's children, if it is a dict or a class with fields.
Json keysOf(const Json& tree) {
  const std::string type = tree["type"].asString();
  if (indexOfWord("builtins.tuple builtins.list collections.namedtuple collections.deque", type) >= 0)
    return {};
  if (type.starts_with("torch.return_types.")) return {};
  Json keys = tree["context"];
  if (keys.is(Json::Kind::String)) keys = parseJson(keys.asString());
  if (keys.is(Json::Kind::Map)) keys = keys["dict_context"];
  // A dataclass lists its fields, and then those that are None.
  return keys.at(0).is(Json::Kind::List) ? keys.at(0) : keys;
}

std::string keyText(const Json& key) {
  return key.is(Json::Kind::String) ? key.asString() : format("{}", key.asNumber());
}

/// Calls `visit` for each leaf of a pytree, with its place under `path`.
void visitLeaves(const Json& tree, Path path, const std::function<void(const Path&)>& visit) {
  if (tree["type"].isNull()) return visit(path);
  const Json keys = keysOf(tree);
  const Json children = tree["children_spec"];
  path.emplace_back();
  for (size_t at = 0; at < children.asList().size(); ++at) {
    path.back() = keys.isNull() ? models::PathKey(at) : keyText(keys.at(at));
    visitLeaves(children.at(at), path, visit);
  }
}

class Translator {
 public:
  explicit Translator(const ExportedFile& file)
      : file_(file),
        module_(file.program["graph_module"]),
        calling_(module_["module_call_graph"].at(0)["signature"]) {}

  models::Model run() {
    const Values inputs = makeInputs();
    return translateMethod(tracer_, [&] { return finishCall(runGraph(module_["graph"], inputs)); });
  }

 private:
  Json treeOf(const char* key) const { return parseJson(calling_[key].asString()).at(1); }

  /// For each leaf of (args, kwargs), its place under the name of its argument.
  Vector<Path> inputPaths() const {
    const Json names = calling_["forward_arg_names"];
    Vector<Path> paths;
    visitLeaves(treeOf("in_spec"), {}, [&](const Path& path) {
      if (path.size() < 2) fail(ErrorCode::Format, "the program's arguments are not (args, kwargs)");
      paths.emplace_back(path.begin() + 1, path.end());
      if (!path[1].isIndex()) return;
      const Json name = names.at(static_cast<size_t>(path[1].index));
      paths.back()[0] = name.isNull() ? format("arg{}", path[1].index) : name.asString();
    });
    return paths;
  }

  models::ValueType typeOf(const std::string& name) const {
    const Json descriptions = module_["graph"]["tensor_values"];
    const Json description = descriptions[name.c_str()];
    models::ValueType type(models::computedDtype(exportedDtype(description)), {});
    const Json sizes = description["sizes"];
    for (const Json& size : sizes.asList()) {
      type.shape.push_back(size["as_int"].integerOr(kUnknown));
      type.axisNames.push_back(size["as_expr"]["expr_str"].stringOr(""));
      if (type.shape.back() < kUnknown) fail(ErrorCode::Format, "input \"{}\" has a negative size", name);
    }
    return type;
  }

  Value stored(const std::string& name, TensorRole role) {
    const auto found = file_.tensors.find(name);
    if (found == file_.tensors.end()) fail(ErrorCode::Format, "the archive lacks the tensor \"{}\"", name);
    // Tied weights are one variable, under the first of their names.
    const Tensor& tensor = found->second;
    for (const auto& [other, value] : stored_) {
      const Tensor& known = file_.tensors.at(other);
      tracer_.draft.spend(1);
      if (known.data() != tensor.data() || known.type() != tensor.type()) continue;
      addPath(value, name, role);
      return stored_[name] = value;
    }
    return stored_[name] = storedTensor(tracer_, name, tensor, role);
  }

  Values makeInputs() {
    const Vector<Path> paths = inputPaths();
    size_t next = 0;
    Values inputs;
    const Json specs = module_["signature"]["input_specs"];
    for (const Json& spec : specs.asList()) {
      const auto& [role, content] = caseOf(spec);
      if (role == "parameter") {
        inputs.push_back(stored(content["parameter_name"].asString(), TensorRole::Parameter));
      } else if (role == "buffer") {
        const bool isSaved = content["persistent"].boolOr(true);
        inputs.push_back(
            stored(content["buffer_name"].asString(), isSaved ? TensorRole::Buffer : TensorRole::Constant));
      } else if (role == "tensor_constant") {
        inputs.push_back(stored(content["tensor_constant_name"].asString(), TensorRole::Constant));
      } else if (role != "user_input" && role != "constant_input") {
        inputs.push_back(tracer_.unknown(format("an input of the kind {}", role)));
      } else if (next == paths.size()) {
        fail(ErrorCode::Format, "the program has more inputs than its signature");
      } else {
        inputs.push_back(role == "user_input" ? userInput(content["arg"], paths[next]) : Value());
        ++next;
      }
    }
    return inputs;
  }

  Value userInput(const Json& argument, const Path& path) {
    const auto& [type, content] = caseOf(argument);
    if (nameOf(content) == nullptr) return {};
    if (type == "as_tensor") return inputOf(tracer_, Kind::Tensor, path, typeOf(nameOf(content)->asString()));
    return inputOf(tracer_,
                   type == "as_sym_int"    ? Kind::Integer
                   : type == "as_sym_bool" ? Kind::Bool
                                           : Kind::Real,
                   path, {});
  }

  /// Writes the buffers that the graph gives new values for, and nests its other results.
  Value finishCall(const Value& results) {
    const Json specs = module_["signature"]["output_specs"];
    Values outputs;
    size_t at = 0;
    for (const Value& result : unpack(tracer_, results, specs.asList().size())) {
      const auto& [role, content] = caseOf(specs.asList()[at++]);
      if (role == "user_output") outputs.push_back(result);
      if (role != "buffer_mutation" && role != "parameter_mutation") continue;
      const auto target =
          stored_.find(content[role == "buffer_mutation" ? "buffer_name" : "parameter_name"].asString());
      if (target == stored_.end())
        fail(ErrorCode::Format, "the program writes a buffer that it does not have");
      callOperator(tracer_, "copy_", target->second, result);
    }
    Items rest = outputs;
    return nest(treeOf("out_spec"), rest);
  }

  Value nest(const Json& tree, Items& leaves) {
    if (tree["type"].isNull()) {
      if (leaves.empty()) fail(ErrorCode::Format, "the program has fewer outputs than its signature");
      return std::exchange(leaves, leaves.subspan(1))[0];
    }
    const Json keys = keysOf(tree);
    const Json children = tree["children_spec"];
    Values items;
    for (size_t at = 0; at < children.asList().size(); ++at) {
      if (!keys.isNull()) items.push_back(tracer_.text(keyText(keys.at(at))));
      items.push_back(nest(children.at(at), leaves));
    }
    return tracer_.held(keys.isNull() ? Kind::List : Kind::Dict, tracer_.tuple(items));
  }

  Value valueOf(const Json& argument, const Scope& scope) {
    const auto& [type, content] = caseOf(argument);
    return valueOf(type, content, scope);
  }

  Value valueOf(std::string_view type, const Json& content, const Scope& scope) {
    tracer_.draft.spend(1);
    if (type == "as_none") return {};
    if (type == "as_device") return tracer_.text("cpu");
    if (type == "as_scalar_type") return Value::ofInteger(scalarTypeOfExported(content.asInteger()));
    if (type == "as_graph" || type == "as_complex" || type == "as_custom_obj" ||
        type == "as_string_to_argument") {
      return tracer_.unknown(format("an argument of the kind {}", type));
    }
    if (const Json* name = nameOf(content)) {
      const auto found = scope.find(name->asString());
      if (found == scope.end())
        fail(ErrorCode::Format, "value \"{}\" is read, but nothing defines it", name->asString());
      return found->second;
    }
    const bool isReal = type.find("float") != std::string_view::npos;
    switch (content.kind()) {
      case Json::Kind::Bool:
        return Value::ofBool(content.asBool());
      case Json::Kind::Number:
        return isReal ? Value::ofReal(content.asNumber()) : Value::ofInteger(content.asInteger());
      case Json::Kind::String:
        // Newer versions write what JSON has no number for as text.
        return isReal ? Value::ofReal(parseJson(content.asString()).asNumber())
                      : tracer_.text(content.asString());
      case Json::Kind::List: {
        Values items;
        for (const Json& item : content.asList()) items.push_back(valueOf(type, item, scope));
        return tracer_.list(items);
      }
      default:
        return valueOf(content, scope);
    }
  }

  void define(const Json& argument, const Value& value, Scope& scope) {
    const Json& content = nameOf(argument) != nullptr ? argument : caseOf(argument).second;
    if (const Json* name = nameOf(content)) {
      // The graph knows whether `item` gives an int or a float.
      const bool isInt = argument.find("as_sym_int") != nullptr && value.is(Kind::Real);
      const bool isBool = argument.find("as_sym_bool") != nullptr && value.is(Kind::Real);
      scope[name->asString()] =
          isInt || isBool ? callOperator(tracer_, isInt ? "int" : "bool", value) : value;
    } else if (content.is(Json::Kind::List)) {
      defineAll(content.asList(), value, scope);
    }
  }

  void defineAll(const Json::List& arguments, const Value& values, Scope& scope) {
    size_t at = 0;
    for (const Value& value : unpack(tracer_, values, arguments.size())) {
      const Json& argument = arguments[at++];
      if (argument.is(Json::Kind::Map)) define(argument, value, scope);
    }
  }

  /// Gives a tuple of its outputs.
  Value runGraph(const Json& graph, const Values& inputs) {
    const Tracer::Descent descent(tracer_);
    Scope scope;
    defineAll(graph["inputs"].asList(), tracer_.tuple(inputs), scope);
    const Json nodes = graph["nodes"];
    for (size_t at = 0; at < nodes.asList().size(); ++at)
      nameModules(nodes.at(at), nodes.at(at + 1), runNode(nodes.at(at), scope));
    return valueOf("", graph["outputs"], scope);
  }

  /// A node lists the calls of modules around it, each as `key,path,class`. It ends those that the next
  /// lacks.
  void nameModules(const Json& node, const Json& next, const Value& result) {
    const auto callsOf = [](const Json& of) { return of["metadata"]["nn_module_stack"].stringOr(""); };
    const std::string calls = callsOf(node);
    const std::string later = callsOf(next);
    for (std::string_view rest = calls; !rest.empty(); rest = textAfter(rest, ";")) {
      const std::string_view call = textBefore(rest, ";");
      const size_t start = calls.size() - rest.size();
      if (start > later.size() || later.compare(start, call.size(), call) != 0)
        tracer_.nameResult(textBefore(textAfter(call, ","), ","), result);
    }
  }

  Value runNode(const Json& node, Scope& scope) {
    const Json target = node["target"];
    const Json inputs = node["inputs"];
    const Json outputs = node["outputs"];
    const Json* name = outputs.asList().empty() ? nullptr : nameOf(caseOf(outputs.asList()[0]).second);
    tracer_.draft.label = name != nullptr ? &name->asString() : &target.asString();

    constexpr int64_t kKeyword = 2;
    Arguments arguments;
    Vector<Json> graphs;
    for (const Json& input : inputs.asList()) {
      const Json graph = input["arg"]["as_graph"]["graph"];
      if (!graph.isNull()) {
        // What comes before a graph is of no concern to it, but for the condition of `cond`.
        if (!target.asString().ends_with(".cond")) arguments = {};
        graphs.push_back(graph);
      } else if (input["kind"].integerOr(0) == kKeyword) {
        arguments.keywords.emplace_back(input["name"].asString(), valueOf(input["arg"], scope));
      } else {
        arguments.positional.push_back(valueOf(input["arg"], scope));
      }
    }
    std::string_view op = target.asString();
    if (takePrefix(op, "torch.ops.higher_order.")) {
      defineAll(outputs.asList(), runHigherOrder(op, graphs, arguments.positional), scope);
      return {};
    }
    if (takePrefix(op, "torch.ops.aten.") || takePrefix(op, "torch.ops.prims.")) {
      op = textBefore(op, ".");
    } else if (!takePrefix(op, "torch.ops.")) {
      // Python's operators on sizes, as in `_operator.and_`.
      op = lastPart(op, '.');
      if (op.ends_with('_')) op.remove_suffix(1);
    }
    const Value result = callOperator(tracer_, op, arguments);
    if (outputs.asList().size() == 1) define(outputs.at(0), result, scope);
    if (outputs.asList().size() > 1) defineAll(outputs.asList(), result, scope);
    return result;
  }

  Value runHigherOrder(std::string_view op, const Vector<Json>& graphs, const Values& arguments) {
    const auto itemsAt = [&](size_t at) {
      const Items items = tracer_.itemsOf(arguments[at]);
      return Values(items.begin(), items.end());
    };
    if (op.starts_with("wrap_with_") && graphs.size() == 1) return runGraph(graphs[0], arguments);
    if (graphs.size() != 2 || arguments.size() != 2 || (op != "cond" && op != "while_loop")) {
      return tracer_.noteUnsupported(format("operator {}", op));
    }
    if (op == "cond") {
      return tracer_.branch(
          arguments[0], [&] { return runGraph(graphs[0], itemsAt(1)); },
          [&] { return runGraph(graphs[1], itemsAt(1)); });
    }
    Cell& carried = tracer_.newCell(tracer_.now());
    carried.content = tracer_.tuple(itemsAt(0));
    const auto runWithCarried = [&](const Json& graph) {
      const Items items = tracer_.itemsOf(carried.content);
      Values inputs = itemsAt(1);
      inputs.insert(inputs.begin(), items.begin(), items.end());
      return runGraph(graph, inputs);
    };
    const auto proceeds = [&] { return unpack(tracer_, runWithCarried(graphs[0]), 1)[0]; };
    tracer_.loop({}, proceeds(), [&](const Value&) {
      tracer_.set(carried, tracer_.contentOf(runWithCarried(graphs[1])));
      return proceeds();
    });
    return carried.content;
  }

  const ExportedFile& file_;
  Json module_;
  /// How the module's arguments and results are nested.
  Json calling_;
  Tracer tracer_;
  Scope stored_;
};

}  // namespace

Dtype exportedDtype(const Json& description) {
  const int64_t number = description["dtype"].asInteger();
  const std::optional<Dtype> dtype = dtypeOfScalarType(scalarTypeOfExported(number));
  if (!dtype) refuse("not supported: complex or 8-bit float tensors");
  return *dtype;
}

models::Model translateExported(const ExportedFile& file) { return Translator(file).run(); }

}  // namespace reflexarc::torch
