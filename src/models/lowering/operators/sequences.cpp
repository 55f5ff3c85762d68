#include <algorithm>

#include "graph/primitive.h"
#include "models/lowering/lowering.h"

// Exporters use sequences for Python lists. Here one is a node that only holds its items as inputs, and that
// no plan ever sees.
namespace reflexarc::models {
namespace {

constexpr Primitive kSequence{.name = "sequence", .flags = Primitive::kPinned};

Value sequenceOf(const Call& call, Values items) {
  constexpr int64_t kItemsPerNode = 16;
  call.lowering().spend(std::ssize(items) / kItemsPerNode);
  return applyTyped(kSequence, std::move(items), {}, {TensorType{}})[0];
}

const Values& itemsOf(const Call& call) {
  if (!isSequence(call[0]) || isSequence(call[1]) || isSequence(call[2])) {
    fail(ErrorCode::Format, "its first input, and only that, must be a sequence");
  }
  return call[0]->inputs;
}

/// `count` is how many places there are.
size_t positionOf(const Call& call, size_t input, size_t count) {
  const int64_t given = call.demandInteger(input);
  const int64_t position = given < 0 ? given + std::ssize(itemsOf(call)) : given;
  if (position < 0 || position >= static_cast<int64_t>(count)) {
    fail(ErrorCode::Index, "position {} is outside a sequence of {}", given, itemsOf(call).size());
  }
  return position;
}

Value insert(Call& call) {
  const Values& items = itemsOf(call);
  const size_t at = call.has(2) ? positionOf(call, 2, items.size() + 1) : items.size();
  return sequenceOf(call, joinValues(joinValues(subValues(items, 0, at), {call[1]}), subValues(items, at)));
}

Value concat(Call& call) {
  const Values& items = itemsOf(call);
  if (items.empty()) fail(ErrorCode::Shape, "the sequence is empty");
  return (call.flag("new_axis") ? ops::stack : ops::concat)(items, call.integer("axis"));
}

Value split(Call& call) {
  const int64_t axis = call.axis(0);
  if (call.has(1) && call[1].rank() > 0)
    return sequenceOf(call, ops::split(call[0], call.demandIntegers(1), axis));
  const int64_t size = call[0].dim(axis);
  const int64_t part = call.has(1) ? std::min(call.demandInteger(1), size + 1) : 1;
  if (part < 1) fail(ErrorCode::Shape, "cannot split into parts of {}", part);
  call.lowering().spend(size / part);
  const bool keepsAxis = call.has(1) || call.flag("keepdims", true);
  Values items;
  for (int64_t at = 0; at < size; at += part) {
    items.push_back(keepsAxis ? ops::slice(call[0], axis, at, at + part) : ops::select(call[0], axis, at));
  }
  return sequenceOf(call, items);
}

constexpr uint8_t kTakesSequences = Operator::kTakesSequences;

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", concat, 1, 1, "axis:i! new_axis:i", 1, kTakesSequences},
    {"SequenceAt", [](Call& call) { return itemsOf(call)[positionOf(call, 1, itemsOf(call).size())]; }, 2, 2,
     "", 1, kTakesSequences},
    {"SequenceConstruct", [](Call& call) { return sequenceOf(call, call.inputs()); }, 1, Operator::kAny},
    {"SequenceEmpty", [](Call& call) { return sequenceOf(call, {}); }, 0, 0, "dtype:d"},
    {"SequenceInsert", insert, 2, 3, "", 1, kTakesSequences},
    {"SequenceLength", [](Call& call) { return asScalar(ops::integers({std::ssize(itemsOf(call))})); }, 1, 1,
     "", 1, kTakesSequences | Operator::kNoGradient},
    {"SplitToSequence", split, 1, 2, "axis:i keepdims:i"},
};

}  // namespace

bool isSequence(const Value& value) { return value && value->is(kSequence); }

Operators sequenceOperators() { return kOperators; }

}  // namespace reflexarc::models
