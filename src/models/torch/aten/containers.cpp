// Lists, tuples, dicts and strings. A list whose length is known is its items; any other is one term.
#include <algorithm>

#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

const Value& contentOf(const Call& call, size_t at = 0) { return call.tracer.contentOf(call[at]); }

Values copyOf(const Call& call, size_t at = 0) {
  const Items items = call.tracer.itemsOf(call[at]);
  return {items.begin(), items.end()};
}

Value store(const Call& call, const Value& content) {
  if (call[0].cell == nullptr) refuse("{}", call[0].describe());
  call.tracer.set(*call[0].cell, content);
  return call[0];
}

Value store(const Call& call, const Values& items) { return store(call, call.tracer.tuple(items)); }

Value withTerm(Value content, Term term) {
  content.term = term;
  return content;
}

/// The items that a list or dict makes on request, if it still does.
bool isSupplied(const Value& container) {
  return container.cell != nullptr && container.cell->supply && !container.cell->isWritten;
}

/// The place of a key's value among the items of a dict, or 0 if it has none.
size_t placeOfKey(const Call& call) {
  const Value& key = call[1];
  if (key.term || !(key.isNumber() || key.is(Kind::Text))) refuse("{} as a key", key.describe());
  const Items items = call.tracer.itemsOf(call[0]);
  call.draft.spend(items.size() / 8);
  for (size_t at = 0; at + 1 < items.size(); at += 2) {
    if (isSame(items[at], key)) return at + 1;
  }
  return 0;
}

size_t placeInList(const Call& call, size_t count, int64_t fallback = 0) {
  const int64_t index = call.knownInteger(1, fallback);
  const auto size = static_cast<int64_t>(count);
  if (index < -size || index >= size) call.tracer.raise("list index out of range");
  return static_cast<size_t>(index < 0 ? index + size : index);
}

Value length(const Call& call) {
  const Value& container = call[0];
  if (container.is(Kind::Text)) {
    return container.term ? Value::of(Kind::Integer, container.term)
                          : Value::ofInteger(std::ssize(container.text));
  }
  const Value& content = contentOf(call);
  if (content.is(Kind::Vector)) return Value::of(Kind::Integer, content.term.count());
  if (content.is(Kind::Sequence)) return Value::of(Kind::Integer, content.term.op("SequenceLength"));
  if (isSupplied(container) && content.items.empty())
    refuse("an input whose items only `inputSpec` can tell");
  return Value::ofInteger(std::ssize(content.items) / (container.is(Kind::Dict) ? 2 : 1));
}

Value getItem(const Call& call) {
  if (isSupplied(call[0])) return call[0].cell->supply(call[1]);
  Value content = contentOf(call);
  if (call[0].is(Kind::Dict)) {
    const size_t place = placeOfKey(call);
    if (place == 0) call.tracer.raise(format("KeyError: {}", call[1].text));
    return content.items[place];
  }
  if (content.is(Kind::Tuple) && !call[1].term) return content.items[placeInList(call, content.items.size())];
  content = call.tracer.packed(content, content);
  if (content.is(Kind::Sequence)) return content.term.op("SequenceAt", call.integer(1));
  return Value::of(content.element, content.term.take(0, call.integer(1)));
}

Value setItem(const Call& call) {
  Tracer& tracer = call.tracer;
  if (call[0].is(Kind::Dict) || (contentOf(call).is(Kind::Tuple) && !call[1].term)) {
    Values items = copyOf(call);
    if (call[0].is(Kind::Dict) && placeOfKey(call) == 0) {
      items.insert(items.end(), {call[1], call.raw(2)});
    } else {
      items[call[0].is(Kind::Dict) ? placeOfKey(call) : placeInList(call, items.size())] = call.raw(2);
    }
    return store(call, items);
  }
  const Value content = tracer.packed(contentOf(call), call[2]);
  if (!content.is(Kind::Vector)) refuse("an index that varies");
  const std::initializer_list<Term> change = {call.integer(1).flat(),
                                              call.tensorLike(2, content.term).flat()};
  return store(call, withTerm(content, content.term.op("ScatterElements", change)));
}

