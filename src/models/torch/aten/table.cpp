#include "models/torch/aten/table.h"

#include <algorithm>

#include "io/json.h"

namespace reflexarc::torch {
namespace {

using Family = AtenOperators (*)();

constexpr Family kTensorFamilies[] = {
    builtinOperators, elementwiseOperators, activationOperators, creationOperators, viewOperators,
    shapeOperators,   indexingOperators,    reductionOperators,  productOperators,  normalizationOperators,
    windowOperators,  recurrentOperators,   attentionOperators,  signalOperators,
};

/// Where and how a tensor is stored changes no result.
constexpr std::string_view kIdleKeywords =
    "layout device pin_memory memory_format non_blocking requires_grad generator implicit sparse_grad stable";

const AtenOperator* findIn(Family family, std::string_view name) {
  for (const AtenOperator& op : family()) {
    if (indexOfWord(op.names, name) >= 0) return &op;
  }
  return nullptr;
}

/// Evens out PyTorch's other names for an operator, as in `special_erf` and `arctan`.
std::string_view usualName(Tracer& tracer, std::string_view name) {
  constexpr const char* kOthers = "expit ger _cdist_forward";
  constexpr const char* kUsual[] = {"sigmoid", "outer", "cdist"};
  takePrefix(name, "special_");
  if (takePrefix(name, "arc")) return tracer.text(format("a{}", name)).text;
  const int other = indexOfWord(kOthers, name);
  return other < 0 ? name : kUsual[other];
}

std::optional<AtenOperator> findOperator(Tracer& tracer, std::string_view name, const Values& arguments) {
  const AtenOperator* op = nullptr;
  const auto isNumber = [](const Value& value) { return value.isNumber(); };
  if (std::all_of(arguments.begin(), arguments.end(), isNumber)) op = findIn(numberOperators, name);
  const Value first = arguments.empty() ? Value() : arguments[0];
  if (op == nullptr && (first.isListOrTuple() || first.is(Kind::Dict) || first.is(Kind::Text))) {
    op = findIn(containerOperators, name);
  }
  const auto isComplex = [](const Value& value) { return value.is(Kind::Complex); };
  if (op == nullptr && std::any_of(arguments.begin(), arguments.end(), isComplex))
    op = findIn(complexOperators, name);
  for (const Family family : kTensorFamilies) op = op != nullptr ? op : findIn(family, name);
  return op != nullptr ? *op : findDecomposition(tracer, name);
}

int placeOf(std::string_view parameters, std::string_view keyword) {
  for (int place = 0; !parameters.empty(); ++place, parameters = textAfter(parameters, " ")) {
    const std::string_view names = textBefore(parameters, " ");
    if (textBefore(names, "|") == keyword || textAfter(names, "|") == keyword) return place;
  }
  return -1;
}

Values bind(const AtenOperator& op, const Arguments& arguments) {
  const std::string_view parameters = op.parameters;
  Values bound = arguments.positional;
  const auto most = static_cast<size_t>(std::count(parameters.begin(), parameters.end(), ' ')) + 1;
  if (bound.size() > most && !parameters.ends_with("...")) refuse("{} arguments", bound.size());
  for (const auto& [keyword, value] : arguments.keywords) {
    const int place = keyword == "input" ? 0 : placeOf(parameters, keyword);
    if (place >= 0) {
      bound.resize(std::max<size_t>(bound.size(), place + 1));
      bound[place] = value;
    } else if (keyword != "out" && indexOfWord(kIdleKeywords, keyword) < 0 && !value.is(Kind::None)) {
      refuse("the argument {}", keyword);
    }
  }
  return bound;
}

/// An Unknown among the values, or in a list or tuple there.
const Value* findUnknown(Items values, bool looksInside) {
  for (const Value& value : values) {
    if (value.is(Kind::Unknown)) return &value;
    const Items inner = value.is(Kind::List) ? value.cell->content.items : value.items;
    if (const Value* found = looksInside ? findUnknown(inner, false) : nullptr) return found;
  }
  return nullptr;
}

/// Puts the result of an in-place operator into its first argument.
Value writeInPlace(Tracer& tracer, const Value& target, const Value& result) {
  if (target.is(Kind::List) && result.is(Kind::List)) {
    tracer.set(*target.cell, tracer.contentOf(result));
    return target;
  }
  if (!target.is(Kind::Tensor) || !result.is(Kind::Tensor)) refuse("{} to write to", target.describe());
  if (result.cell == target.cell) return target;
  const Term elements = tracer.termOf(result);
  if (result.cell->content.is(Kind::View)) {
    // Such as `unsqueeze_`, which changes the shape and no element.
    tracer.set(*target.cell, elements);
  } else {
    tracer.write(*target.cell, elements.castLike(tracer.termOf(target)));
  }
  return target;
}

Value translate(Tracer& tracer, const AtenOperator& op, std::string_view name, bool isInPlace,
                const Arguments& arguments) {
  const Values bound = bind(op, arguments);
  // A tuple may hold an Unknown that nothing takes out of it.
  const AtenOperator* ofContainers = findIn(containerOperators, name);
  const Value* unknown = findUnknown(bound, ofContainers == nullptr || ofContainers->names != op.names);
  if (unknown != nullptr) return tracer.noteUnsupported(unknown->text);
  return tracer.deciding([&] {
    const Call call(tracer, name, isInPlace, bound);
    Value result = op.translate(call);
    if (result.is(Kind::Data)) result = tracer.tensor(result.term);
    for (const auto& [keyword, out] : arguments.keywords) {
      if (keyword == "out") return writeInPlace(tracer, out, result);
    }
    return isInPlace ? writeInPlace(tracer, call[0], result) : result;
  });
}

bool isKnownAtAll(std::string_view name) {
  return findIn(numberOperators, name) != nullptr || findIn(containerOperators, name) != nullptr ||
         findIn(complexOperators, name) != nullptr;
}

}  // namespace

Value callOperator(Tracer& tracer, std::string_view name, const Arguments& arguments) {
  constexpr size_t kStepsPerSearch = 8;
  tracer.draft.spend(kStepsPerSearch);
  const bool isInPlace = name.ends_with('_') && !name.ends_with("__");
  const std::string_view plain = usualName(tracer, name.substr(0, name.size() - (isInPlace ? 1 : 0)));
  const std::optional<AtenOperator> op = findOperator(tracer, plain, arguments.positional);
  if (!op) {
    const Value* unknown = isKnownAtAll(plain) ? findUnknown(arguments.positional, false) : nullptr;
    return tracer.noteUnsupported(unknown != nullptr ? std::string(unknown->text)
                                                     : format("operator {}", name));
  }
  try {
    return translate(tracer, *op, plain, isInPlace, arguments);
  } catch (const UsedUnknown& error) {
    return tracer.noteUnsupported(error.message());
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    return tracer.noteUnsupported(format("operator {} with {}", name, error.message()));
  }
}

Value callOperator(Tracer& tracer, std::string_view name, Items positional) {
  return callOperator(tracer, name, Arguments{{positional.begin(), positional.end()}, {}});
}

Value callOperator(Tracer& tracer, std::string_view name, const Value& a) {
  return callOperator(tracer, name, Items(&a, 1));
}

Value callOperator(Tracer& tracer, std::string_view name, const Value& a, const Value& b) {
  const Value both[] = {a, b};
  return callOperator(tracer, name, both);
}

Values unpack(Tracer& tracer, const Value& value, size_t count) {
  if (value.is(Kind::Unknown)) return Values(count, value);
  const Value& content = tracer.contentOf(value);
  const bool isSupplied = value.cell != nullptr && value.cell->supply;
  if (content.is(Kind::Tuple) && content.items.size() == count)
    return {content.items.begin(), content.items.end()};
  const Raised miscount{tracer.text(format("expected a list of {} items", count))};
  if (content.is(Kind::Tuple) && !isSupplied) throw Raised(miscount);
  Values items;
  for (size_t at = 0; at < count; ++at) {
    items.push_back(callOperator(tracer, "__getitem__", value, Value::ofInteger(static_cast<int64_t>(at))));
  }
  const Value length = callOperator(tracer, "len", value);
  tracer.require(callOperator(tracer, "eq", length, Value::ofInteger(std::ssize(items))), miscount);
  return items;
}

}  // namespace reflexarc::torch
