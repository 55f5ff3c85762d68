// Branches and loops. One whose condition is known is simply followed. Of any other, each path is followed
// in a block of its own, its writes are undone, and the cells that it wrote get the outputs of an If or a
// Loop.
#include <algorithm>
#include <utility>

#include "models/torch/trace/merger.h"

namespace reflexarc::torch {
namespace {

/// Longer loops are left to the lowering, which may keep them rolled.
constexpr int64_t kMaxUnrolledTrips = 128;

/// Replaces each Maybe whose outcome the facts tell.
Value narrowed(Tracer& tracer, const Value& value) {
  if (!value.is(Kind::Maybe)) return value;
  const Value isAbsent = tracer.truthOf(Value::of(Kind::Bool, value.term));
  return isAbsent.term ? value : value.items[isAbsent.integer];
}

/// Brings the numbers of a message out of the branch that raises it. Those that follow from data are left
/// out, as they would have to be computed in every call.
Value exportMessage(Tracer& tracer, Value message, Term condition, Block& raising, bool isFirst) {
  Draft& draft = tracer.draft;
  if (condition->dependsOnData) message.items = {};
  Block& other = draft.newBlock();
  Values details;
  Terms outputs;
  for (const Value& detail : message.items) {
    raising.results.push_back(detail.term);
    other.results.push_back(integer(0));
    outputs.push_back(draft.newTerm(draft.block(), detail.term->dependsOnData));
    details.push_back(Value::of(detail.kind, outputs.back()));
  }
  draft.addIf(condition, isFirst ? raising : other, isFirst ? other : raising, outputs);
  message.items = tracer.tuple(details).items;
  return message;
}

}  // namespace

/// One path through a branch, or one attempt at the body of a loop.
struct Tracer::Side {
  Block* block = nullptr;
  /// What holds on it; no term if nothing is known.
  std::pair<Term, bool> fact;
  Value result;
  std::optional<Raised> raised;
  Vector<std::string> unsupported;
  /// The older cells that it wrote, and what it left in them.
  Vector<Cell*> cells;
  Values contents;
};

Value Tracer::truthOf(const Value& value) {
  if (value.is(Kind::Unknown)) {
    noteUnsupported(value.text);
    return Value::of(Kind::Bool, draft.newTerm(draft.block(), true));
  }
  if (value.is(Kind::Uninitialized)) return Value::ofBool(false);
  if (value.isKnownNumber()) return Value::ofBool(value.real != 0);
  Term condition = termOf(value);
  if (!value.is(Kind::Bool)) {
    condition = condition->truth ? condition->truth : condition.item().cast(Dtype::Bool);
  }
  for (const auto& [fact, holds] : facts_) {
    if (fact == condition) return Value::ofBool(holds);
    if (fact && (fact == condition->negationOf || fact->negationOf == condition))
      return Value::ofBool(!holds);
  }
  return Value::of(Kind::Bool, condition);
}

bool Tracer::decide(const Value& condition) {
  const Value truth = truthOf(condition);
  if (truth.term && !condition.is(Kind::Bool)) refuse("{} in place of a bool", condition.describe());
  if (truth.term) throw Undecided(truth.term);
  return truth.integer != 0;
}

const Value& Tracer::resolved(const Value& value) {
  return value.is(Kind::Maybe) ? value.items[decide(Value::of(Kind::Bool, value.term)) ? 1 : 0] : value;
}

Value Tracer::deciding(const Action& action) {
  Term open;
  try {
    return action();
  } catch (const Undecided& undecided) {
    open = undecided.condition;
  }
  if (!draft.sees(open)) throw Undecided(open);
  const auto again = [&] { return deciding(action); };
  return branch(Value::of(Kind::Bool, open), again, again);
}

void Tracer::raise(std::string_view message) { throw Raised{text(message)}; }

void Tracer::require(Term condition, std::string_view message) {
  require(Value::of(Kind::Bool, condition), {text(message)});
}

void Tracer::supportOnly(Term condition, std::string_view what) {
  require(Value::of(Kind::Bool, condition), {text(format("not supported: {}", what)), true});
}

void Tracer::require(const Value& condition, const Raised& otherwise) {
  const Value truth = truthOf(condition);
  if (!truth.term && truth.integer == 0) throw Raised(otherwise);
  if (!truth.term) return;
  Terms inputs = {truth.term};
  for (const Value& detail : otherwise.message.items) inputs.push_back(detail.term);
  const Setting settings[] = {{"message", text(otherwise.message.text).text},
                              {"unsupported", otherwise.isUnsupported}};
  set(*checks_,
      Value::of(Kind::Bool,
                termOf(checks_->content).op("Require", inputs, std::span<const Setting>(settings))));
}

void Tracer::undo(size_t writeCount, size_t start) {
  for (; journal_.size() > writeCount; journal_.pop_back()) {
    const Write& write = journal_.back();
    if (write.cell->birth >= start) continue;
    write.cell->content = write.before;
    write.cell->isWritten = write.wasWritten;
  }
}

void Tracer::runSide(Side& side, size_t start, const Action& action) {
  const Descent descent(*this);
  const Draft::Visit visit(draft, *side.block);
  const size_t writeCount = journal_.size();
  const std::string* label = draft.label;
  facts_.push_back(side.fact);
  std::swap(unsupported_, side.unsupported);
  try {
    side.result = action();
    if (side.result.is(Kind::Data)) side.result = tensor(side.result.term);
  } catch (const Raised& raised) {
    side.raised = raised;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    side.result = noteUnsupported(error.message());
  }
  std::swap(unsupported_, side.unsupported);
  facts_.pop_back();
  draft.label = label;
  for (size_t at = writeCount; at < journal_.size(); ++at) {
    Cell* cell = journal_[at].cell;
    draft.spend(side.cells.size() / 16);
    if (cell->birth >= start || std::count(side.cells.begin(), side.cells.end(), cell) != 0) continue;
    side.cells.push_back(cell);
    side.contents.push_back(cell->content);
  }
  undo(writeCount, start);
}

void Tracer::replay(const Side& side) {
  for (size_t at = 0; at < side.cells.size(); ++at) set(*side.cells[at], side.contents[at]);
}

/// The contents of `cells` at the end of a side, and then its result.
Values Tracer::freezeSide(const Side& side, const Vector<Cell*>& cells, size_t start) {
  const Draft::Visit visit(draft, *side.block);
  const size_t writeCount = journal_.size();
  facts_.push_back(side.fact);
  replay(side);
  Values frozen;
  for (Cell* cell : cells) frozen.push_back(narrowed(*this, freezeContent(*this, *cell)));
  frozen.push_back(narrowed(*this, freeze(*this, side.result)));
  undo(writeCount, start);
  facts_.pop_back();
  return frozen;
}

Value Tracer::joinSides(Term condition, Side (&sides)[2], size_t start) {
  Vector<Cell*> cells;
  for (size_t side = 0; side < 2; ++side) {
    const Vector<Cell*>& others = sides[1 - side].cells;
    for (Cell* cell : sides[side].cells) {
      const bool isInBoth = std::count(others.begin(), others.end(), cell) != 0;
      // A variable of one side alone ends with it.
      if (isInBoth ? side == 0 : !cell->content.is(Kind::Unset)) cells.push_back(cell);
    }
  }
  const Values first = freezeSide(sides[0], cells, start);
  const Values second = freezeSide(sides[1], cells, start);
  Merger merger(*this, start, *sides[0].block, *sides[1].block, draft.block(), condition->dependsOnData);
  for (size_t at = 0; at < cells.size(); ++at) set(*cells[at], merger.merge(first[at], second[at]));
  const Value result = merger.merge(first.back(), second.back());
  merger.noteAliases();
  Terms outputs;
  for (const Merger::Choice& choice : merger.choices) {
    for (size_t side = 0; side < 2; ++side) sides[side].block->results.push_back(choice.sides[side]);
    outputs.push_back(choice.result);
  }
  draft.addIf(condition, *sides[0].block, *sides[1].block, outputs);
  return result;
}

Value Tracer::branch(const Value& condition, const Action& whenTrue, const Action& whenFalse) {
  const Value truth = truthOf(condition);
  if (!truth.term) return truth.integer != 0 ? whenTrue() : whenFalse();

  const size_t start = ++clock_;
  Side sides[2];
  for (size_t at = 0; at < 2; ++at) {
    sides[at].block = &draft.newBlock();
    sides[at].fact = {truth.term, at == 0};
    runSide(sides[at], start, at == 0 ? whenTrue : whenFalse);
  }
  // Library code has branches for other ranks and dtypes. Only a call that takes one needs all of it.
  for (size_t at = 0; at < 2 && !truth.term->dependsOnData; ++at) {
    if (sides[at].unsupported.empty() || sides[1 - at].raised || !sides[1 - at].unsupported.empty()) continue;
    const std::string notes = join(std::exchange(sides[at].unsupported, {}), "; ");
    sides[at].raised = {text("not supported: " + notes), true};
  }
  for (const Side& side : sides) addUnsupported(side.unsupported);
  if (!sides[0].raised && !sides[1].raised) return joinSides(truth.term, sides, start);

  const size_t kept = sides[0].raised ? 1 : 0;
  Raised raised = *sides[1 - kept].raised;
  raised.message = exportMessage(*this, raised.message, truth.term, *sides[1 - kept].block, kept == 1);
  if (sides[kept].raised) throw Raised(raised);
  require(Value::of(Kind::Bool, kept == 0 ? truth.term : negate(truth.term)), raised);
  draft.join(*sides[kept].block);
  replay(sides[kept]);
  return sides[kept].result;
}

Value Tracer::rehearse(const Action& action, FunctionRef<bool(const Vector<Cell*>&, const Values&)> accept) {
  for (;;) {
    const size_t start = ++clock_;
    Side side;
    side.block = &draft.newBlock();
    runSide(side, start, action);
    if (!side.raised && !accept(side.cells, freezeSide(side, side.cells, start))) continue;
    addUnsupported(side.unsupported);
    if (side.raised) throw Raised(*side.raised);
    draft.join(*side.block);
    replay(side);
    return side.result;
  }
}

void Tracer::loop(const Value& trips, Value proceed, const Trip& trip) {
  if (trips.is(Kind::Unknown)) return loop({}, trips, trip);
  const bool isShort = trips.is(Kind::None) || (!trips.term && trips.integer <= kMaxUnrolledTrips);
  for (int64_t at = 0; !trips.isKnownNumber() || at < trips.integer; ++at) {
    proceed = truthOf(proceed);
    if (!proceed.term && proceed.integer == 0) return;
    if (proceed.term || !isShort || at == kMaxUnrolledTrips) return roll(trips, proceed, trip);
    proceed = trip(Value::ofInteger(at));
  }
}

/// Follows the body again and again, with ever more of what it writes as parameters, until it writes no more.
void Tracer::roll(const Value& trips, const Value& proceed, const Trip& trip) {
  const size_t start = ++clock_;
  const Term tripCount = trips.is(Kind::None) ? Term() : termOf(trips);
  const bool varies = !tripCount || tripCount->dependsOnData;
  Block& body = draft.newBlock();
  Side entry;
  entry.block = &body;
  Side exit;
  Values before;
  Terms parameters;
  Vector<Merger::Choice> steps;
  for (bool isStable = false; !isStable;) {
    body.nodes.clear();
    body.parameters = {draft.newTerm(body, varies), draft.newTerm(body, varies)};
    before = freezeSide(entry, entry.cells, start);
    exit = Side();
    exit.block = &body;
    runSide(exit, start, [&] {
      replay(entry);
      return truthOf(trip(Value::of(Kind::Integer, body.parameters[0])));
    });
    if (exit.raised) {
      addUnsupported(exit.unsupported);
      exit.raised->message.items = {};
      const Term enters = tripCount ? less(0, tripCount).op("And", termOf(proceed)) : termOf(proceed);
      return require(Value::of(Kind::Bool, negate(enters)), *exit.raised);
    }
    before.pop_back();
    for (Cell* cell : exit.cells) {
      if (cell->content.is(Kind::Unset) || std::count(entry.cells.begin(), entry.cells.end(), cell) != 0)
        continue;
      entry.cells.push_back(cell);
      before.push_back(freezeContent(*this, *cell));
    }
    const Values after = freezeSide(exit, entry.cells, start);
    Merger merger(*this, start, body, body, body, varies);
    entry.contents.clear();
    for (size_t at = 0; at < before.size(); ++at)
      entry.contents.push_back(merger.merge(before[at], after[at]));
    steps = merger.choices;
    isStable = !merger.hasWidened;
    for (const Merger::Choice& step : steps) {
      isStable &= std::count(parameters.begin(), parameters.end(), step.sides[0]) != 0;
      parameters.push_back(step.result);
    }
  }
  addUnsupported(exit.unsupported);

  Terms inputs = {tripCount, termOf(proceed)};
  Terms outputs;
  body.results = {exit.result.is(Kind::Bool) ? termOf(exit.result) : inputs[1]};
  Merger merger(*this, start, draft.block(), body, draft.block(), varies);
  Values results;
  for (size_t at = 0; at < before.size(); ++at) {
    results.push_back(merger.merge(freezeContent(*this, *entry.cells[at]), before[at]));
  }
  for (size_t at = 0; at < results.size(); ++at) set(*entry.cells[at], results[at]);
  merger.noteAliases();
  for (const Merger::Choice& choice : merger.choices) {
    const Term parameter = choice.sides[1];
    const auto step = std::find_if(steps.begin(), steps.end(),
                                   [&](const Merger::Choice& each) { return each.sides[0] == parameter; });
    inputs.push_back(choice.sides[0]);
    outputs.push_back(choice.result);
    body.parameters.push_back(parameter);
    body.results.push_back(step == steps.end() ? parameter : step->sides[1]);
  }
  draft.addLoop(inputs, body, outputs);
}

}  // namespace reflexarc::torch
