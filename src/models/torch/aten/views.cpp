// Operators whose result shows the memory of their first argument, so that a write to either changes both.
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// The same elements in the same order, in another shape. Of a tensor that is not contiguous, only some of
/// these are views, and the others copy.
Value reshaped(const Call& call, View::Read read, bool mayCopy = false) {
  if (mayCopy && !call.tracer.isContiguous(call[0])) return read(call.tensor(0));
  const auto write = [](Term base, Term elements) { return elements.reshape(base.shape()); };
  return call.tracer.view(call[0], std::move(read), write, true);
}

Value strided(const Call& call, View::Read read) {
  return call.tracer.view(call[0], std::move(read), {}, false);
}

bool isKnownToBe(Term term, int64_t value) {
  return term.literal() != nullptr && term.literal()->integer(0) == value;
}

/// `base` with `part` in place of as many entries of an axis, from `start` on.
Term spliced(Term base, Term axis, Term start, Term part) {
  const Term before = base.slice(axis, 0, start);
  return concat({before, part, base.slice(axis, before.size(axis) + part.size(axis), kEnd)}, axis);
}

Value sliceOf(Tracer& tracer, const Value& x, Term axis, Term start, Term end, Term step) {
  const bool isDense = isKnownToBe(step, 1);
  const bool isWhole = isDense && isKnownToBe(start, 0) && isKnownToBe(end, kEnd);
  View::Write write;
  if (isDense && !start->dependsOnData) {
    write = [=](Term base, Term part) { return isWhole ? part : spliced(base, axis, start, part); };
  }
  return tracer.view(
      x, [=](Term base) { return base.slice(axis, start, end, step); }, write,
      isWhole || (isDense && isKnownToBe(axis, 0)));
}

Value sliceOf(Tracer& tracer, const Value& x, Term axis, Term start, Term end) {
  return sliceOf(tracer, x, axis, start, end, integer(1));
}

Value selectOf(Tracer& tracer, const Value& x, Term axis, Term index) {
  View::Write write;
  if (!index->dependsOnData) {
    write = [=](Term base, Term part) { return spliced(base, axis, index, part.unsqueeze(axis)); };
  }
  return tracer.view(
      x, [=](Term base) { return base.take(axis, index); }, write, isKnownToBe(axis, 0));
}

Value slice(const Call& call) {
  return sliceOf(call.tracer, call[0], call.integer(1, 0), call.integer(2, 0), call.integer(3, kEnd),
                 call.integer(4, 1));
}

Value narrow(const Call& call) {
  const Term given = call.integer(2);
  const Term start = where(less(given, 0), given + call.tensor(0).size(call.integer(1)), given);
  return sliceOf(call.tracer, call[0], call.integer(1), start, start + call.integer(3));
}

/// `slice_scatter` and `select_scatter`: a copy with one view of it written.
Value scatterInto(const Call& call) {
  Values arguments = {call.tracer.tensor(call.tensor(0))};
  for (size_t at = 2; at < call.count(); ++at) arguments.push_back(call[at]);
  const Value part = callOperator(call.tracer, call.name == "slice_scatter" ? "slice" : "select", arguments);
  callOperator(call.tracer, "copy_", part, call[1]);
  return arguments[0];
}

/// A list whose length follows from a shape, and whose items are views.
Value pieces(const Call& call, Term sequence, const std::function<Value(Term index)>& piece) {
  Tracer& tracer = call.tracer;
  const Value list = tracer.held(Kind::List, Value::of(Kind::Sequence, sequence));
  list.cell->supply = [&tracer, sequence, piece](const Value& key) {
    const Term index = tracer.termOf(key);
    const bool isFromFront = key.isKnownNumber() && key.integer >= 0;
    return piece(isFromFront ? index : where(less(index, 0), index + sequence.op("SequenceLength"), index));
  };
  return list;
}

Value split(const Call& call) {
  Tracer& tracer = call.tracer;
  const Value& x = call[0];
  const Term axis = call.integer(2, 0);
  if (call[1].isListOrTuple()) {
    Values parts;
    Term start = integer(0);
    for (const Value& size : tracer.itemsOf(call[1])) {
      const Term end = start + tracer.termOf(size);
      parts.push_back(sliceOf(tracer, x, axis, start, end));
      start = end;
    }
    tracer.require(equal(start, call.tensor(0).size(axis)),
                   "the sizes of a split do not add up to the size of its axis");
    return tracer.list(parts);
  }
  const Term given = call.integer(1);
  const bool isCount = call.name.ends_with("chunk");
  const Term size = isCount ? maximum((call.tensor(0).size(axis) + given - 1) / given, 1) : given;
  return pieces(call, call.tensor(0).op("SplitToSequence", {size}, {{"axis", axis}}),
                [&tracer, x, axis, size](Term index) {
                  return sliceOf(tracer, x, axis, index * size, (index + 1) * size);
                });
}

Value unbind(const Call& call) {
  const Term axis = call.integer(1, 0);
  return pieces(
      call, call.tensor(0).op("SplitToSequence", {}, {{"axis", axis}, {"keepdims", 0}}),
      [&tracer = call.tracer, x = call[0], axis](Term index) { return selectOf(tracer, x, axis, index); });
}

Value reshape(const Call& call) {
  if (call[1].isNumber()) refuse("a dtype");
  const Term shape = call.isTensor(1) ? call.tensor(1).shape() : call.integers(1);
  return reshaped(
      call, [=](Term x) { return x.reshape(shape); }, call.name.starts_with("reshape"));
}

