#include "models/torch/script/script.h"

#include <algorithm>

#include "io/json.h"
#include "models/torch/script/objects.h"
#include "models/torch/trace/interface.h"

namespace reflexarc::torch {
namespace {

using models::Path;

/// Makes the model's inputs from the types of a method's parameters.
class Inputs {
 public:
  Inputs(Tracer& tracer, Interpreter& interpreter, const models::ImportRequest& request, bool fixesDefaults)
      : tracer_(tracer), interpreter_(interpreter), request_(request), fixesDefaults_(fixesDefaults) {}

  /// One that has a default may be left out of a call, unless `inputSpec` names it. Unset keeps the default.
  Value forParameter(const Parameter& parameter) {
    const Path path = {parameter.name};
    const bool isGiven = parameter.fallback.is(Expression::Form::Absent) ||
                         request_.specOf(parameter.name) != nullptr || !specifiedKeys(path).empty();
    return isGiven          ? forType(parameter.type, path)
           : fixesDefaults_ ? Kind::Unset
                            : withDefault(parameter, path);
  }

 private:
  Value withDefault(const Parameter& parameter, const Path& path) {
    const Value fallback = interpreter_.evaluateConstant(parameter.fallback);
    if (fallback.isKnownNumber()) {
      const Value input = inputOf(tracer_, numberKind(parameter.type.text).value_or(fallback.kind), path, {});
      input.term->source->initial = tracer_.termOf(fallback)->stored.converted(dtypeOfKind(input.kind));
      // Only a call that gives another value should fail for what that would need.
      input.term->dependsOnData = false;
      return input;
    }
    const Expression& type = parameter.type.parts.empty() ? parameter.type : parameter.type.parts.back();
    const auto isTensor = [](const Expression& part) { return part.text == "Tensor"; };
    const bool isTuple = type.parts.size() > 1 && type.parts[0].text == "Tuple" &&
                         std::all_of(type.parts.begin() + 1, type.parts.end(), isTensor);
    if (!fallback.is(Kind::None) || !(isTensor(type) || isTuple)) return Kind::Unset;
    // An empty tensor stands for None.
    const Value present = forType(type, path);
    Term tensor;
    for (const Value& leaf : isTuple ? present.items : Items(&present, 1)) {
      tensor = tracer_.termOf(leaf);
      tensor->source->initial = Tensor::zeros(Dtype::Float32, {0});
    }
    return tracer_.maybe(equal(tensor.count(), 0), present, {});
  }

  static Path extended(Path path, models::PathKey key) {
    path.push_back(std::move(key));
    return path;
  }

  /// The steps that `inputSpec` takes from a place.
  Path specifiedKeys(const Path& path) const {
    Path keys;
    for (const models::ValueInfo& spec : request_.inputSpec) {
      if (spec.path.size() <= path.size() || !spec.publicName().starts_with(models::pathText(path) + '.'))
        continue;
      keys.push_back(spec.path[path.size()]);
    }
    return keys;
  }

  Value forType(const Expression& type, const Path& path) {
    const Tracer::Descent descent(tracer_);
    const bool isGeneric = type.is(Expression::Form::Subscript) && type.parts.size() > 1;
    const std::string name = (isGeneric ? type.parts[0] : type).dottedName();
    if (name == "Tensor" || name == "Any" || name.empty()) return inputOf(tracer_, Kind::Tensor, path, {});
    if (name == "NoneType") return {};
    if (const std::optional<Kind> kind = numberKind(name)) return inputOf(tracer_, *kind, path, {});
    if (isGeneric && name == "Optional") return forType(type.parts[1], path);
    if (isGeneric && (name == "List" || name == "Dict")) return forContainer(type, path);

    Values items;
    const Statement* named = interpreter_.findDefinition(name);
    if (isGeneric && name == "Tuple") {
      for (const Expression& item : std::span(type.parts).subspan(1))
        items.push_back(forType(item, extended(path, items.size())));
    } else if (named != nullptr && named->value.text == "NamedTuple") {
      for (const Statement& field : named->body)
        items.push_back(forType(field.type, extended(path, items.size())));
    } else {
      return tracer_.unknown(format("the input \"{}\" of type {}", models::pathText(path), name));
    }
    Value tuple = tracer_.tuple(items);
    tuple.text = tracer_.text(name).text;
    return tuple;
  }

