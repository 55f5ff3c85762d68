// Tensor lists, and the tensor arrays of TensorFlow 1. An array's handle is ignored: its flow is the list.
#include "models/tensorflow/lists.h"

#include "core/limits.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

using Kind = Item::Kind;

/// `elementShape` may have unknown sizes, or be a scalar for an unknown rank.
Item blankList(const Call& call, const Operand& length, const Term& elementShape, Dtype dtype) {
  const Term known =
      op("Slice", {elementShape.asSizes(), Dims{0}, elementShape.rank() * static_cast<double>(kMaxRank)});
  const Term shape = concat({length, where(less(known, 0.0), 1.0, known)});
  Item list(Kind::List, op("Expand", {call.term(call.builder.scalar(0, dtype)), shape}));
  list.isBlank = true;
  return list;
}

Item withElements(Item list, const Term& elements) {
  list.value = elements;
  list.writes.clear();
  return list;
}

/// Pads with zeros or crops.
Term resized(const Term& elements, const Term& length) {
  return op("Pad", {elements, concat({Dims{0}, length - elements.size(0)}), Term(), Dims{0}});
}

/// The elements of `list`, ready to take `rows` at `indices`.
Term makeRoom(Term elements, const Item& list, const Term& indices, const Term& rows) {
  if (list.isBlank) elements = op("Expand", {alignFront(elements, rows), concat({Dims{1}, rows.shape(1)})});
  if (!list.grows) return elements;
  return resized(elements, reduce("ReduceMax", concat({elements.size(0), indices + 1.0}), Dims{0}, true));
}

Term withRows(const Term& elements, const Item& list, const Term& indices, const Term& rows) {
  return scatter(makeRoom(elements, list, indices, rows), indices.unsqueeze(-1), rows, "Update");
}

/// The operators on arrays take the list last.
bool isOnArray(const Call& call) { return call.node.op.starts_with("TensorArray"); }

const Item& listOf(const Call& call) {
  return call.item(isOnArray(call) ? call.inputs.size() - 1 : 0, Kind::List);
}

Term elementsOf(const Call& call) { return call.translation.elementsOf(listOf(call)); }

Item array(Call& call) {
  const std::optional<Shape>& shape = call.node["element_shape"].shape;
  Item list = blankList(call, call[0].asSizes(), call.term(call.builder.integers(shape.value_or(Shape{}))),
                        call.dtype("dtype"));
  list.grows = call.node.flag("dynamic_size");
  return call.outputs(Items{{}, list});
}

Item setItem(Call& call) {
  Item list = listOf(call);
  call.translation.spend(list.writes.size() / kMaxNesting);
  list.writes.push_back({call[1], call[2]});
  list.grows |= call.node.flag("resize_if_index_out_of_bounds");
  return list;
}

Item scatterInto(const Call& call, Item list, const Term& indices, const Term& rows) {
  const Term elements = withRows(call.translation.elementsOf(list), list, indices.asSizes(), rows);
  list.isBlank = false;
  return withElements(list, elements);
}

Item scatterIntoNew(Call& call) {
  const Term length =
      call.has(3) ? op("Max", {call[3].asSizes(), 0.0}) : call.term(call.builder.integers({0}));
  Item list = blankList(call, length, call[2], call.dtype("element_dtype"));
  list.grows = true;
  return scatterInto(call, list, call[1], call[0]);
}

Item pushBack(Call& call) {
  Item list = listOf(call);
  list.grows = true;
  return scatterInto(call, list, elementsOf(call).size(0), call[1].unsqueeze(0));
}

Item popBack(Call& call) {
  const Term elements = elementsOf(call);
  return call.outputs(Items{withElements(listOf(call), elements.slice(0, 0, -1)), elements.select(0, -1)});
}

Term joinFirstAxes(const Term& x) { return reshape(x, concat({x.size(0) * x.size(1), x.shape(2)})); }

Item concatenate(Call& call) {
  const Term elements = elementsOf(call);
  return call.outputs(Terms{joinFirstAxes(elements), op("Expand", {elements.size(1), elements.size(0)})});
}

constexpr Operator kOperators[] = {
    {"EmptyTensorList",
     [](Call& call) { return blankList(call, Dims{0}, call[0], call.dtype("element_dtype")); }},
    {"TensorArrayCloseV3", [](Call&) { return Item(); }},
    {"TensorArrayConcatV3", concatenate, false, "value lengths"},
    {"TensorArrayGatherV3 TensorArrayReadV3 TensorListGather TensorListGetItem",
     [](Call& call) -> Item { return gather(elementsOf(call), call[1]); }},
    {"TensorArrayScatterV3", [](Call& call) { return scatterInto(call, listOf(call), call[1], call[2]); }},
    {"TensorArraySizeV3 TensorListLength",
     [](Call& call) -> Item { return elementsOf(call).shape().select(0, 0).cast(Dtype::Int32); }},
    {"TensorArrayV3", array, false, "handle flow"},
    {"TensorArrayWriteV3 TensorListSetItem", setItem},
    {"TensorListConcat TensorListConcatV2", concatenate, false, "tensor lengths"},
    {"TensorListElementShape",
     [](Call& call) -> Item {
       return elementsOf(call).shape(1).cast(call.dtype("shape_type", Dtype::Int32));
     }},
    {"TensorListFromTensor", [](Call& call) { return Item(Kind::List, call[0]); }},
    {"TensorListPopBack", popBack, false, "output_handle tensor"},
    {"TensorListPushBack", pushBack},
    {"TensorListReserve",
     [](Call& call) { return blankList(call, call[1].asSizes(), call[0], call.dtype("element_dtype")); }},
    {"TensorListResize",
     [](Call& call) { return withElements(listOf(call), resized(elementsOf(call), call[1].asSizes())); }},
    {"TensorListScatter TensorListScatterV2", scatterIntoNew},
    {"TensorListScatterIntoExistingList",
     [](Call& call) { return scatterInto(call, listOf(call), call[2], call[1]); }},
    {"TensorListStack", [](Call& call) -> Item { return elementsOf(call); }},
};

}  // namespace

Operators listOperators() { return kOperators; }

Term applyWrites(const Item& list) {
  Term elements = list.value;
  for (const Item::Write& write : list.writes) {
    elements = withRows(elements, list, write.index.asSizes(), write.element.unsqueeze(0));
  }
  return elements;
}

void logWrites(const Item& list, Terms& outputs) {
  Terms indices;
  Terms elements;
  for (const Item::Write& write : list.writes) {
    indices.push_back(write.index);
    elements.push_back(write.element);
  }
  outputs.push_back(stack(indices));
  outputs.push_back(stack(elements));
}

Item afterLoggedWrites(const Term& elements, Item list, const Term& indices, const Term& written) {
  const Term places = indices.asSizes();
  const Term rows = joinFirstAxes(written);
  const Term old = makeRoom(elements, list, places, rows);
  // Each element comes from the last write to its place. A scatter would send gradients to the others too.
  const Term sources =
      scatter(countTo(old.size(0)), places.unsqueeze(-1), countTo(places.shape()) + old.size(0), "Max");
  list.isBlank = false;
  return withElements(list, gather(concat({old, rows}), sources));
}

}  // namespace reflexarc::tensorflow