/// Two contents, one after the other.
Value joined(Tracer& tracer, const Value& front, const Value& back) {
  if (front.is(Kind::Tuple) && back.is(Kind::Tuple)) {
    Values items(front.items.begin(), front.items.end());
    items.insert(items.end(), back.items.begin(), back.items.end());
    return tracer.tuple(items);
  }
  Value whole = tracer.packed(front, back);
  if (whole.is(Kind::Vector)) return withTerm(whole, concat({whole.term, tracer.packed(back, front).term}));
  if (!back.is(Kind::Tuple)) refuse("{}", back.describe());
  for (const Value& item : back.items) whole.term = whole.term.op("SequenceInsert", tracer.termOf(item));
  return whole;
}

Value append(const Call& call) {
  return store(call, joined(call.tracer, contentOf(call), call.tracer.tuple({call.raw(1)})));
}

Value extend(const Call& call) {
  return store(call, joined(call.tracer, contentOf(call), contentOf(call, 1)));
}

Value add(const Call& call) {
  if (!call[0].is(Kind::Text))
    return call.tracer.held(Kind::List, joined(call.tracer, contentOf(call), contentOf(call, 1)));
  Value text = call.tracer.text(format("{}{}", call[0].text, call[1].text));
  text.items = joined(call.tracer, call.tracer.tuple(call[0].items), call.tracer.tuple(call[1].items)).items;
  return text;
}

Value repeat(const Call& call) {
  Value content = contentOf(call);
  if (call[1].term || !content.is(Kind::Tuple)) {
    content = call.tracer.packed(content, content);
    if (!content.is(Kind::Vector)) refuse("a count that varies");
    return call.tracer.numbers(content.element, content.term.op("Tile", maximum(call.integer(1), 0).flat()));
  }
  Values items;
  for (int64_t count = call.knownInteger(1, 0); count > 0; --count) {
    call.draft.spend(1 + content.items.size());
    items.insert(items.end(), content.items.begin(), content.items.end());
  }
  return call.tracer.list(items);
}

Value slice(const Call& call) {
  Value content = contentOf(call);
  const int64_t step = call.knownInteger(3, 1);
  if (step == 0 || step == INT64_MIN) call.tracer.raise("a slice's step cannot be zero");
  if (call[1].term || call[2].term || !content.is(Kind::Tuple)) {
    content = call.tracer.packed(content, content);
    if (!content.is(Kind::Vector)) refuse("{}", content.describe());
    const Term part = content.term.slice(0, call.integer(1, step > 0 ? 0 : -1),
                                         call.integer(2, step > 0 ? kEnd : INT64_MIN), step);
    return call.tracer.numbers(content.element, part);
  }
  const int64_t size = std::ssize(content.items);
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto bound = [&](size_t at, int64_t fallback) {
    const int64_t given = call.knownInteger(at, fallback);
    return std::clamp(given < 0 ? given + size : given, lowest, size + lowest);
  };
  const int64_t end = bound(2, step > 0 ? kEnd : INT64_MIN);
  Values items;
  for (int64_t at = bound(1, step > 0 ? 0 : kEnd); step > 0 ? at < end : at > end;
       at += std::min(step, size)) {
    items.push_back(content.items[at]);
  }
  return call.tracer.list(items);
}

Value insert(const Call& call) {
  Values items = copyOf(call);
  const int64_t index = call.knownInteger(1, 0);
  const int64_t size = std::ssize(items);
  items.insert(items.begin() + std::clamp<int64_t>(index < 0 ? index + size : index, 0, size), call.raw(2));
  return store(call, items);
}

