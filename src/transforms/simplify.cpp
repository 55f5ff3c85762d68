#include <algorithm>

#include "core/random.h"
#include "graph/ops.h"
#include "graph/ops/rules.h"
#include "graph/row_writes.h"
#include "graph/walk.h"
#include "transforms/fingerprint.h"
#include "transforms/optimise.h"

namespace reflexarc {
namespace {

bool isScalarConstant(const Value& value, double number) {
  const Tensor* tensor = constantOf(value);
  return tensor != nullptr && tensor->size() == 1 && tensor->real(0) == number;
}

/// The same elements in the same order, under another shape.
Value viewOf(Value x, const Shape& shape) {
  if (x->is(prim::kReshape)) x = x->inputs[0];
  return ops::reshape(x, shape);
}

Value simplerTranspose(Value x, Dims order) {
  if (x->is(prim::kTranspose)) {
    order = pickDims(x->as<prim::Permutation>().order, order);
    x = x->inputs[0];
  }
  int64_t last = -1;
  for (const int64_t axis : order) {
    if (x.dim(axis) == 1) continue;
    if (axis < last) return ops::permute(x, order);
    last = axis;
  }
  return viewOf(x, pickDims(x.shape(), order));
}

Value simplerSlice(Value x, prim::Box box) {
  if (x->is(prim::kSlice)) {
    const auto& outer = x->as<prim::Box>();
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      box.starts[axis] = outer.starts[axis] + box.starts[axis] * outer.steps[axis];
      box.steps[axis] *= outer.steps[axis];
    }
    x = x->inputs[0];
  }
  if (x->is(prim::kConcat) && box.steps[x->as<prim::Along>().axis] == 1) {
    const int64_t axis = x->as<prim::Along>().axis;
    int64_t start = box.starts[axis];
    for (const Value& part : x->inputs) {
      if (start >= 0 && start + box.sizes[axis] <= part.dim(axis)) {
        box.starts[axis] = start;
        x = Value(part);
        break;
      }
      start -= part.dim(axis);
    }
  }
  if (box.sizes == x.shape() && box.steps == Dims(x.rank(), 1)) return x;
  return applyOne(prim::kSlice, {x}, {std::move(box)});
}

Value simplerConcat(const Node& node, const Values& inputs) {
  const int64_t axis = node.as<prim::Along>().axis;
  Values parts;
  for (const Value& part : inputs) {
    if (part.dim(axis) > 0) parts.push_back(part);
  }
  return parts.empty() || parts.size() == inputs.size() ? Value() : ops::concat(parts, axis);
}

Value simplerElementwise(const Node& node, Values inputs) {
  const Shape& shape = node.type().shape;
  // These operations broadcast by themselves.
  for (Value& input : inputs) {
    if (!input->is(prim::kBroadcast)) continue;
    Shape together = input->inputs[0].shape();
    for (const Value& other : inputs) {
      if (&other != &input) together = broadcastShapes(together, other.shape());
    }
    if (together == shape) input = input->inputs[0];
  }
  const bool isProduct = node.is(prim::kMul) || node.is(prim::kDiv);
  if (isProduct || node.is(prim::kAdd) || node.is(prim::kSub)) {
    const double neutral = isProduct ? 1 : 0;
    const bool commutes = node.is(prim::kMul) || node.is(prim::kAdd);
    if (isScalarConstant(inputs[1], neutral)) return viewOf(inputs[0], shape);
    if (commutes && isScalarConstant(inputs[0], neutral)) return viewOf(inputs[1], shape);
  }
  return rebuild(node, inputs)[0];
}

/// Empty where there is nothing simpler.
Value simpler(const Node& node, const Values& inputs) {
  if (inputs.empty()) return {};
  const Value& x = inputs[0];
  const Shape& shape = node.type().shape;
  const bool movesNothing =
      node.is(prim::kBroadcast) || node.is(prim::kSum) || node.is(prim::kMax) || node.is(prim::kMin);
  if (node.primitive->has(Primitive::kView) ||
      (movesNothing && elementCount(shape) == elementCount(x.shape()))) {
    return x.shape() == shape ? x : viewOf(x, shape);
  }
  if (node.is(prim::kTranspose)) return simplerTranspose(x, node.as<prim::Permutation>().order);
  if (node.is(prim::kSlice)) return simplerSlice(x, node.as<prim::Box>());
  if (node.is(prim::kConcat)) return simplerConcat(node, inputs);
  return node.primitive->infer == ops::broadcastInputs ? simplerElementwise(node, inputs) : Value();
}

class SharedNodes {
 public:
  /// The same output of the first equal node.
  Value first(const Value& value) {
    const Node& node = value.node();
    if (node.is(prim::kPlaceholder) || !node.attributes.bodies.empty()) return value;
    uint64_t hash = operationHash(node);
    for (const Value& input : node.inputs) hash = mixInto(hash, input.key());
    uint32_t& place = byHash_[hash | 1];
    if (place == 0) {
      firsts_.push_back(value);
      place = firsts_.size();
    }
    const Node& known = firsts_[place - 1].node();
    return &known != &node && known.inputs == node.inputs && sameOperation(known, node)
               ? Value(known, value.index())
               : value;
  }

