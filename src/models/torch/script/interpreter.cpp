#include "models/torch/script/interpreter.h"

#include <cmath>
#include <utility>

#include "io/json.h"

namespace reflexarc::torch {
namespace {

using Form = Expression::Form;

/// `List` for `List[int]`.
std::string nameOfType(const Expression& type) {
  return (type.is(Form::Subscript) ? type.parts[0] : type).dottedName();
}

bool isOfType(const Value& value, const Expression& type) {
  constexpr Kind kKinds[] = {Kind::None,  Kind::Bool,   Kind::Integer, Kind::Real, Kind::Text,
                             Kind::Tuple, Kind::Tensor, Kind::List,    Kind::Dict};
  if (type.is(Form::Tuple)) {
    for (const Expression& each : type.parts) {
      if (isOfType(value, each)) return true;
    }
  }
  const std::string name = nameOfType(type);
  const int plain = indexOfWord("NoneType bool int float str Tuple Tensor List Dict", name);
  return plain >= 0 ? value.is(kKinds[plain])
                    : value.instance != nullptr && value.instance->className == name;
}

}  // namespace

const Statement* Interpreter::findDefinition(std::string_view name) {
  const std::string_view module = name.substr(0, name.rfind('.'));
  auto found = parsed_.find(module);
  if (found == parsed_.end()) {
    const auto source = sources_.find(std::string(module));
    if (source == sources_.end()) return nullptr;
    tracer_.draft.spend(source->second.size() / 4);
    found = parsed_.emplace(module, parseScript(source->second)).first;
  }
  tracer_.draft.spend(found->second.size() / 64);
  return findStatement(found->second, lastPart(name, '.'));
}

const Statement* Interpreter::findMember(std::string_view className, std::string_view member) {
  const Statement* owner = findDefinition(className);
  if (owner == nullptr || !owner->is(Statement::Form::Class)) return nullptr;
  tracer_.draft.spend(owner->body.size() / 64);
  return findStatement(owner->body, member);
}

Value Interpreter::callFunction(const Statement& function, const Arguments& arguments) {
  Frame frame{tracer_.now(), {}, {}};
  for (size_t at = 0; at < function.parameters.size(); ++at) {
    const Parameter& parameter = function.parameters[at];
    Value value = at < arguments.positional.size() ? arguments.positional[at] : Kind::Unset;
    for (const auto& [keyword, given] : arguments.keywords) value = keyword == parameter.name ? given : value;
    Cell& cell = tracer_.newCell(frame.birth);
    cell.content = value.is(Kind::Unset) ? evaluateConstant(parameter.fallback) : value;
    frame.variables[parameter.name] = &cell;
  }
  return runFunctionBody(function.body, frame);
}

Value Interpreter::evaluateConstant(const Expression& expression) {
  Frame frame;
  return evaluate(expression, frame);
}

Value Interpreter::runFunctionBody(const Statements& body, Frame& frame) {
  const bool returns = !body.empty() && body.back().is(Statement::Form::Return);
  run({body.data(), body.size() - (returns ? 1 : 0)}, frame);
  return returns ? evaluate(body.back().value, frame) : Value();
}

void Interpreter::run(std::span<const Statement> statements, Frame& frame) {
  const Tracer::Descent descent(tracer_);
  for (const Statement& statement : statements) runStatement(statement, frame);
}

void Interpreter::runStatement(const Statement& statement, Frame& frame) {
  using Kind = Statement::Form;
  tracer_.draft.spend(1);
  const auto runBlock = [&](const Statements& block) {
    run(block, frame);
    return Value();
  };
  switch (statement.form) {
    case Kind::Pass:
      break;
    case Kind::Evaluate:
      evaluate(statement.value, frame);
      break;
    case Kind::Assign:
      assign(statement.target, evaluate(statement.value, frame), frame);
      break;
    case Kind::Delete:
      if (statement.value.is(Form::Subscript))
        callOperator(tracer_, "Delete", evaluateAll(statement.value.parts, frame));
      break;
    case Kind::If:
      tracer_.branch(
          evaluate(statement.value, frame), [&] { return runBlock(statement.body); },
          [&] { return runBlock(statement.otherwise); });
      break;
    case Kind::For:
    case Kind::While:
      runLoop(statement, frame);
      break;
    case Kind::With: {
      const Value manager = evaluate(statement.value, frame);
      const Value entered = callMethod(manager, "__enter__", {});
      if (!statement.target.is(Form::Absent)) assign(statement.target, entered, frame);
      run(statement.body, frame);
      callMethod(manager, "__exit__", {Values(3), {}});
      break;
    }
    case Kind::Function:
      frame.closures[statement.name] = &statement;
      break;
    case Kind::Unreadable:
      refuse("{}", statement.name);
    default:
      refuse("a class or a return inside a block");
  }
}

void Interpreter::runLoop(const Statement& loop, Frame& frame) {
  const bool isCounted = loop.is(Statement::Form::For);
  const Value first = evaluate(loop.value, frame);
  if (isCounted && !first.is(Kind::Integer) && !first.is(Kind::Unknown))
    refuse("a range of {}", first.describe());
  tracer_.loop(isCounted ? first : Value(), isCounted ? Value::ofBool(true) : first, [&](const Value& trip) {
    tracer_.draft.spend(frame.variables.size() / 4);
    std::map<std::string_view, Cell*> outer = frame.variables;
    std::erase_if(outer, [](const auto& variable) { return variable.second->content.is(Kind::Unset); });
    if (isCounted) assign(loop.target, trip, frame);
    run(loop.body, frame);
    const Value proceed = isCounted ? Value::ofBool(true) : evaluate(loop.value, frame);
    // What a trip brought in ends with it, so that the next need not carry it.
    frame.variables = std::move(outer);
    return proceed;
  });
}

void Interpreter::assign(const Expression& target, const Value& value, Frame& frame) {
  if (target.is(Form::Tuple)) {
    const Values items = unpack(tracer_, value, target.parts.size());
    for (size_t at = 0; at < items.size(); ++at) assign(target.parts[at], items[at], frame);
  } else if (target.is(Form::Name)) {
    Cell*& cell = frame.variables[target.text];
    if (cell == nullptr) cell = &tracer_.newCell(frame.birth);
    tracer_.set(*cell, value);
  } else if (target.is(Form::Attribute)) {
    Instance* owner = evaluate(target.parts[0], frame).instance;
    if (owner == nullptr) refuse("an assignment to the attribute {}", target.text);
    Cell*& cell = owner->attributes[target.text];
    if (cell == nullptr) cell = &tracer_.newCell(owner->birth);
    tracer_.set(*cell, value);
  } else if (target.is(Form::Subscript)) {
    Values arguments = evaluateAll(target.parts, frame);
    arguments.push_back(value);
    callOperator(tracer_, "_set_item", std::move(arguments));
  } else {
    fail(ErrorCode::Format, "the code assigns to a value");
  }
}

Values Interpreter::evaluateAll(std::span<const Expression> expressions, Frame& frame) {
  Values values;
  for (const Expression& expression : expressions) values.push_back(evaluate(expression, frame));
  return values;
}

Value Interpreter::evaluate(const Expression& expression, Frame& frame) {
  const Tracer::Descent descent(tracer_);
  switch (expression.form) {
    case Form::Name:
      return lookUp(expression.text, frame);
    case Form::Integer:
      return Value::ofInteger(expression.integer);
    case Form::Real:
      return Value::ofReal(expression.real);
    case Form::Text:
      return tracer_.text(expression.text);
    case Form::Attribute:
      return attributeOf(evaluate(expression.parts[0], frame), expression.text);
    case Form::Call:
      return call(expression, frame);
    case Form::Subscript:
      return callOperator(tracer_, "__getitem__", evaluateAll(expression.parts, frame));
    case Form::Negation:
      return callOperator(tracer_, "neg", evaluateAll(expression.parts, frame));
    case Form::Tuple:
      return tracer_.tuple(evaluateAll(expression.parts, frame));
    case Form::List:
      return tracer_.list(evaluateAll(expression.parts, frame));
    case Form::Dict:
      return tracer_.held(Kind::Dict, tracer_.tuple(evaluateAll(expression.parts, frame)));
    default:
      fail(ErrorCode::Format, "the code leaves out a value");
  }
}

Value Interpreter::lookUp(const std::string& name, Frame& frame) {
  const auto variable = frame.variables.find(name);
  if (variable != frame.variables.end() && !variable->second->content.is(Kind::Unset))
    return variable->second->content;
  if (name == "None") return {};
  if (name == "True" || name == "False") return Value::ofBool(name == "True");
  if (name == "inf" || name == "nan") return Value::ofReal(name == "inf" ? INFINITY : NAN);
  return tracer_.text(name, Kind::Name);
}

Value Interpreter::attributeOf(const Value& owner, std::string_view name) {
  if (owner.is(Kind::Unknown)) return owner;
  if (owner.is(Kind::Name) && owner.text == "CONSTANTS") {
    const int64_t index = takePrefix(name, "c") ? takeDigits(name) : std::ssize(constants);
    if (index >= std::ssize(constants))
      fail(ErrorCode::Format, "the code reads a constant that the file lacks");
    return constants[index];
  }
  if (owner.is(Kind::Instance)) {
    const auto found = owner.instance->attributes.find(name);
    if (found != owner.instance->attributes.end()) return tracer_.get(*found->second);
  }
  const std::string_view className = owner.is(Kind::Instance) ? owner.instance->className : owner.text;
  const Statement* member = findMember(className, name);
  if (member != nullptr && owner.is(Kind::Tuple)) {
    const auto field = static_cast<size_t>(member - findDefinition(className)->body.data());
    if (field < owner.items.size()) return owner.items[field];
  }
  // A constant of the class, or a member of an enum, which its value stands for.
  if (member != nullptr && member->is(Statement::Form::Assign)) return evaluateConstant(member->value);
  if (owner.is(Kind::Name)) return tracer_.text(joinPath(owner.text, name), Kind::Name);
  if (name == "value" && !owner.is(Kind::Instance)) return owner;
  return tracer_.noteUnsupported(format("the attribute {} of {}", name, owner.describe()));
}

Value Interpreter::annotate(const Expression& type, const Expression& expression, Frame& frame) {
  const bool isToList =
      expression.is(Form::Call) && expression.parts[0].text == "tolist" && type.parts.size() == 2;
  if (isToList && expression.parts[0].is(Form::Attribute)) {
    const Value tensor =
        evaluate(expression.parts.size() > 1 ? expression.parts[1] : expression.parts[0].parts[0], frame);
    const int element = indexOfWord("int float bool", type.parts[1].dottedName());
    return callOperator(tracer_, "tolist", Values{tensor, Value::ofInteger(1), Value::ofInteger(element)});
  }
  const Value value = evaluate(expression, frame);
  if (!value.is(Kind::Tensor) || indexOfWord("int float bool number", type.text) < 0) return value;
  return callOperator(tracer_, type.text == "number" ? "item" : std::string_view(type.text), value);
}

std::optional<Value> Interpreter::callSpecial(const Expression& expression, Frame& frame) {
  const Vector<Expression>& parts = expression.parts;
  const std::string& name = parts[0].text;
  if (!parts[0].is(Form::Name) || parts.size() < 2) return std::nullopt;
  if (name == "uninitialized") return Kind::Uninitialized;
  if (name == "fork") {
    const auto closure = frame.closures.find(parts[1].text);
    if (closure != frame.closures.end()) return runFunctionBody(closure->second->body, frame);
  }
  if (parts.size() != 3) return std::nullopt;
  if (name == "annotate") return annotate(parts[1], parts[2], frame);
  if (name == "getattr") return attributeOf(evaluate(parts[1], frame), parts[2].text);
  if (name == "isinstance") {
    const Value value = evaluate(parts[1], frame);
    return tracer_.deciding([&] { return Value::ofBool(isOfType(tracer_.resolved(value), parts[2])); });
  }
  if (name != "unchecked_cast") return std::nullopt;
  const Value value = evaluate(parts[2], frame);
  return nameOfType(parts[1]) == "Optional" ? value
                                            : callOperator(tracer_, "unchecked_unwrap_optional", value);
}

Value Interpreter::call(const Expression& expression, Frame& frame) {
  if (const std::optional<Value> special = callSpecial(expression, frame)) return *special;
  const Expression& callee = expression.parts[0];
  const bool isMember = callee.is(Form::Attribute);
  const Value owner = evaluate(isMember ? callee.parts[0] : callee, frame);
  Arguments arguments;
  for (const Expression& part : std::span(expression.parts).subspan(1)) {
    if (part.is(Form::Keyword)) {
      arguments.keywords.emplace_back(part.text, evaluate(part.parts[0], frame));
    } else {
      arguments.positional.push_back(evaluate(part, frame));
    }
  }
  if (owner.is(Kind::Name))
    return callName(isMember ? joinPath(owner.text, callee.text) : owner.text, arguments);
  return callMethod(owner, isMember ? std::string_view(callee.text) : "forward", std::move(arguments));
}

Value Interpreter::callName(std::string_view name, const Arguments& arguments) {
  if (!name.starts_with("__torch__.")) {
    if (!takePrefix(name, "torch.") && takePrefix(name, "ops.") && !takePrefix(name, "prim."))
      takePrefix(name, "aten.");
    return callOperator(tracer_, name, arguments);
  }
  if (name.ends_with(".__new__")) {
    Value object(Kind::Instance);
    object.instance = &tracer_.newInstance(std::string(name.substr(0, name.rfind('.'))));
    return object;
  }
  const Statement* definition = findDefinition(name);
  if (definition == nullptr)
    return tracer_.noteUnsupported(format("{}, whose code is not in the file", name));
  if (definition->is(Statement::Form::Function)) return callFunction(*definition, arguments);
  // The only class that is called is a named tuple.
  Value tuple = tracer_.tuple(arguments.positional);
  tuple.text = tracer_.text(std::string(name)).text;
  return tuple;
}

Value Interpreter::callMethod(const Value& owner, std::string_view name, Arguments arguments) {
  if (owner.is(Kind::Unknown)) return tracer_.noteUnsupported(owner.text);
  arguments.positional.insert(arguments.positional.begin(), owner);
  if (!owner.is(Kind::Instance)) return callOperator(tracer_, name, arguments);
  const Statement* method = findMember(owner.instance->className, name);
  if (method == nullptr || !method->is(Statement::Form::Function)) {
    return tracer_.noteUnsupported(
        format("{}.{}, whose code is not in the file", owner.instance->className, name));
  }
  const std::string* outer = std::exchange(tracer_.draft.label, &owner.instance->path);
  const Value result = callFunction(*method, arguments);
  tracer_.draft.label = outer;
  if (name.starts_with("forward")) tracer_.nameResult(owner.instance->path, result);
  return result;
}

}  // namespace reflexarc::torch
