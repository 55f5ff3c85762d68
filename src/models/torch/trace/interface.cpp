#include "models/torch/trace/interface.h"

#include <algorithm>

#include "models/torch/trace/merger.h"

namespace reflexarc::torch {
namespace {

/// The cells of the module that last from call to call.
class States {
 public:
  explicit States(Tracer& tracer) : tracer_(tracer) {}

  /// Makes state of the cells that a run both read and changed. Says whether there were any.
  bool addChanged(const Vector<Cell*>& cells, const Values& contents) {
    // Attributes come first: the tensor that one held may be out of reach once it is state.
    for (const bool takesElements : {false, true}) {
      const size_t count = carried_.size();
      for (size_t at = 0; at < cells.size(); ++at) {
        Cell& cell = *cells[at];
        if (cell.path.empty() || !cell.isFirstContentRead || cell.content.is(Kind::Data) != takesElements)
          continue;
        const auto isCarried = [&](const Carried& carried) { return carried.cell == &cell; };
        if (isSame(cell.content, contents[at]) || std::any_of(carried_.begin(), carried_.end(), isCarried))
          continue;
        cell.content = carry(cell.path, freezeContent(tracer_, cell), contents[at]);
        carried_.push_back({&cell, freezeContent(tracer_, cell)});
      }
      if (carried_.size() > count) return true;
    }
    return false;
  }

  void setNextValues() {
    for (const auto& [cell, start] : carried_) {
      try {
        setNext(start, freezeContent(tracer_, *cell));
      } catch (const Error& error) {
        if (error.code() != ErrorCode::Unsupported) throw;
        tracer_.noteUnsupported(format("state \"{}\" with {}", cell->path, error.message()));
      }
    }
  }

 private:
  struct Carried {
    Cell* cell;
    /// Frozen, as a call finds it.
    Value start;
  };

  Term addPort(const std::string& path, const Tensor& initial) {
    const Dtype dtype = models::computedDtype(initial.dtype());
    Port& port = tracer_.draft.addPort({path}, {dtype, initial.shape()});
    port.isState = true;
    port.initial = initial.converted(dtype);
    port.next = port.term;
    return port.term;
  }

  /// For a part that starts as None or empty, and so has only the form that the code gives it.
  Value carryUnfilled(const std::string& path, const Value& next) {
    if (next.is(Kind::Maybe)) return carryUnfilled(path, next.items[0]);
    if (next.isNumber())
      return Value::of(next.kind, addPort(path, Tensor::zeros(dtypeOfKind(next.kind), {})));
    if (!next.is(Kind::Tensor)) return carry(path, next, next, true);
    const Term term = addPort(path, Tensor::zeros(Dtype::Float32, {0}));
    term->source->isSizedByNext = true;
    term->source->initial = {};
    return tracer_.tensor(term);
  }

  Value carry(const std::string& path, const Value& first, const Value& next, bool isUnfilled = false) {
    const Tensor* stored = first.term && first.term->stored ? &first.term->stored : nullptr;
    if (first.is(Kind::None) && next.is(Kind::None)) return first;
    if (first.is(Kind::None) || (first.is(Kind::Tensor) && stored != nullptr && stored->size() == 0)) {
      const Term isSet = addPort(path + ".isSet", Tensor::zeros(Dtype::Bool, {}));
      const Value absent = stored != nullptr ? tracer_.tensor(tracer_.draft.constant(*stored)) : first;
      return tracer_.maybe(negate(isSet), carryUnfilled(path, next), absent);
    }
    if (first.isKnownNumber()) return Value::of(first.kind, addPort(path, tracer_.termOf(first)->stored));
    if (stored != nullptr)
      return first.is(Kind::Data) ? addPort(path, *stored) : tracer_.tensor(addPort(path, *stored));
    if (first.kind != next.kind || first.items.size() != next.items.size()) return first;
    if (first.is(Kind::List) || first.is(Kind::Dict)) {
      return tracer_.held(first.kind, carry(path, first.items[0], next.items[0], isUnfilled));
    }
    if (!first.is(Kind::Tuple)) return first;
    Values items;
    for (size_t at = 0; at < first.items.size(); ++at) {
      const std::string inner = format("{}.{}", path, at);
      items.push_back(isUnfilled ? carryUnfilled(inner, next.items[at])
                                 : carry(inner, first.items[at], next.items[at]));
    }
    Value tuple = tracer_.tuple(items);
    tuple.text = first.text;
    return tuple;
  }

