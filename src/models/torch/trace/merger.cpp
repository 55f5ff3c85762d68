#include "models/torch/trace/merger.h"

namespace reflexarc::torch {
namespace {

Value withItems(Tracer& tracer, Value value, Values items) {
  const Value tuple = tracer.tuple(items);
  value.items = tuple.items;
  value.integer = tuple.integer;
  return value;
}

bool isContent(const Value& value) {
  return value.is(Kind::Tuple) || value.is(Kind::Vector) || value.is(Kind::Sequence);
}

bool isEmptyTensor(const Value& value) {
  return value.is(Kind::Tensor) && value.term.literal() != nullptr && value.term.literal()->size() == 0;
}

}  // namespace

Value freeze(Tracer& tracer, const Value& value) {
  const Tracer::Descent descent(tracer);
  Value frozen = value;
  if (value.is(Kind::Tensor)) {
    frozen.term = tracer.tryRead(*value.cell);
    return frozen.term ? frozen : tracer.unknown("a tensor that may or may not share memory with another");
  }
  if (value.cell != nullptr) return withItems(tracer, value, {freezeContent(tracer, *value.cell)});
  if (value.items.empty()) return value;
  Values items;
  for (const Value& item : value.items) items.push_back(freeze(tracer, item));
  return withItems(tracer, value, std::move(items));
}

Value freezeContent(Tracer& tracer, Cell& cell) {
  const Value& content = tracer.get(cell);
  if (!content.is(Kind::View)) return freeze(tracer, content);
  const Term elements = tracer.tryRead(cell);
  return elements ? Value(elements) : tracer.unknown("a view of a tensor that is lost");
}

Term Merger::choose(Term a, Term b) {
  if (a == b && tracer_.draft.sees(a)) return a;
  const Term result = tracer_.draft.newTerm(home_, varies_ || a->dependsOnData || b->dependsOnData);
  if (a->source == b->source) result->source = a->source;
  choices.push_back({{a, b}, result});
  return result;
}

Value Merger::standIn(const Value& value) {
  const Tracer::Descent descent(tracer_);
  Draft& draft = tracer_.draft;
  Value other = value;
  if (value.term && !draft.sees(value.term)) {
    if (value.is(Kind::Sequence)) return tracer_.tuple({});
    const Kind kind = value.is(Kind::Vector)  ? value.element
                      : value.is(Kind::Maybe) ? Kind::Bool
                                              : value.kind;
    const bool isTensor = value.is(Kind::Tensor) || value.is(Kind::Data);
    other.term = scalar(0, isTensor ? Dtype::Float32 : dtypeOfKind(kind));
  }
  Values items;
  for (const Value& item : value.items) items.push_back(standIn(item));
  return items.empty() ? other : withItems(tracer_, other, std::move(items));
}

Value Merger::giveUp(const Value& a, const Value& b) {
  hasWidened |= !a.is(Kind::Unknown);
  if (a.is(Kind::Unknown) || b.is(Kind::Unknown)) return a.is(Kind::Unknown) ? a : b;
  return tracer_.unknown(format("a branch or loop that gives {} or {}", a.describe(), b.describe()));
}

Value Merger::merge(const Value& a, const Value& b) {
  const Tracer::Descent descent(tracer_);
  if (a.is(Kind::Unset) || b.is(Kind::Unset)) return Kind::Unset;
  if (a.is(Kind::Unknown) || b.is(Kind::Unknown)) return giveUp(a, b);
  if (a.is(Kind::Uninitialized) != b.is(Kind::Uninitialized)) {
    hasWidened |= a.is(Kind::Uninitialized);
    return a.is(Kind::Uninitialized) ? merge(standIn(b), b) : merge(a, standIn(a));
  }
  if (a.is(Kind::Maybe) || b.is(Kind::Maybe) || a.is(Kind::None) != b.is(Kind::None))
    return mergeOptional(a, b);
  if (isContent(a) && isContent(b)) {
    const bool isAligned = a.is(Kind::Tuple) && b.is(Kind::Tuple) && a.items.size() == b.items.size();
    return isAligned ? mergeItems(a, b) : mergePacked(a, b);
  }
  return a.kind == b.kind ? mergeSameKind(a, b) : giveUp(a, b);
}

Value Merger::mergeSameKind(const Value& a, const Value& b) {
  if (a.cell != nullptr && a.cell == b.cell && a.cell->birth < start_) {
    Value same(a.kind);
    same.cell = a.cell;
    return same;
  }
  if (a.is(Kind::Data)) return choose(a.term, b.term);
  if (a.is(Kind::Tensor)) {
    const Value tensor = tracer_.tensor(choose(a.term, b.term));
    aliases_.emplace_back(tensor, a.cell);
    aliases_.emplace_back(tensor, b.cell);
    return tensor;
  }
  if (a.cell != nullptr) return tracer_.held(a.kind, merge(a.items[0], b.items[0]));
  if (!a.term && a.items.empty() && isSame(a, b)) return a;
  if (a.isNumber()) return Value::of(a.kind, choose(tracer_.termOf(a), tracer_.termOf(b)));
  if (!a.is(Kind::Text)) return giveUp(a, b);

  // Code asks only whether such a string is empty, or raises it.
  const auto lengthOf = [&](const Value& text) {
    return text.term ? text.term : integer(std::ssize(text.text));
  };
  Value text = Value::of(Kind::Text, choose(lengthOf(a), lengthOf(b)));
  text.text = a.text.empty() ? b.text : a.text;
  return text;
}

Value Merger::mergeItems(const Value& a, const Value& b) {
  Values items;
  for (size_t at = 0; at < a.items.size(); ++at) items.push_back(merge(a.items[at], b.items[at]));
  return withItems(tracer_, a, std::move(items));
}

Value Merger::mergePacked(const Value& a, const Value& b) {
  Value sides[2] = {a, b};
  for (size_t side = 0; side < 2; ++side) {
    for (const Value& item : sides[side].items) {
      if (!item.isNumber() && !item.is(Kind::Tensor)) return giveUp(a, b);
    }
    const Draft::Visit visit(tracer_.draft, *blocks_[side]);
    sides[side] = tracer_.packed(sides[side], sides[1 - side]);
  }
  if (sides[0].kind != sides[1].kind || sides[0].element != sides[1].element) return giveUp(a, b);
  sides[0].term = choose(sides[0].term, sides[1].term);
  return sides[0];
}

Value Merger::mergeOptional(const Value& a, const Value& b) {
  const Value absent = a.is(Kind::Maybe) ? a.items[1] : b.is(Kind::Maybe) ? b.items[1] : Value();
  Value isAbsent[2];
  Value present[2] = {a, b};
  for (size_t side = 0; side < 2; ++side) {
    const Value value = present[side];
    const Value& ownAbsent = value.is(Kind::Maybe) ? value.items[1] : value;
    if (ownAbsent.is(Kind::None) != absent.is(Kind::None) &&
        (value.is(Kind::Maybe) || value.is(Kind::None))) {
      return giveUp(a, b);
    }
    const bool isGone = absent.is(Kind::None) ? value.is(Kind::None) : isEmptyTensor(value);
    isAbsent[side] = value.is(Kind::Maybe) ? Value::of(Kind::Bool, value.term) : Value::ofBool(isGone);
    present[side] = value.is(Kind::Maybe) ? value.items[0] : isGone ? Kind::Uninitialized : value;
  }
  const Term flag = tracer_.termOf(merge(isAbsent[0], isAbsent[1]));
  return tracer_.maybe(flag, merge(present[0], present[1]),
                       absent.is(Kind::None) ? absent : tracer_.tensor(absent.term));
}

void Merger::noteAliases() {
  for (const auto& [tensor, cell] : aliases_) tracer_.mayAlias(tensor, *cell);
}

}  // namespace reflexarc::torch