 private:
  /// Places in `firsts_`, counted from 1.
  KeyTable byHash_;
  Values firsts_;
};

/// What every trip would compute alike, such as the packing of weights that the call trains, is computed once
/// before the loop and becomes a capture.
void hoistInvariants(Body& body, Values& inputs, size_t firstCapture) {
  ValueMap outside(subValues(body.parameters, firstCapture), subValues(inputs, firstCapture));
  ValueMap captured;
  const auto isInvariant = [&](const Value& value) { return value->isStatic || outside.has(value); };
  body.outputs = rewrite(body.outputs, [&](const Node& node, Values operands) {
    if (node.inputs.empty() || node.isStatic) return node.outputs();
    // A step that can fail must wait for its turn, which may never come.
    if (node.primitive->mayFail == nullptr && node.attributes.bodies.empty() &&
        std::all_of(operands.begin(), operands.end(), isInvariant)) {
      outside.set(node.outputs(), rebuild(node, outside.apply(operands)));
      return node.outputs();
    }
    for (Value& operand : operands) {
      if (operand->inputs.empty() || !outside.has(operand)) continue;
      if (!captured.has(operand)) {
        inputs.push_back(outside.find(operand));
        body.parameters.push_back(placeholder(operand.type()));
        captured.set(operand, body.parameters.back());
      }
      operand = captured.find(operand);
    }
    return rebuild(node, operands);
  });
}

/// Leaves out the captures that no branch reads, and gives a repeated output once. Either would make a
/// variable that the branches write look as if it were needed twice.
Values leanCond(const Values& inputs, const Vector<Body>& bodies) {
  const UseCounts uses(joinValues(bodies[0].outputs, bodies[1].outputs));
  Values kept{inputs[0]};
  Vector<Body> lean(2);
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (uses.of(bodies[0].parameters[i - 1]) == 0) continue;
    kept.push_back(inputs[i]);
    for (Body& body : lean) body.parameters.push_back(bodies[0].parameters[i - 1]);
  }
  Dims places;
  for (size_t i = 0; i < bodies[0].outputs.size(); ++i) {
    size_t place = 0;
    const auto isThere = [&](size_t which) { return lean[which].outputs[place] == bodies[which].outputs[i]; };
    while (place < lean[0].outputs.size() && !(isThere(0) && isThere(1))) ++place;
    places.push_back(static_cast<int64_t>(place));
    if (place < lean[0].outputs.size()) continue;
    for (const size_t which : {0, 1}) lean[which].outputs.push_back(bodies[which].outputs[i]);
  }
  const Values distinct = applyAll(prim::kCond, kept, {.bodies = std::move(lean)});
  Values outputs;
  for (const int64_t place : places) outputs.push_back(distinct[place]);
  return outputs;
}

/// Static captures move inside, where products can pack them; the others become placeholders.
Values optimiseBodies(const Node& node, const Values& inputs, bool fusing) {
  if (node.is(prim::kScan)) {
    const Value loop = node.primitive->decompose(rebuild(node, inputs)[0].node())[0];
    return subValues(optimiseBodies(loop.node(), loop->inputs, fusing), 1);
  }
  const size_t firstParameter = node.is(prim::kCond) ? 1 : 0;
  const size_t firstCapture = node.is(prim::kCond) ? 1 : 2 + node.as<prim::Looping>().carriedCount;
  Values kept = subValues(inputs, 0, firstParameter);
  Values parameters;
  Values arguments;
  ValueMap captured;
  for (size_t i = firstParameter; i < inputs.size(); ++i) {
    const Value& input = inputs[i];
    const bool isCapture = i >= firstCapture;
    if (isCapture && (input->isStatic || captured.has(input))) {
      arguments.push_back(captured.apply(input));
      continue;
    }
    // A branch must know a variable when it sees one, to write into it.
    const VariablePtr variable = node.is(prim::kCond) ? variableBehind(input) : nullptr;
    arguments.push_back(applyTyped(prim::kPlaceholder, {}, {.variable = variable}, {input.type()})[0]);
    if (isCapture) captured.set(input, arguments.back());
    kept.push_back(input);
    parameters.push_back(arguments.back());
  }
  Attributes attributes = node.attributes;
  // The body may never run, so a bad constant index in it must wait for its turn.
  const ScopeChange change;
  scope().regions.push_back(0);
  for (Body& body : attributes.bodies) body = {parameters, optimise(inlineBody(body, arguments), fusing)};
  if (node.is(prim::kCond)) return leanCond(kept, attributes.bodies);
  hoistInvariants(attributes.bodies[0], kept, firstCapture);
  return applyAll(*node.primitive, kept, std::move(attributes));
}

/// Drops markers, shares equal nodes, and merges reshapes and transposes that follow each other. `keep`
/// builds the nodes that have nothing simpler.
Values simplify(const Values& roots, const RewriteRule& keep) {
  SharedNodes shared;
  return rewrite(roots, [&](const Node& node, const Values& inputs) {
    const LabelScope label(node.label);
    const Value replacement = simpler(node, inputs);
    Values outputs = replacement ? Values{replacement} : keep(node, inputs);
    for (Value& output : outputs) output = shared.first(output);
    return outputs;
  });
}

}  // namespace

Values optimise(Values roots, bool fusing) {
  // Each graph is dropped as soon as the next stands, so that its memory serves the one after.
  roots = simplify(roots, [&](const Node& node, const Values& inputs) {
    return node.attributes.bodies.empty() ? rebuild(node, inputs) : optimiseBodies(node, inputs, fusing);
  });
  if (!fusing) return roots;
  return simplify(fuse(std::move(roots)), rebuild);
}

}  // namespace reflexarc
