#include "nn/module.h"

namespace reflexarc::nn {

void completeNode(Module& module, ObjectGraph::Node& node) {
  node.slots = module.slots();
  for (ObjectGraph::Edge& edge : node.children) edge.aliases = module.aliasesOf(edge.name);
}

Module::~Module() = default;

VariablePtr Module::addVariable(std::string name, VariablePtr variable) {
  add({std::move(name), variable});
  return variable;
}

void Module::addModule(std::string name, ModulePtr module) {
  add({std::move(name), nullptr, std::move(module)});
}

void Module::add(Field field) {
  if (&(field.variable ? field.variable->context() : field.module->context()) != &context_) {
    fail(ErrorCode::Session, "\"{}\" belongs to another session", field.name);
  }
  if (!indexOf_.emplace(field.name, fields_.size()).second) {
    fail(ErrorCode::Structure, "the name \"{}\" is taken", field.name);
  }
  fields_.push_back(std::move(field));
}

VariablePtr Module::variable(std::string_view name) const {
  const auto found = indexOf_.find(std::string(name));
  return found == indexOf_.end() ? nullptr : fields_[found->second].variable;
}

void Module::replaceVariable(std::string_view name, const VariablePtr& replacement) {
  const VariablePtr present = variable(name);
  if (!present || !findsVariablesByName() || !replacement) {
    fail(ErrorCode::Structure, "\"{}\" is built in: only a layer's variable can be replaced, by a variable",
         name);
  }
  present->checkAssignable(replacement->type());
  fields_[indexOf_[std::string(name)]].variable = replacement;
}

ObjectGraph objectGraphOf(Module& root) {
  Vector<Field> objects{{"", nullptr, root.shared_from_this()}};
  std::map<uint64_t, size_t> indexOf{{reinterpret_cast<uintptr_t>(&root), 0}};
  const auto visit = [&](const Field& field) {
    const void* address = field.variable ? static_cast<void*>(field.variable.get()) : field.module.get();
    const auto [entry, isNew] = indexOf.emplace(reinterpret_cast<uintptr_t>(address), objects.size());
    if (isNew) objects.push_back(field);
    return entry->second;
  };
  Vector<ObjectGraph::Node> nodes;
  while (nodes.size() < objects.size()) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `visit` grows the list.
    const Field object = objects[nodes.size()];
    ObjectGraph::Node& node = nodes.emplace_back();
    node.variable = object.variable;
    if (!object.module) continue;
    for (const Field& field : object.module->fields()) node.children.push_back({field.name, visit(field)});
    if (const ModulePtr inner = object.module->wrapped()) node.wrapped = visit({"", nullptr, inner});
    completeNode(*object.module, node);
  }
  return ObjectGraph(std::move(nodes));
}

Vector<Field> namedVariables(Module& root) {
  const ObjectGraph graph = objectGraphOf(root);
  Vector<Field> named;
  for (const size_t node : graph.variables()) named.push_back({graph[node].path, graph[node].variable});
  return named;
}

}  // namespace reflexarc::nn