Value flatten(const Call& call) {
  const Term first = call.integer(1, 0);
  const Term last = call.integer(2, -1);
  return reshaped(
      call, [=](Term x) { return x.merge(first, last); }, true);
}

Value unflatten(const Call& call) {
  const Term axis = call.integer(1);
  const Term sizes = call.integers(2);
  return reshaped(call, [=](Term x) { return x.unmerge(axis, sizes); });
}

/// An axis whose size is not 1 stays.
Value squeeze(const Call& call) {
  if (!call.has(1)) return reshaped(call, [](Term x) { return x.op("Squeeze"); });
  const Term axes = call.integers(1);
  return reshaped(call, [=](Term x) {
    const Term shape = x.shape();
    const Term all = scalar(1, Dtype::Bool).expand(shape.shape());
    return x.reshape(
        shape.op("Compress", all.op("ScatterElements", {axes, negate(equal(shape.take(0, axes), 1))})));
  });
}

Value unsqueeze(const Call& call) {
  const Term axis = call.integer(1);
  return reshaped(call, [=](Term x) { return x.unsqueeze(axis); });
}

Value transpose(const Call& call) {
  const Term first = call.integer(1, -2);
  const Term second = call.integer(2, -1);
  return call.tracer.view(
      call[0], [=](Term x) { return x.swap(first, second); },
      [=](Term, Term elements) { return elements.swap(first, second); }, false);
}

Value permute(const Call& call) {
  const Term order = call.integers(1);
  return strided(call, [=](Term x) { return x.permute(remainder(order, x.rank())); });
}

Value moveAxis(const Call& call) {
  const Term from = call.integers(1).item();
  const Term to = call.integers(2).item();
  return strided(call, [=](Term x) { return x.move(from, to); });
}

Value expand(const Call& call) {
  const Term sizes = call.isTensor(1) ? call.tensor(1).shape() : call.integers(1);
  const Term shape = where(less(sizes, 0), 1, sizes);
  return strided(call, [=](Term x) { return x.expand(shape); });
}

/// Sliding windows along one axis, each along a new last axis.
Value unfold(const Call& call) {
  const Term axis = call.tensor(0).axis(call.integer(1));
  const Term size = call.integer(2);
  const Term step = call.integer(3);
  return strided(call, [=](Term x) {
    const Term starts = range(0, (x.size(axis) - size) / step + 1) * step;
    return x.take(axis, starts.unsqueeze(1) + range(0, size)).move(axis + 1, -1);
  });
}

Value diagonal(const Call& call) {
  const Term offset = call.integer(1, 0);
  const Term rowAxis = call.tensor(0).axis(call.integer(2, 0));
  const Term columnAxis = call.tensor(0).axis(call.integer(3, 1));
  return strided(call, [=](Term x) {
    const Term columns = x.size(columnAxis);
    const Term row = maximum(offset.op("Neg"), 0);
    const Term column = maximum(offset, 0);
    const Term steps = range(0, minimum(x.size(rowAxis) - row, columns - column));
    const Term last = x.move(rowAxis, -1).move(columnAxis - less(rowAxis, columnAxis).castLike(offset), -1);
    return last.merge(-2, -1).take(-1, (steps + row) * columns + steps + column);
  });
}

Value detach(const Call& call) {
  if (call.isInPlace) return call[0];
  return call.tracer.view(
      call[0], [](Term x) { return x.literal() != nullptr ? x : x.op("StopGradient"); },
      [](Term, Term elements) { return elements; }, true);
}

Value contiguous(const Call& call) { return call.tracer.isContiguous(call[0]) ? call[0] : call.tensor(0); }

constexpr AtenOperator kOperators[] = {
    {"slice", "self dim start end step", slice},
    {"select", "self dim index",
     [](const Call& call) { return selectOf(call.tracer, call[0], call.integer(1), call.integer(2)); }},
    {"narrow", "self dim start length", narrow},
    {"slice_scatter select_scatter", "self src dim start|index end step", scatterInto},
    {"split split_with_sizes unsafe_split unsafe_split_with_sizes chunk unsafe_chunk",
     "self split_size|chunks dim", split},
    {"unbind", "self dim", unbind},
    {"view _unsafe_view view_as reshape reshape_as", "self size|shape", reshape},
    {"flatten ravel", "self start_dim end_dim", flatten},
    {"unflatten", "self dim sizes", unflatten},
    {"squeeze", "self dim", squeeze},
    {"unsqueeze", "self dim", unsqueeze},
    {"transpose swapaxes swapdims mT", "self dim0 dim1", transpose},
    {"t numpy_T", "self",
     [](const Call& call) { return strided(call, [](Term x) { return x.op("Transpose"); }); }},
    {"permute", "self dims", permute},
    {"movedim moveaxis", "self source destination", moveAxis},
    {"expand expand_as broadcast_to", "self size", expand},
    {"unfold", "self dimension size step", unfold},
    {"diagonal", "self offset dim1 dim2", diagonal},
    {"detach data", "self", detach},
    {"contiguous", "self", contiguous},
    {"alias cpu cuda lift_fresh resolve_conj resolve_neg positive", "self",
     [](const Call& call) { return call[0]; }},
};

}  // namespace

AtenOperators viewOperators() { return kOperators; }

}  // namespace reflexarc::torch
