#include "models/tensorflow/control.h"

#include <algorithm>

#include "core/error.h"
#include "models/tensorflow/lists.h"

namespace reflexarc::tensorflow {
namespace {

using Kind = Item::Kind;

/// Appends the tensors that an item consists of.
void flatten(Translation& translation, const Item& item, Terms& parts) {
  if (item.value) parts.push_back(item.is(Kind::List) ? translation.elementsOf(item) : item.value);
  if (item.imaginary) parts.push_back(item.imaginary);
}

/// An item of the same kind from the next of `parts`.
Item rebuild(Item item, Terms::const_iterator& parts) {
  if (item.value) item.value = *parts++;
  if (item.imaginary) item.imaginary = *parts++;
  item.writes.clear();
  return item;
}

bool haveOneForm(const Item& a, const Item& b) {
  return a.variable == b.variable && !a.value == !b.value && !a.imaginary == !b.imaginary;
}

Term conditionOf(const Items& results) {
  if (results.empty() || !results[0].value) fail(ErrorCode::Unsupported, "whose condition is no tensor");
  return results[0].value;
}

/// The variables that a body writes, in the order in which they were found.
class Written {
 public:
  explicit Written(Translation& translation) : translation_(translation) {}

  size_t size() const { return variables_.size(); }

  /// Adds those that have changed since `before`.
  void noteChanges(const Translation::Assignments& before) {
    for (const auto& [variable, value] : translation_.assignments) {
      const auto old = before.find(variable);
      if ((old == before.end() || old->second != value) && std::ranges::count(variables_, variable) == 0) {
        variables_.push_back(variable);
      }
    }
  }

  void read(Terms& values) const {
    for (Variable* variable : variables_) values.push_back(translation_.read(*variable).value);
  }

  void assign(Terms::const_iterator& values) const {
    for (Variable* variable : variables_) translation_.assignments[variable] = *values++;
  }

 private:
  Translation& translation_;
  Vector<Variable*> variables_;
};

/// Carries only what the body changes: a weight that were carried would be packed anew on every trip.
class Loop {
 public:
  Loop(Translation& translation, const Items& initial, const Function& condition, const Function& body)
      : translation_(translation),
        builder_(translation.builder()),
        condition_(condition),
        body_(body),
        written_(translation),
        initial_(initial),
        isCarried_(initial.size()) {
    for (Item& item : initial_) {
      if (item.writes.empty()) continue;
      item.value = translation.elementsOf(item);
      item.writes.clear();
    }
  }

  Items translate() {
    const Term proceeds = conditionOf(condition_(initial_));
    Terms carried;
    models::ModelGraphPtr graph;
    do {
      isSettled_ = true;
      carried = carriedOf(initial_);
      graph = translation_.subgraph(2 + carried.size(),
                                    [&](const Terms& parameters) { return trip(parameters); });
    } while (!isSettled_);
    if (carried.empty() && logged_.empty()) return initial_;

    const Refs head = {tripCount().ref(), bounds_.empty() ? proceeds.ref() : Ref()};
    Refs inputs = refsOf(carried);
    inputs.insert(inputs.begin(), head.begin(), head.end());
    const Terms outputs = termsOf(builder_, builder_.opWithOutputs(carried.size() + 2 * logged_.size(),
                                                                   "Loop", inputs, {{"body", graph}}));
    auto next = outputs.begin();
    Items results = enter(next);
    for (const auto& [at, grows] : logged_) {
      results[at].grows |= grows;
      results[at] = afterLoggedWrites(translation_.elementsOf(results[at]), results[at], next[0], next[1]);
      next += 2;
    }
    return results;
  }

 private:
  /// The loop goes on while a counter, which starts at `start` and rises by one, is below `limit`.
  struct Bound {
    Term start;
    Term limit;
  };

  Terms carriedOf(const Items& items) const {
    Terms carried;
    for (size_t at = 0; at < items.size(); ++at) {
      if (isCarried_[at]) flatten(translation_, items[at], carried);
    }
    written_.read(carried);
    return carried;
  }

  /// The items and variables that go with these carried values.
  Items enter(Terms::const_iterator& carried) const {
    Items items = initial_;
    for (size_t at = 0; at < items.size(); ++at) {
      if (isCarried_[at]) items[at] = rebuild(items[at], carried);
    }
    written_.assign(carried);
    return items;
  }

  /// (proceed, carried..., logged...) from (trip, proceed, carried...).
  Terms trip(const Terms& parameters) {
    auto carried = parameters.begin() + 2;
    const Items now = enter(carried);
    const Translation::Assignments before = translation_.assignments;
    Vector<size_t> reads;
    for (const Item& item : now) reads.push_back(translation_.readsOf(item));

    Items next = body_(now);
    if (next.size() != now.size())
      fail(ErrorCode::Format, "its body turns {} values into {}", now.size(), next.size());
    const Term proceeds = conditionOf(condition_(next));
    const size_t writtenCount = written_.size();
    written_.noteChanges(before);
    isSettled_ = written_.size() == writtenCount;
    logged_.clear();
    for (size_t at = 0; at < now.size(); ++at)
      classify(at, now[at], next[at], translation_.readsOf(now[at]) != reads[at]);

    bounds_.clear();
    if (!findBounds(proceeds, now, next, parameters[0])) bounds_.clear();
    Terms outputs = carriedOf(next);
    outputs.insert(outputs.begin(), bounds_.empty() ? proceeds : parameters[1]);
    for (const auto& [at, grows] : logged_) logWrites(next[at], outputs);
    return outputs;
  }

