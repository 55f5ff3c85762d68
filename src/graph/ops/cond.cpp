// Control dependencies and branches.
#include "graph/ops/bodies.h"
#include "graph/ops/rules.h"
#include "graph/walk.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

void checkPredicate(const Value& predicate) {
  if (predicate.dtype() != Dtype::Bool)
    fail(ErrorCode::Dtype, "cond: the predicate must be bool, got {}", predicate.dtype());
  if (!compatible(predicate.shape(), Shape(predicate.rank(), 1))) {
    fail(ErrorCode::Shape, "cond: the predicate must have one element, got shape {}", predicate.shape());
  }
}

Types inferCond(const Node& node) {
  checkPredicate(node.inputs[0]);
  Types types = typesOf(node.attributes.bodies[0].outputs);
  const Types others = typesOf(node.attributes.bodies[1].outputs);
  if (types.size() != others.size()) {
    fail(ErrorCode::Structure, "cond: one branch gives {} values and the other {}", types.size(),
         others.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].dtype != others[i].dtype || !compatible(types[i].shape, others[i].shape)) {
      fail(types[i].dtype != others[i].dtype ? ErrorCode::Dtype : ErrorCode::Shape,
           "cond: one branch gives {} and the other {}", types[i].text(), others[i].text());
    }
    for (size_t axis = 0; axis < types[i].shape.size(); ++axis) {
      types[i].shape[axis] = std::min(types[i].shape[axis], others[i].shape[axis]);
    }
  }
  return types;
}

/// Runs the taken branch again, and back through it.
Values condGradient(const Backward& b) {
  const auto branch = [&](size_t which) {
    Values arguments = subValues(b.node.inputs, 1);
    Values targets;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (!b.wanted[i + 1]) continue;
      arguments[i] = identity(arguments[i]);
      targets.push_back(arguments[i]);
    }
    return b.backpropagate(inlineBody(b.node.attributes.bodies[which], arguments), b.gradients, targets,
                           true);
  };
  const Values found = cond(
      b.input(), [&] { return branch(0); }, [&] { return branch(1); });
  Values gradients(b.wanted.size());
  for (size_t i = 0, next = 0; i < gradients.size(); ++i) {
    if (b.wanted[i]) gradients[i] = found[next++];
  }
  return gradients;
}

Values batchCond(const Batched& b) {
  const auto branch = [&](size_t which) {
    return b.mapRows(b.inputs, b.isBatched, [&](const Values& row) {
      return inlineBody(b.node.attributes.bodies[which], subValues(row, 1));
    });
  };
  if (!b.isBatched[0])
    return cond(
        b.inputs[0], [&] { return branch(0); }, [&] { return branch(1); });
  // Rows disagree, so both branches run.
  Values results = branch(0);
  const Values others = branch(1);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = where(reshape(b.inputs[0], insertDim(Shape(results[i].rank() - 1, 1), 0, b.size)),
                       results[i], others[i]);
  }
  return results;
}

/// In a trace, a branch keeps its effects to itself; `written` learns which variables they are on.
Body buildBranch(const Thunk& build, Vector<uint64_t>& written) {
  const ScopeChange change;
  const TraceEffects* outer = scope().trace;
  if (outer == nullptr) return buildBody(build);
  TraceEffects inner{outer->lastWriteOfVariable, {}};
  scope().trace = &inner;
  Body body = buildBody(build);
  body.effects = inner.writes;
  for (const auto& [variable, write] : inner.lastWriteOfVariable) {
    if (write->region == body.region) written.push_back(variable);
  }
  return body;
}

}  // namespace

const Primitive prim::kCond{
    .name = "cond",
    .infer = inferCond,
    .gradient = condGradient,
    .batch = batchCond,
    .flags = Primitive::kPinned,
};

Body buildBody(const Thunk& build) {
  static thread_local uint32_t lastRegion = 0;
  const ScopeChange change;
  const uint32_t region = ++lastRegion;
  scope().regions.push_back(region);
  return {{}, build(), {}, region};
}

Captures capturesOf(const Vector<Body>& bodies) {
  Captures captures;
  ValueMap seen;
  for (const Body& body : bodies) {
    seen.set(body.parameters, body.parameters);
    const auto isOuter = [&](const Value& value) { return value->region != body.region; };
    const auto capture = [&](const Values& values) {
      for (const Value& value : values) {
        if (!isOuter(value) || value->is(prim::kConstant) || seen.has(value)) continue;
        seen.set(value, value);
        captures.values.push_back(value);
      }
    };
    capture(body.outputs);
    for (const Node* node : sortedNodesUntil(joinValues(body.effects, body.outputs), isOuter)) {
      capture(node->inputs);
      for (const Value& first : node->control) {
        if (isOuter(first)) captures.control.push_back(first);
      }
    }
  }
  return captures;
}

namespace ops {

Values after(const Values& first, const Thunk& build) {
  const ScopeChange change;
  scope().control = joinValues(scope().control, first);
  Values results = build();
  // A result may have been built earlier, and must still wait.
  for (Value& result : results) {
    if (result) result = identity(result);
  }
  return results;
}

Values cond(const Value& predicate, const Thunk& whenTrue, const Thunk& whenFalse) {
  checkPredicate(predicate);
  if (isLowering()) {
    if (const std::optional<Tensor> known = tryConstant(predicate))
      return known->integer(0) != 0 ? whenTrue() : whenFalse();
  }
  Vector<uint64_t> written;
  Vector<Body> bodies;
  bodies.push_back(buildBranch(whenTrue, written));
  bodies.push_back(buildBranch(whenFalse, written));
  const bool givesNothing = bodies[0].outputs.empty() && bodies[1].outputs.empty();
  // A node needs an output to be held by.
  if (givesNothing) bodies[0].outputs = bodies[1].outputs = {scalar(0)};
  const Captures captures = capturesOf(bodies);
  bodies[0].parameters = bodies[1].parameters = captures.values;

  const ScopeChange change;
  scope().control = joinValues(scope().control, captures.control);
  Values results =
      applyAll(prim::kCond, joinValues({predicate}, captures.values), {.bodies = std::move(bodies)});
  for (const uint64_t variable : written) scope().trace->lastWriteOfVariable[variable] = results[0];
  if (!written.empty()) scope().trace->writes.push_back(results[0]);
  return givesNothing ? Values() : results;
}

}  // namespace ops
}  // namespace reflexarc