Value pop(const Call& call) {
  Values items = copyOf(call);
  const bool isDict = call[0].is(Kind::Dict);
  const size_t place = isDict ? placeOfKey(call) : placeInList(call, items.size(), -1);
  if (isDict && place == 0) return call.count() > 2 ? call.raw(2) : getItem(call);
  const Value item = items[place];
  const auto end = items.begin() + static_cast<ptrdiff_t>(place) + 1;
  items.erase(end - (isDict ? 2 : 1), end);
  store(call, items);
  return item;
}

Value reverse(const Call& call) {
  const Value& content = contentOf(call);
  if (content.is(Kind::Vector))
    return store(call, withTerm(content, content.term.slice(0, -1, INT64_MIN, -1)));
  const Items items = call.tracer.itemsOf(call[0]);
  return store(call, Values(items.rbegin(), items.rend()));
}

Value isEqual(const Call& call) {
  Value same;
  if (call[0].is(Kind::Text)) {
    same = Value::ofBool(call.text(0, "") == call.text(1, ""));
  } else if (contentOf(call).is(Kind::Tuple) && contentOf(call, 1).is(Kind::Tuple)) {
    const Values a = copyOf(call);
    const Values b = copyOf(call, 1);
    same = Value::ofBool(a.size() == b.size());
    for (size_t at = 0; at < a.size() && a.size() == b.size(); ++at) {
      const Tracer::Descent descent(call.tracer);
      same = callOperator(call.tracer, "__and__", same, callOperator(call.tracer, "eq", a[at], b[at]));
    }
  } else {
    // With its length in front, a vector differs from any other within the length of the shorter.
    const Kind element = contentOf(call, contentOf(call).is(Kind::Vector) ? 0 : 1).element;
    const Term a = call.tracer.vectorOf(call[0], std::max(element, Kind::Integer));
    const Term b = call.tracer.vectorOf(call[1], std::max(element, Kind::Integer));
    const auto counted = [&](Term vector, Term other) {
      return concat({vector.count().castLike(vector).flat(), vector.slice(0, 0, other.count())});
    };
    same = Value::of(Kind::Bool, equal(counted(a, b), counted(b, a)).reduce("ReduceMin", 0, false));
  }
  return call.name == "eq" ? same : callOperator(call.tracer, "__not__", same);
}

Value contains(const Call& call) {
  if (call[0].is(Kind::Text))
    return Value::ofBool(call.text(0, "").find(call.text(1, "")) != std::string::npos);
  if (call[0].is(Kind::Dict)) {
    if (isSupplied(call[0])) length(call);
    return Value::ofBool(placeOfKey(call) != 0);
  }
  const Value& content = contentOf(call);
  if (content.is(Kind::Vector)) {
    return Value::of(Kind::Bool,
                     equal(content.term, call.tensorLike(1, content.term)).reduce("ReduceMax", 0, false));
  }
  Value found = Value::ofBool(false);
  for (const Value& item : call.tracer.itemsOf(call[0])) {
    const Tracer::Descent descent(call.tracer);
    found = callOperator(call.tracer, "__or__", found, callOperator(call.tracer, "eq", item, call[1]));
  }
  return found;
}

Value entries(const Call& call) {
  length(call);
  const Items items = call.tracer.itemsOf(call[0]);
  Values picked;
  for (size_t at = 0; at + 1 < items.size(); at += 2) {
    picked.push_back(call.name == "items" ? call.tracer.tuple({items[at], items[at + 1]})
                                          : items[at + (call.name == "keys" ? 0 : 1)]);
  }
  return call.tracer.list(picked);
}

Value update(const Call& call) {
  const Values items = copyOf(call, 1);
  for (size_t at = 0; at + 1 < items.size(); at += 2) {
    callOperator(call.tracer, "_set_item", Values{call[0], items[at], items[at + 1]});
  }
  return {};
}