  void classify(size_t at, const Item& now, const Item& next, bool wasRead) {
    if (!haveOneForm(now, next)) {
      if (!next.is(Kind::Unsupported)) fail(ErrorCode::Unsupported, "whose values change their kind");
      // What else the loop needs is listed once this is supported.
      initial_[at] = translation_.unsupported("a loop over unsupported values");
      isSettled_ = false;
    }
    if (isCarried_[at]) return;
    if (next.value != now.value || next.imaginary != now.imaginary || (wasRead && !next.writes.empty())) {
      isCarried_[at] = true;
      isSettled_ = false;
    } else if (!next.writes.empty()) {
      logged_.emplace_back(at, next.grows);
    }
  }

  /// Whether the condition consists of bounds alone. Such a loop's count of trips is known before it runs.
  bool findBounds(const Term& proceeds, const Items& now, const Items& next, const Term& firstInside) {
    constexpr size_t kMostBounds = 4;
    Terms pending = {proceeds};
    while (!pending.empty() && pending.size() + bounds_.size() <= kMostBounds) {
      const Term test = pending.back();
      pending.pop_back();
      if (const Terms both = translation_.operandsOf(test, "LogicalAnd"); !both.empty()) {
        pending.insert(pending.end(), both.begin(), both.end());
        continue;
      }
      const Terms sides = translation_.operandsOf(test, "Less");
      if (sides.empty() || (sides[1].constant() == nullptr && sides[1].ref().id >= firstInside.ref().id))
        return false;
      const size_t at = std::ranges::find(next, sides[0], &Item::value) - next.begin();
      const Terms summands = translation_.operandsOf(sides[0], "Add");
      if (at == next.size() || summands.empty() || summands[0] != now[at].value) return false;
      const Tensor* step = summands[1].constant();
      if (step == nullptr || !isInteger(step->dtype()) || step->integers() != Dims{1}) return false;
      bounds_.push_back({initial_[at].value, sides[1]});
    }
    return pending.empty();
  }

  /// Empty unless there are bounds.
  Term tripCount() const {
    Operands counts;
    for (const Bound& bound : bounds_) counts.emplace_back(bound.limit.asSizes() - bound.start.asSizes());
    return counts.empty() ? Term() : op("Max", {op("Min", counts), 0.0});
  }

  Translation& translation_;
  ModelBuilder& builder_;
  const Function& condition_;
  const Function& body_;
  Written written_;
  Items initial_;
  Vector<bool> isCarried_;
  /// The places of the lists that the body writes and never reads, and whether a write may lengthen each.
  Vector<std::pair<size_t, bool>> logged_;
  Vector<Bound> bounds_;
  bool isSettled_ = true;
};

}  // namespace

Items chooseBranch(Translation& translation, const Item& condition, const Branch& whenTrue,
                   const Branch& whenFalse) {
  const Term test = conditionOf({condition});
  if (const Tensor* known = test.constant(); known != nullptr && known->size() == 1) {
    return known->real(0) != 0 ? whenTrue() : whenFalse();
  }
  Written written(translation);
  size_t count = 0;
  const auto graphOf = [&](const Branch& branch, Items& results) {
    return translation.subgraph(0, [&](const Terms&) {
      const Translation::Assignments before = translation.assignments;
      results = branch();
      written.noteChanges(before);
      Terms outputs;
      for (const Item& result : results) flatten(translation, result, outputs);
      written.read(outputs);
      count = outputs.size();
      return outputs;
    });
  };
  Items results;
  Items others;
  models::ModelGraphPtr first = graphOf(whenTrue, results);
  const size_t writtenByFirst = written.size();
  const models::ModelGraphPtr second = graphOf(whenFalse, others);
  if (written.size() != writtenByFirst) first = graphOf(whenTrue, results);
  if (!std::ranges::equal(results, others, haveOneForm)) {
    fail(ErrorCode::Unsupported, "whose branches give different kinds of values");
  }
  if (count == 0) return results;

  const Terms outputs = opWithOutputs(count, "If", {test}, {{"then_branch", first}, {"else_branch", second}});
  auto next = outputs.begin();
  for (size_t at = 0; at < results.size(); ++at) {
    results[at] = rebuild(results[at], next);
    results[at].isBlank |= others[at].isBlank;
  }
  written.assign(next);
  return results;
}

Items loopWhile(Translation& translation, const Items& initial, const Function& condition,
                const Function& body) {
  return Loop(translation, initial, condition, body).translate();
}

}  // namespace reflexarc::tensorflow
