// Resource variables, and the reference variables of TensorFlow 1.
#include "io/scanning.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

Item handle(Call& call) {
  const std::string_view shared = call.node.text("shared_name");
  return call.translation.handle(shared.empty() ? call.node.name : shared);
}

/// Gives the new value, as the operators on reference variables do.
Item assign(const Call& call, const Item& value) {
  call.translation.write(*call.item(0, Item::Kind::Handle).variable, value);
  return value;
}

Item scatterRows(Call& call) {
  const Term updates = op("Expand", {call[2], concat({call[1].shape(), call[0].shape(1)})});
  return assign(call, scatter(call[0], call[1].unsqueeze(-1), updates, textAfter(call.node.op, "Scatter")));
}

Item scatterElements(Call& call) {
  return assign(call, scatter(call[0], call[1], call[2], textAfter(call.node.op, "ScatterNd")));
}

Item gatherRows(Call& call) {
  const int64_t batchRank = call.node.integer("batch_dims");
  return gatherAlong(call[0], call[1], call.term(call.builder.integer(batchRank)), batchRank);
}

constexpr Operator kOperators[] = {
    {"Assert DisableCopyOnRead FakeParam NoOp OptionalFromValue OptionalNone PrintV2",
     [](Call&) { return Item(); }},
    {"Assign AssignVariableOp",
     [](Call& call) { return assign(call, call.item(1).is(Item::Kind::Handle) ? call[1] : call.item(1)); }},
    {"AssignAdd AssignAddVariableOp", [](Call& call) { return assign(call, call[0] + call[1]); }},
    {"AssignSub AssignSubVariableOp", [](Call& call) { return assign(call, call[0] - call[1]); }},
    {"IsVariableInitialized VarIsInitializedOp",
     [](Call& call) -> Item { return call.term(call.builder.scalar(1, Dtype::Bool)); }},
    {"ReadVariableOp", [](Call& call) -> Item { return call[0]; }},
    {"ResourceGather", gatherRows},
    {"ResourceScatterAdd ResourceScatterMax ResourceScatterMin ResourceScatterMul ResourceScatterSub "
     "ResourceScatterUpdate ScatterAdd ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate",
     scatterRows},
    {"ResourceScatterNdAdd ResourceScatterNdMax ResourceScatterNdMin ResourceScatterNdSub "
     "ResourceScatterNdUpdate "
     "ScatterNdAdd ScatterNdSub ScatterNdUpdate",
     scatterElements},
    {"ResourceStridedSliceAssign StridedSliceAssign",
     [](Call& call) { return assign(call, assignSlice(call, call[0])); }},
    {"VarHandleOp Variable VariableV2", handle},
};

}  // namespace

Operators variableOperators() { return kOperators; }

}  // namespace reflexarc::tensorflow