/// `sum`, `max`, `min`, `any` and `all`.
Value fold(const Call& call) {
  const bool isLogical = call.name.starts_with('a');
  const bool isSmallest = call.name == "min" || call.name == "all";
  const Value& content = contentOf(call);
  if (content.is(Kind::Vector)) {
    const Term numbers = isLogical ? content.term.cast(Dtype::Bool) : content.term;
    const char* type = call.name == "sum" ? "ReduceSum" : isSmallest ? "ReduceMin" : "ReduceMax";
    return Value::of(isLogical ? Kind::Bool : content.element, numbers.reduce(type, 0, false));
  }
  const Items items = call.tracer.itemsOf(call[0]);
  const std::string_view step = isLogical            ? (isSmallest ? "__and__" : "__or__")
                                : call.name == "sum" ? "add"
                                                     : call.name;
  Value result = isLogical                        ? Value::ofBool(isSmallest)
                 : step == "add" || items.empty() ? Value::ofInteger(0)
                                                  : items[0];
  for (const Value& item : items) {
    const Tracer::Descent descent(call.tracer);
    result = callOperator(call.tracer, step, result, isLogical ? call.tracer.truthOf(item) : item);
  }
  return result;
}

/// Adds a value to a message. A number that is not known yet leaves its `{}`, and joins `details`.
void show(Tracer& tracer, const Value& value, std::string& text, Values& details) {
  const Tracer::Descent descent(tracer);
  const Value shown = value.is(Kind::List) ? tracer.get(*value.cell) : value;
  if (shown.isKnownNumber()) {
    text += format("{}", shown.real);
  } else if (shown.isNumber() || shown.is(Kind::Vector)) {
    text += "{}";
    details.push_back(shown);
  } else if (shown.is(Kind::Tuple)) {
    text += '[';
    for (const Value& item : shown.items) {
      if (&item != shown.items.data()) text += ", ";
      show(tracer, item, text, details);
    }
    text += ']';
  } else if (shown.is(Kind::Text)) {
    tracer.draft.spend(shown.text.size() / 8);
    text += shown.text;
    details.insert(details.end(), shown.items.begin(), shown.items.end());
  } else {
    text += shown.describe();
  }
}

Value formatText(const Call& call) {
  std::string text;
  Values details;
  std::string_view pattern = call[0].text;
  for (size_t at = 1, gap = 0; at < call.count() && (gap = pattern.find("{}")) != std::string::npos; ++at) {
    text += pattern.substr(0, gap);
    show(call.tracer, call.raw(at), text, details);
    pattern.remove_prefix(gap + 2);
  }
  Value result = call.tracer.text(text.append(pattern));
  result.items = call.tracer.tuple(details).items;
  return result;
}

constexpr AtenOperator kOperators[] = {
    {"len", "a", length},
    {"__getitem__ getitem select", "list index", getItem},
    {"_set_item", "list index item", setItem},
    {"append", "list item", append},
    {"extend", "list other", extend},
    {"add", "a b", add},
    {"mul", "list count", repeat},
    {"slice", "list start end step", slice},
    {"insert", "list index item", insert},
    {"pop Delete", "list index default", pop},
    {"reverse", "list", reverse},
    {"clear", "list", [](const Call& call) { return store(call, Values()); }},
    {"list copy dict", "list",
     [](const Call& call) {
       return call.tracer.held(call[0].is(Kind::Dict) ? Kind::Dict : Kind::List, contentOf(call));
     }},
    {"eq ne", "a b", isEqual},
    {"__contains__", "container item", contains},
    {"keys values items", "dict", entries},
    {"get", "dict key default",
     [](const Call& call) { return contains(call).integer != 0 ? getItem(call) : call.raw(2); }},
    {"update", "dict other", update},
    {"sum max min any all", "list", fold},
    {"format", "pattern ...", formatText},
};

}  // namespace

AtenOperators containerOperators() { return kOperators; }

}  // namespace reflexarc::torch
