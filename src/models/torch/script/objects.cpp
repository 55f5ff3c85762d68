#include "models/torch/script/objects.h"

#include "io/json.h"
#include "models/torch/trace/interface.h"

namespace reflexarc::torch {
namespace {

class Loader {
 public:
  Loader(const ScriptFile& file, Tracer& tracer, Interpreter& interpreter)
      : file_(file), tracer_(tracer), interpreter_(interpreter), tensors_(file.tensors.size()) {}

  Value run() {
    const Value module = load(*file_.module, "", TensorRole::Constant);
    for (size_t at = 0; file_.constants != nullptr && at < file_.constants->items.size(); ++at) {
      // Freezing turns a module's weights into constants. In any other they are no part of the state_dict.
      const Pickled& constant = (*file_.constants)[at];
      const bool isWeight = !hasWeights_ && !constant.argument(2).items.empty();
      interpreter_.constants.push_back(load(constant, format("CONSTANTS.{}", at),
                                            isWeight ? TensorRole::Parameter : TensorRole::Constant));
    }
    for (const auto& [object, state] : unfinished_) {
      interpreter_.callFunction(*interpreter_.findMember(object.instance->className, "__setstate__"),
                                {{object, state}, {}});
    }
    return module;
  }

 private:
  Value load(const Pickled& object, const std::string& path, TensorRole role) {
    const Tracer::Descent descent(tracer_);
    tracer_.draft.spend(path.size() / 16);
    switch (object.kind) {
      case Pickled::Kind::None:
        return {};
      case Pickled::Kind::Bool:
        return Value::ofBool(object.number != 0);
      case Pickled::Kind::Integer:
        return Value::ofInteger(Value::ofReal(object.number).integer);
      case Pickled::Kind::Real:
        return Value::ofReal(object.number);
      case Pickled::Kind::Text:
        return tracer_.text(object.text);
      case Pickled::Kind::Sequence:
      case Pickled::Kind::Dict:
        return loadContainer(object, path);
      case Pickled::Kind::Call:
        return loadCall(object, path, role);
      default:
        return tracer_.unknown(format("the attribute \"{}\"", path));
    }
  }

  /// A pickled tuple cannot be told from a list.
  Value loadContainer(const Pickled& container, const std::string& path) {
    Values items;
    for (size_t at = 0; at < container.items.size(); ++at) {
      const bool isNamed = container.hasPairs && at % 2 == 1 && container[at - 1].kind == Pickled::Kind::Text;
      items.push_back(load(container[at], joinPath(path, isNamed ? container[at - 1].text : format("{}", at)),
                           TensorRole::Constant));
    }
    const bool isDict = container.kind == Pickled::Kind::Dict;
    if (isDict && items.size() % 2 != 0) fail(ErrorCode::Format, "a dict has a key without a value");
    const Value value = tracer_.held(isDict ? Kind::Dict : Kind::List, tracer_.tuple(items));
    value.cell->path = path;
    return value;
  }

  Value loadCall(const Pickled& call, const std::string& path, TensorRole role) {
    if (const auto found = file_.tensorNumbers.find(&call); found != file_.tensorNumbers.end()) {
      Value& tensor = tensors_[found->second];
      if (tensor.is(Kind::None)) tensor = storedTensor(tracer_, path, file_.tensors[found->second], role);
      addPath(tensor, path, role);
      return tensor;
    }
    const std::string_view name = call.name();
    if (name == "torch.device") return tracer_.text("cpu");
    if (name.starts_with("torch.jit._pickle.") || name == "torch._utils._rebuild_parameter") {
      return load(call.argument(0), path, role);
    }
    const Statement* type = interpreter_.findDefinition(name);
    if (type == nullptr) return tracer_.unknown(format("values made by {}", name));
    if (type->value.text == "Enum")
      return load(call.arguments == nullptr ? call.state() : *call.arguments, path, role);
    Value& object = instances_[&call];
    if (object.is(Kind::None)) {
      object = Kind::Instance;
      object.instance = &tracer_.newInstance(std::string(name));
      object.instance->path = path;
      fill(object, call.state(), *type);
    }
    return object;
  }

  static bool lists(const Statement* list, const std::string& name) {
    for (size_t at = 0; list != nullptr && at < list->value.parts.size(); ++at) {
      if (list->value.parts[at].text == name) return true;
    }
    return false;
  }

  void fill(const Value& object, const Pickled& state, const Statement& type) {
    Instance& instance = *object.instance;
    if (findStatement(type.body, "__setstate__") != nullptr && type.is(Statement::Form::Class)) {
      unfinished_.emplace_back(object, load(state, instance.path, TensorRole::Constant));
      return;
    }
    const Statement* parameters = findStatement(type.body, "__parameters__");
    const Statement* buffers = findStatement(type.body, "__buffers__");
    // Weights come first, so that one that a list repeats is known by its own name.
    for (const bool takesWeights : {true, false}) {
      for (size_t at = 0; state.hasPairs && at < state.items.size(); at += 2) {
        const std::string& name = state[at].text;
        tracer_.draft.spend(type.body.size() / 16);
        // Old files do not list their buffers.
        const bool isBuffer = lists(buffers, name) || (buffers == nullptr && parameters != nullptr);
        const TensorRole role = lists(parameters, name) ? TensorRole::Parameter
                                : isBuffer              ? TensorRole::Buffer
                                                        : TensorRole::Constant;
        const bool isWeight = role != TensorRole::Constant && file_.tensorNumbers.contains(&state[at + 1]);
        if (isWeight != takesWeights) continue;
        hasWeights_ |= isWeight;
        Cell& cell = tracer_.newCell(0);
        cell.path = joinPath(instance.path, name);
        cell.content = load(state[at + 1], cell.path, role);
        if (cell.content.is(Kind::List)) nameFields(cell.content, findStatement(type.body, name));
        instance.attributes[name] = &cell;
      }
    }
  }

  /// Makes a tuple of an attribute that is declared as one.
  void nameFields(Value& list, const Statement* declaration) {
    if (declaration == nullptr) return;
    const Expression& type = declaration->type;
    const bool isPlain = type.is(Expression::Form::Subscript) && type.parts[0].text == "Tuple";
    if (!isPlain && !type.is(Expression::Form::Attribute)) return;
    list = list.cell->content;
    list.text = tracer_.text(type.dottedName()).text;
  }

  const ScriptFile& file_;
  Tracer& tracer_;
  Interpreter& interpreter_;
  Values tensors_;
  std::map<const Pickled*, Value> instances_;
  /// Objects that rebuild themselves from what was pickled, each with that.
  Vector<std::pair<Value, Value>> unfinished_;
  bool hasWeights_ = false;
};

}  // namespace

Value loadModule(const ScriptFile& file, Tracer& tracer, Interpreter& interpreter) {
  return Loader(file, tracer, interpreter).run();
}

}  // namespace reflexarc::torch
