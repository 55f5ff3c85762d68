// Loops whose count of trips is decided at run time.
#include "core/limits.h"
#include "graph/ops/bodies.h"
#include "graph/ops/rules.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

constexpr int64_t kMostUnrolledTrips = 10'000;

size_t carriedCountOf(const Node& node) { return node.as<prim::Looping>().carriedCount; }

Types inferLoop(const Node& node) {
  Types types = typesOf(node.attributes.bodies[0].outputs);
  types[0] = {Dtype::Int64, {}};
  for (size_t i = 1 + carriedCountOf(node); i < types.size(); ++i) {
    types[i].shape = insertDim(types[i].shape, 0, node.as<prim::Looping>().scanRows);
  }
  return types;
}

/// A loop node's inputs and body, from a step that may use outer values.
struct LoopParts {
  LoopParts(const Value& maxTrips, const Value& proceed, const Values& carried, const LoopStep& step)
      : inputs(joinValues(
            {reshape(cast(maxTrips, Dtype::Int64), {}), reshape(cast(proceed, Dtype::Bool), {})}, carried)),
        carriedCount(carried.size()) {
    Values parameters;
    for (const Value& input : inputs) parameters.push_back(placeholder(input.type()));
    body = buildBody([&] {
      Values outputs = step(parameters);
      if (outputs.size() <= carriedCount) fail(ErrorCode::Structure, "a loop's step gives too few values");
      outputs[0] = reshape(cast(outputs[0], Dtype::Bool), {});
      return outputs;
    });
    for (size_t i = 0; i < carriedCount; ++i) {
      if (body.outputs[1 + i].type() != carried[i].type()) {
        fail(ErrorCode::Shape, "a loop turns a carried {} into {}", carried[i].type().text(),
             body.outputs[1 + i].type().text());
      }
    }
    body.parameters = parameters;
    const Values captures = capturesOf({body}).values;
    body.parameters = joinValues(parameters, captures);
    inputs = joinValues(inputs, captures);
  }

  Values apply(size_t outputCount, int64_t scanRows) const {
    Body part = body;
    part.outputs.resize(outputCount);
    return applyAll(prim::kLoop, inputs,
                    {.settings = prim::Looping{carriedCount, scanRows}, .bodies = {part}});
  }

  Values inputs;
  size_t carriedCount;
  Body body;
};

bool isAlwaysTrue(const Value& flag) {
  const std::optional<Tensor> known = tryConstant(flag);
  return known && known->integer(0) != 0;
}

int64_t demandTrips(const LoopParts& parts) {
  Value next = parts.body.outputs[0];
  while (next->primitive->has(Primitive::kView)) next = next->inputs[0];
  const bool runsToTheEnd =
      isAlwaysTrue(parts.inputs[1]) && (next == parts.body.parameters[1] || isAlwaysTrue(next));
  const int64_t trips =
      demand(runsToTheEnd ? parts.inputs[0] : parts.apply(1 + parts.carriedCount, 0)[0]).integer(0);
  if (trips > kMaxLoopTrips) fail(ErrorCode::Limit, "the loop does not end within {} trips", kMaxLoopTrips);
  return std::max<int64_t>(trips, 0);
}

Values unroll(const Node& node) {
  const int64_t trips = demand(Value(node, 0)).integer(0);
  if (trips > kMostUnrolledTrips) {
    fail(ErrorCode::Limit, "a gradient unrolls a loop of {} trips, past the limit of {}", trips,
         kMostUnrolledTrips);
  }
  const size_t firstScan = 1 + carriedCountOf(node);
  Values arguments = node.inputs;
  Vector<Values> scans(node.types.size());
  for (int64_t trip = 0; trip < trips; ++trip) {
    arguments[0] = scalar(static_cast<double>(trip), Dtype::Int64);
    arguments[1] = scalar(1, Dtype::Bool);
    const Values outputs = inlineBody(node.attributes.bodies[0], arguments);
    for (size_t i = 1; i < firstScan; ++i) arguments[1 + i] = outputs[i];
    for (size_t i = firstScan; i < outputs.size(); ++i) scans[i].push_back(outputs[i]);
  }
  Values results =
      joinValues({scalar(static_cast<double>(trips), Dtype::Int64)}, subValues(arguments, 2, 1 + firstScan));
  for (size_t i = firstScan; i < scans.size(); ++i) {
    results.push_back(trips > 0 ? stack(scans[i], 0) : full(node.types[i].shape, 0, node.types[i].dtype));
  }
  return results;
}

/// Runs while any row does; a row that has ended keeps its values.
Values batchLoop(const Batched& b) {
  const size_t carriedCount = carriedCountOf(b.node);
  const Value maxTrips = b.withBatch(0);
  Values carried{logicalAnd(b.withBatch(1), gt(maxTrips, 0.0)), full({b.size}, 0, Dtype::Int64)};
  for (size_t i = 0; i < carriedCount; ++i) carried.push_back(b.withBatch(2 + i));

  const LoopParts parts(scalar(0x1p62, Dtype::Int64), max(carried[0], {0}), carried, [&](const Values& in) {
    const Value& running = in[2];
    Values arguments = b.inputs;
    Vector<bool> batched = b.isBatched;
    for (size_t i = 0; i < 2 + carriedCount; ++i) {
      arguments[i] = in[i < 2 ? i : i + 2];
      batched[i] = i >= 2;
    }
    const Values stepped = b.mapRows(
        arguments, batched, [&](const Values& row) { return inlineBody(b.node.attributes.bodies[0], row); });
    const Value trips = in[3] + cast(running, Dtype::Int64);
    const Value stillRunning = logicalAnd(logicalAnd(running, stepped[0]), lt(trips, maxTrips));
    Values outputs{max(stillRunning, {0}), stillRunning, trips};
    for (size_t i = 1; i < stepped.size(); ++i) {
      const Value mask = reshape(running, insertDim(Shape(stepped[i].rank() - 1, 1), 0, b.size));
      outputs.push_back(i <= carriedCount ? where(mask, stepped[i], in[3 + i]) : stepped[i]);
    }
    return outputs;
  });
  Values results = subValues(parts.apply(parts.body.outputs.size(), b.node.as<prim::Looping>().scanRows), 2);
  for (size_t i = 1 + carriedCount; i < results.size(); ++i) results[i] = transpose(results[i], 0, 1);
  return results;
}

}  // namespace

const Primitive prim::kLoop{
    .name = "loop",
    .infer = inferLoop,
    .batch = batchLoop,
    .decompose = unroll,
    .flags = Primitive::kPinned,
};

Values ops::loop(const Value& maxTrips, const Value& proceed, const Values& carried, const LoopStep& step) {
  const LoopParts parts(maxTrips, proceed, carried, step);
  const size_t outputCount = parts.body.outputs.size();
  return subValues(parts.apply(outputCount, outputCount > 1 + carried.size() ? demandTrips(parts) : 0), 1);
}

}  // namespace reflexarc
