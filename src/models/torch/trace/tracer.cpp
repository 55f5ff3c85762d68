#include "models/torch/trace/tracer.h"

#include <algorithm>

#include "core/limits.h"

namespace reflexarc::torch {
namespace {

/// A module inside another is a call, a block and an expression deeper.
constexpr size_t kMaxDepth = 4 * kMaxNesting;
constexpr size_t kCharactersPerStep = 32;

}  // namespace

Tracer::Descent::Descent(Tracer& tracer) : tracer_(tracer) {
  tracer.draft.spend(1);
  if (tracer.depth_ == kMaxDepth) fail(ErrorCode::Limit, "the model nests deeper than {}", kMaxDepth);
  ++tracer.depth_;
}

Tracer::Tracer() : checks_(&newCell(0)) { checks_->content = Value::ofBool(true); }
Tracer::~Tracer() = default;

Value Tracer::text(std::string_view characters, Kind kind) {
  draft.spend(1 + characters.size() / kCharactersPerStep);
  Value value(kind);
  value.text = draft.arena.make<std::string>() = characters;
  return value;
}

Value Tracer::tuple(ListOf<Value> given) {
  draft.spend(1 + given.size());
  Values& items = draft.arena.make<Values>() = Values(given.begin(), given.end());
  Value value(Kind::Tuple);
  for (Value& item : items) {
    if (item.is(Kind::Data)) item = tensor(item.term);
    // The depth of tuples is kept in `integer`, since comparing them recurses.
    if (!item.items.empty()) value.integer = std::max(value.integer, item.integer + 1);
  }
  if (value.integer > int64_t{kMaxNesting}) fail(ErrorCode::Limit, "tuples nest deeper than {}", kMaxNesting);
  value.items = items;
  return value;
}

Value Tracer::list(ListOf<Value> items) { return held(Kind::List, tuple(items)); }
Value Tracer::tensor(Term elements) { return held(Kind::Tensor, elements); }

Value Tracer::numbers(Kind element, Term vector) {
  if (const Tensor* known = vector.literal(); known != nullptr && known->size() <= kMaxRank) {
    Values items;
    for (size_t at = 0; at < known->size(); ++at) {
      items.push_back(element == Kind::Real ? Value::ofReal(known->real(at))
                                            : Value::ofInteger(known->integer(at)));
      items.back().kind = element;
    }
    return list(items);
  }
  Value content = Value::of(Kind::Vector, vector);
  content.element = element;
  return held(Kind::List, content);
}

Value Tracer::held(Kind kind, const Value& content) {
  Value value(kind);
  value.cell = &newCell(clock_);
  value.cell->content = content;
  return value;
}

Value Tracer::maybe(Term isAbsent, const Value& present, const Value& absent) {
  Value value = tuple({present, absent});
  value.kind = Kind::Maybe;
  value.term = isAbsent;
  return value;
}

Instance& Tracer::newInstance(std::string className) {
  draft.spend(1 + className.size() / kCharactersPerStep);
  Instance& instance = draft.arena.make<Instance>();
  instance.className = std::move(className);
  instance.birth = clock_;
  return instance;
}

Cell& Tracer::newCell(size_t birth) {
  draft.spend(3);
  Cell& cell = draft.arena.make<Cell>();
  cell.birth = birth;
  return cell;
}

const Value& Tracer::get(Cell& cell) {
  cell.isFirstContentRead |= !cell.isWritten && clock_ > 0;
  return cell.content;
}

void Tracer::set(Cell& cell, const Value& content) {
  draft.spend(1);
  // A cell of the present branch needs no undoing.
  if (cell.birth < clock_) journal_.push_back({&cell, cell.content, cell.isWritten});
  cell.content = content;
  // Before the first run, the module is still being rebuilt.
  cell.isWritten = clock_ > 0;
}

Term Tracer::termOf(const Value& value) {
  if (value.is(Kind::Maybe)) return termOf(resolved(value));
  if (value.is(Kind::Integer) && !value.term) return integer(value.integer);
  if (value.isNumber()) return value.term ? value.term : scalar(value.real, dtypeOfKind(value.kind));
  if (value.is(Kind::Unknown)) throw UsedUnknown(value);
  if (!value.is(Kind::Tensor)) refuse("{} in place of a tensor", value.describe());
  // A frozen tensor carries its elements.
  const Term elements = value.term ? value.term : tryRead(*value.cell);
  if (!elements) refuse("a tensor whose memory may or may not have been written through another");
  return elements;
}

const Value& Tracer::contentOf(const Value& value) {
  if (value.is(Kind::Maybe)) return contentOf(resolved(value));
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a tuple is its own content.
  if (value.is(Kind::Tuple)) return value;
  const Value& content = value.is(Kind::List) || value.is(Kind::Dict) ? get(*value.cell) : value;
  if (content.is(Kind::Unknown)) throw UsedUnknown(content);
  if (&content == &value) refuse("{} in place of a list", value.describe());
  return content;
}

Items Tracer::itemsOf(const Value& value) {
  const Value content = contentOf(value);
  if (!content.is(Kind::Tuple)) refuse("{}", content.describe());
  return content.items;
}

Term Tracer::vectorOf(const Value& value, Kind element) {
  const Dtype dtype = dtypeOfKind(element);
  if (value.isNumber() || value.is(Kind::Tensor)) return termOf(value).cast(dtype).flat();
  Value like(Kind::Vector);
  like.element = element;
  const Value vector = packed(contentOf(value), like);
  if (!vector.is(Kind::Vector)) refuse("tensors in place of numbers");
  return vector.element == element ? vector.term : vector.term.cast(dtype);
}

Value Tracer::packed(const Value& content, const Value& like) {
  if (!content.is(Kind::Tuple)) return content;
  Terms terms;
  for (const Value& item : content.items) terms.push_back(termOf(item));
  const Value& sample = !terms.empty() ? content.items[0] : like.items.empty() ? like : like.items[0];
  if (sample.is(Kind::Tensor) || sample.is(Kind::Sequence)) {
    return Value::of(Kind::Sequence,
                     draft.op(terms.empty() ? "SequenceEmpty" : "SequenceConstruct", terms)[0]);
  }
  Value vector(Kind::Vector);
  vector.element = sample.isNumber() ? sample.kind : sample.element;
  vector.term = torch::vectorOf(terms, dtypeOfKind(vector.element));
  return vector;
}

void Tracer::nameResult(std::string_view path, const Value& result) {
  if (path.empty() || !result.is(Kind::Tensor)) return;
  const Term elements = result.term ? result.term : tryRead(*result.cell);
  if (elements && !elements->stored) draft.addCutPoint(path, elements);
}

void Tracer::addUnsupported(const Vector<std::string>& notes) {
  for (const std::string& note : notes) {
    draft.spend(unsupported_.size());
    if (std::count(unsupported_.begin(), unsupported_.end(), note) == 0) unsupported_.push_back(note);
  }
}

Value Tracer::noteUnsupported(std::string_view what) {
  addUnsupported({std::string(what)});
  return unknown(what);
}

void Tracer::checkSupported() const {
  if (!unsupported_.empty()) refuse("not supported: {}", join(unsupported_, "; "));
}

models::Model Tracer::finish() {
  checkSupported();
  draft.outputsAfter(termOf(checks_->content));
  return draft.finish();
}

}  // namespace reflexarc::torch