  static std::optional<Kind> numberKind(std::string_view name) {
    constexpr Kind kKinds[] = {Kind::Bool, Kind::Integer, Kind::Real, Kind::Real};
    const int index = indexOfWord("bool int float number", name);
    return index < 0 ? std::nullopt : std::optional(kKinds[index]);
  }

  /// The file does not say which items it has. They are those of `inputSpec`, and those that the code asks
  /// for.
  Value forContainer(const Expression& type, const Path& path) {
    const bool isDict = type.parts[0].text == "Dict";
    const Expression& itemType = type.parts.back();
    if (const std::optional<Kind> kind = numberKind(itemType.text); kind && !isDict) {
      return tracer_.numbers(*kind, tracer_.draft.addPort(path, {dtypeOfKind(*kind), {kUnknown}}).term);
    }
    const Value container = tracer_.held(isDict ? Kind::Dict : Kind::List, tracer_.tuple({}));
    Cell& cell = *container.cell;
    cell.birth = 0;
    cell.supply = [this, &cell, &itemType, path, isDict](const Value& key) {
      if (key.term || !key.is(isDict ? Kind::Text : Kind::Integer))
        refuse("{} as the key of an input", key.describe());
      Values items(cell.content.items.begin(), cell.content.items.end());
      size_t place = 0;
      if (isDict) {
        while (place < items.size() && items[place].text != key.text) place += 2;
        if (place++ == items.size())
          items.insert(items.end(), {key, forType(itemType, extended(path, std::string(key.text)))});
      } else {
        const int64_t index = key.integer < 0 ? key.integer + std::ssize(items) : key.integer;
        if (index < 0) refuse("an input whose items only `inputSpec` can tell");
        while (std::ssize(items) <= index) items.push_back(forType(itemType, extended(path, items.size())));
        place = static_cast<size_t>(index);
      }
      cell.content = tracer_.tuple(items);
      return cell.content.items[place];
    };
    for (const models::PathKey& key : specifiedKeys(path)) {
      cell.supply(key.isIndex() ? Value::ofInteger(key.index) : tracer_.text(key.key));
    }
    if (!cell.content.items.empty()) cell.supply = nullptr;
    return container;
  }

  Tracer& tracer_;
  Interpreter& interpreter_;
  const models::ImportRequest& request_;
  bool fixesDefaults_;
};

const Statement& chooseMethod(const Statement& type, const models::ImportRequest& request) {
  models::Names names;
  for (const Statement& member : type.body) {
    if (member.is(Statement::Form::Function) && !member.name.starts_with("__")) names.push_back(member.name);
    const bool isHookList = member.name == "__forward_hooks__" || member.name == "__forward_pre_hooks__";
    if (isHookList && !member.value.parts.empty()) refuse("not supported: hooks on the outermost module");
  }
  if (names.empty()) models::failWeightsOnly();
  return *findStatement(type.body, names[models::chooseSignature(request, names)]);
}

models::Model translate(const ScriptFile& file, const models::ImportRequest& request, bool fixesDefaults) {
  Tracer tracer;
  Interpreter interpreter(tracer, file.sources);
  Inputs inputs(tracer, interpreter, request, fixesDefaults);
  Arguments arguments{{loadModule(file, tracer, interpreter)}, {}};
  const Instance* module = arguments.positional[0].instance;
  if (module == nullptr) fail(ErrorCode::Format, "the archive has no code for its module");
  const Statement& method = chooseMethod(*interpreter.findDefinition(module->className), request);
  for (size_t at = 1; at < method.parameters.size(); ++at) {
    arguments.positional.push_back(inputs.forParameter(method.parameters[at]));
  }
  tracer.draft.label = &method.name;
  return translateMethod(tracer, [&] { return interpreter.callFunction(method, arguments); });
}

}  // namespace

models::Model translateScript(const ScriptFile& file, const models::ImportRequest& request) {
  for (bool fixesDefaults = false;; fixesDefaults = true) {
    try {
      return translate(file, request, fixesDefaults);
    } catch (const Raised&) {
      fail(ErrorCode::Format, "the code raises an exception while the module is rebuilt");
    } catch (const Error& error) {
      // The code may need to know an argument that has a default.
      if (error.code() != ErrorCode::Unsupported || fixesDefaults) throw;
    }
  }
}

}  // namespace reflexarc::torch
