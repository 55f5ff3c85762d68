#pragma once

#include <map>
#include <memory>
#include <string>

#include "checkpoint/object_graph.h"
#include "core/object_class.h"

namespace reflexarc::nn {

class Module;
class Network;
class Optimizer;
using ModulePtr = std::shared_ptr<Module>;

/// A variable or a module under a name, which may hold any characters, dots included.
struct Field {
  std::string name;
  VariablePtr variable{};
  ModulePtr module{};
};

/// Owns variables and other modules by name. Make it with std::make_shared.
class Module : public std::enable_shared_from_this<Module> {
 public:
  REFLEXARC_OBJECT_CLASS(Module);

  explicit Module(Context& context) : context_(context) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module();

  Context& context() const { return context_; }
  /// Null unless this is a network.
  virtual Network* asNetwork() { return nullptr; }
  virtual Optimizer* asOptimizer() { return nullptr; }

  // Each throws `structure` for a name that is taken, and `session` for another context's object.
  VariablePtr addVariable(std::string name, VariablePtr variable);
  void addModule(std::string name, ModulePtr module);

  /// Null if there is none.
  VariablePtr variable(std::string_view name) const;
  /// Puts a variable of the same type in the place of another, as tied weights need. Throws `structure`
  /// unless the module finds its variables by name each time that it is recorded.
  void replaceVariable(std::string_view name, const VariablePtr& replacement);

  virtual Vector<Field> fields() { return fields_; }
  /// A module whose fields count as this one's, so that wrapping changes no path. May be null.
  virtual ModulePtr wrapped() const { return nullptr; }
  virtual Vector<Slot> slots() const { return {}; }
  /// Other dotted paths under which files store the field.
  virtual Vector<std::string> aliasesOf(const std::string& /*name*/) const { return {}; }

 protected:
  virtual bool findsVariablesByName() const { return false; }

 private:
  void add(Field field);

  Context& context_;
  Vector<Field> fields_;
  std::map<std::string, size_t> indexOf_;
};

/// The root for `restore` and `save`.
ObjectGraph objectGraphOf(Module& root);

/// Gives the node of `module`, whose edges are listed, its slots and aliases.
void completeNode(Module& module, ObjectGraph::Node& node);

/// Each variable under `root` once, with its dotted path as its name.
Vector<Field> namedVariables(Module& root);

}  // namespace reflexarc::nn
