#pragma once

#include "models/torch/aten/table.h"
#include "models/torch/script/syntax.h"

namespace reflexarc::torch {

/// Follows TorchScript's source through a tracer. It computes no tensor and calls nothing outside the source
/// but the table of operators.
class Interpreter {
 public:
  /// Each source is under the dotted name of its Python module.
  Interpreter(Tracer& tracer, const std::map<std::string, std::string>& sources)
      : tracer_(tracer), sources_(sources) {}

  /// A class or function by its dotted name; null if the file has none.
  const Statement* findDefinition(std::string_view name);
  /// A method, constant or declaration of a class.
  const Statement* findMember(std::string_view className, std::string_view member);

  Value callFunction(const Statement& function, const Arguments& arguments);
  /// Of an expression that reads no variable.
  Value evaluateConstant(const Expression& expression);

  /// What `CONSTANTS.cN` stands for.
  Values constants;

 private:
  struct Frame {
    size_t birth = 0;
    std::map<std::string_view, Cell*> variables;
    /// The bodies that `fork` may name.
    std::map<std::string_view, const Statement*> closures;
  };

  Value runFunctionBody(const Statements& body, Frame& frame);
  void run(std::span<const Statement> statements, Frame& frame);
  void runStatement(const Statement& statement, Frame& frame);
  void runLoop(const Statement& loop, Frame& frame);
  void assign(const Expression& target, const Value& value, Frame& frame);

  Value evaluate(const Expression& expression, Frame& frame);
  Values evaluateAll(std::span<const Expression> expressions, Frame& frame);
  Value lookUp(const std::string& name, Frame& frame);
  Value attributeOf(const Value& owner, std::string_view name);
  Value call(const Expression& expression, Frame& frame);
  /// The calls whose arguments are not all values, such as types.
  std::optional<Value> callSpecial(const Expression& expression, Frame& frame);
  Value annotate(const Expression& type, const Expression& expression, Frame& frame);
  Value callName(std::string_view name, const Arguments& arguments);
  Value callMethod(const Value& owner, std::string_view name, Arguments arguments);

  Tracer& tracer_;
  const std::map<std::string, std::string>& sources_;
  std::map<std::string, Statements, std::less<>> parsed_;
};

}  // namespace reflexarc::torch
