#include "io/json.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {
namespace {

/// The tensors of `x[:, a, b]`, each with its axis.
using Subscripts = Vector<std::pair<int64_t, Term>>;

Subscripts subscriptsOf(const Call& call) {
  Subscripts subscripts;
  int64_t axis = 0;
  for (const Value& item : call.tracer.itemsOf(call[1])) {
    if (!item.is(Kind::None)) subscripts.emplace_back(axis, call.tracer.termOf(item));
    ++axis;
  }
  if (subscripts.empty()) refuse("no index");
  return subscripts;
}

Term truePlaces(Term mask) { return mask.flat().op("NonZero").flat(); }

/// NumPy's advanced indexing. A mask of several axes must be the only subscript.
Term subscript(Term x, const Subscripts& subscripts) {
  const int64_t first = subscripts[0].first;
  if (subscripts.size() == 1) {
    const Term index = subscripts[0].second;
    return either(
        index.isOf(Dtype::Bool),
        [&] { return x.merge(first, index.rank() + first - 1).take(first, truePlaces(index)); },
        [&] { return x.take(first, index.cast(Dtype::Int64)); });
  }
  Terms indices;
  Term widest = integer(0);
  for (const auto& [axis, given] : subscripts) {
    const Term index = given;
    x = x.move(axis, std::ssize(indices));
    indices.push_back(either(
        index.isOf(Dtype::Bool), [&] { return index.op("NonZero").squeeze(0); },
        [&] { return index.cast(Dtype::Int64); }));
    widest = widest.expand(indices.back().shape());
  }
  for (Term& index : indices) index = index.expand(widest.shape());
  const Term picked = x.op("GatherND", stack(indices, -1));
  // Subscripts that stand side by side keep their place. Otherwise their axes come first.
  if (subscripts.back().first - first >= std::ssize(subscripts)) return picked;
  const Term count = widest.rank();
  return picked.permute(
      concat({range(count, count + first), range(0, count), range(count + first, picked.rank())}));
}

Term placesIn(Term x) { return range(0, x.count()).reshape(x.shape()); }

/// `x` with `values` at those of its flat `places`.
Term put(Term x, Term places, Term values, const char* reduction) {
  const std::initializer_list<Term> change = {places.flat(),
                                              values.castLike(x).expand(places.shape()).flat()};
  return x.flat().op("ScatterElements", change, {{"reduction", reduction}}).reshape(x.shape());
}

Value indexPut(const Call& call) {
  const Term x = call.tensor(0);
  const Term values = call.tensorLike(2, x);
  const Subscripts subscripts = subscriptsOf(call);
  const bool adds = call.flag(3);
  const auto scatter = [&] {
    return put(x, subscript(placesIn(x), subscripts), values, adds ? "add" : "none");
  };
  if (subscripts.size() > 1 || adds) return scatter();
  // One value under a mask needs no count of its places, which would differ from call to call.
  const int64_t axis = subscripts[0].first;
  const Term mask = subscripts[0].second;
  const auto fill = [&] {
    const Term ones = x.shapeFrom(mask.rank() + axis) * 0 + 1;
    return where(mask.reshape(concat({mask.shape(), ones})), values.item(), x);
  };
  return either(mask.isOf(Dtype::Bool).op("And", equal(values.count(), 1)), fill, scatter);
}

/// `index_add`, `index_copy` and `index_fill`.
Value putAlongAxis(const Call& call) {
  const Term x = call.tensor(0);
  const Term values = call.has(4) ? call.tensorLike(3, x) * call.tensorLike(4, x) : call.tensor(3);
  return put(x, placesIn(x).take(call.integer(1), call.indices(2).flat()), values,
             call.name == "index_add" ? "add" : "none");
}

Value scatter(const Call& call) {
  constexpr const char* kReductions[] = {"none", "add", "add", "mul", "mul", "max", "min"};
  const std::string_view reduce = call.name == "scatter_add" ? "add" : call.text(4, "none");
  const int reduction = indexOfWord("none add sum multiply prod amax amin", reduce);
  if (reduction < 0 || !call.flag(5, true)) refuse("the reduction {}", reduce);
  const Term x = call.tensor(0);
  const Term index = call.indices(2);
  const Term shape = index.shape();
  const Term given = call.tensorLike(3, x);
  // The source may be larger than the index.
  const Term source = call.isTensor(3) ? given.op("Slice", {shape * 0, shape}) : given.expand(shape);
  return x.op("ScatterElements", {index, source},
              {{"axis", call.integer(1)}, {"reduction", kReductions[reduction]}});
}

Value gather(const Call& call) {
  return call.tensor(0).op("GatherElements", {call.indices(2)}, {{"axis", call.integer(1)}});
}

Value takeAlong(const Call& call) {
  if (!call.has(2)) return call.tensor(0).flat().take(0, call.indices(1).flat());
  const Term axis = call.integer(2);
  const auto withOne = [&](Term x) { return x.shape().op("ScatterElements", {axis.flat(), integers({1})}); };
  const Term index = call.indices(1).expand(withOne(call.tensor(0)));
  return call.tensor(0).expand(withOne(index)).op("GatherElements", {index}, {{"axis", axis}});
}

Value maskedSelect(const Call& call) {
  const Term x = call.tensor(0).expand(call.tensor(1).shape());
  return x.flat().take(0, truePlaces(call.mask(1).expand(x.shape())));
}

Value embedding(const Call& call) {
  const Term table = call.tensor(0);
  const Term index = call.indices(1);
  // An embedding does not count from the end, so a negative index is sent out of range.
  return table.take(0, where(less(index, 0), index - table.size(0), index));
}

Value oneHot(const Call& call) {
  const Term index = call.indices(0);
  const bool isCounted = !call.has(1) || (call[1].isKnownNumber() && call[1].integer < 0);
  const Term count = isCounted ? index.reduce("ReduceMax", Term(), false) + 1 : call.integer(1);
  return equal(index.unsqueeze(-1), range(0, count)).cast(Dtype::Int64);
}

constexpr AtenOperator kOperators[] = {
    {"index _unsafe_index", "self indices",
     [](const Call& call) -> Value { return subscript(call.tensor(0), subscriptsOf(call)); }},
    {"index_put _index_put_impl", "self indices values accumulate unsafe", indexPut},
    {"index_select", "self dim index",
     [](const Call& call) -> Value { return call.tensor(0).take(call.integer(1), call.indices(2).flat()); }},
    {"index_add index_copy index_fill", "self dim index source|value alpha", putAlongAxis},
    {"gather", "self dim index", gather},
    {"take_along_dim", "self indices dim", takeAlong},
    {"take", "self index",
     [](const Call& call) -> Value { return call.tensor(0).flat().take(0, call.indices(1)); }},
    {"scatter scatter_add scatter_reduce", "self dim index src|value reduce include_self", scatter},
    {"masked_select", "self mask", maskedSelect},
    {"nonzero argwhere", "self",
     [](const Call& call) -> Value { return call.tensor(0).op("NonZero").op("Transpose"); }},
    {"embedding", "weight indices padding_idx scale_grad_by_freq sparse", embedding},
    {"one_hot", "self num_classes", oneHot},
};

}  // namespace

AtenOperators indexingOperators() { return kOperators; }

}  // namespace reflexarc::torch