  void setNext(const Value& start, const Value& next) {
    if (next.is(Kind::Unknown)) refuse("{}", next.text);
    if (start.is(Kind::Maybe)) {
      const Tensor* literal = next.is(Kind::Tensor) ? next.term.literal() : nullptr;
      const bool isAbsent = next.is(Kind::None) || (literal != nullptr && literal->size() == 0);
      start.term->negationOf->source->next =
          next.is(Kind::Maybe) ? negate(next.term) : tracer_.termOf(Value::ofBool(!isAbsent));
      if (!isAbsent) setNext(start.items[0], next.is(Kind::Maybe) ? next.items[0] : next);
    } else if (start.kind != next.kind) {
      refuse("{} and then {}", start.describe(), next.describe());
    } else if (start.term && start.term->source != nullptr) {
      start.term->source->next = next.isNumber() ? tracer_.termOf(next) : next.term;
    } else if (start.items.size() != next.items.size()) {
      refuse("a length that changes");
    } else if (!start.items.empty()) {
      for (size_t at = 0; at < start.items.size(); ++at) setNext(start.items[at], next.items[at]);
    } else if (!isSame(start, next)) {
      refuse("{} that changes", start.describe());
    }
  }

  Tracer& tracer_;
  Vector<Carried> carried_;
};

/// Says whether there was any: None gives no output, and no place in a list.
bool addOutputs(Tracer& tracer, const Value& value, models::Path path) {
  const Tracer::Descent descent(tracer);
  if (value.is(Kind::None)) return false;
  if (value.is(Kind::Maybe) && value.items[1].is(Kind::None)) {
    tracer.supportOnly(negate(value.term), "None as an output");
    return addOutputs(tracer, value.items[0], path);
  }
  const Value content = value.isListOrTuple() || value.is(Kind::Dict) ? tracer.contentOf(value) : value;
  if (content.is(Kind::Sequence)) refuse("{}", content.describe());
  if (!content.is(Kind::Tuple)) {
    const Value leaf =
        tracer.deciding([&] { return content.is(Kind::Vector) ? content.term : tracer.termOf(content); });
    tracer.draft.addOutput(path, leaf.is(Kind::Data) ? leaf.term : tracer.termOf(leaf));
    return true;
  }
  size_t count = 0;
  path.emplace_back();
  for (size_t at = 0; at < content.items.size(); ++at) {
    path.back() = count;
    if (value.is(Kind::Dict)) {
      const Value& key = content.items[at++];
      path.back() = key.is(Kind::Text) ? std::string(key.text) : format("{}", key.real);
    }
    if (addOutputs(tracer, content.items[at], path)) ++count;
  }
  return count > 0;
}

}  // namespace

Value storedTensor(Tracer& tracer, const std::string& path, const Tensor& tensor, TensorRole role) {
  Draft& draft = tracer.draft;
  const bool isVariable = role != TensorRole::Constant && isFloat(tensor.dtype()) && tensor.size() > 0;
  const Value value =
      tracer.tensor(isVariable ? draft.variable(path, tensor, role == TensorRole::Parameter)
                               : draft.constant(tensor.converted(models::computedDtype(tensor.dtype()))));
  value.cell->path = path;
  return value;
}

void addPath(const Value& stored, const std::string& path, TensorRole role) {
  const Term term = stored.cell->content.term;
  if (role != TensorRole::Constant && !term->key.empty() && term->key != path)
    term->otherKeys.push_back(path);
}

Value inputOf(Tracer& tracer, Kind kind, models::Path path, models::ValueType type) {
  if (kind != Kind::Tensor)
    return Value::of(kind, tracer.draft.addPort(std::move(path), {dtypeOfKind(kind), {}}).term);
  const Value tensor = tracer.tensor(tracer.draft.addPort(std::move(path), std::move(type)).term);
  // It is there from the start, even if the code comes to ask for it only later.
  tensor.cell->birth = 0;
  return tensor;
}

models::Model translateMethod(Tracer& tracer, const Tracer::Action& method) {
  States states(tracer);
  try {
    const Value result = tracer.rehearse(method, [&](const Vector<Cell*>& cells, const Values& contents) {
      return !states.addChanged(cells, contents);
    });
    tracer.checkSupported();
    try {
      addOutputs(tracer, result, {"output"});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      tracer.noteUnsupported("an output with " + error.message());
    }
  } catch (const Raised& raised) {
    tracer.checkSupported();
    refuse("the model raises an exception in every call: {}", raised.message.text);
  }
  states.setNextValues();
  return tracer.finish();
}

}  // namespace reflexarc::torch
