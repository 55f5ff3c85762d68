#include <cstring>

#include "core/random.h"
#include "graph/ops.h"
#include "graph/ops/rules.h"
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
    order = pickDims(x->list(), order);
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

Value simplerSlice(Value x, std::vector<Dims> box) {
  if (x->is(prim::kSlice)) {
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      box[0][axis] = x->list(0)[axis] + box[0][axis] * x->list(2)[axis];
      box[2][axis] *= x->list(2)[axis];
    }
    x = x->inputs[0];
  }
  if (x->is(prim::kConcat) && box[2][x->integer()] == 1) {
    const int64_t axis = x->integer();
    int64_t start = box[0][axis];
    for (const Value& part : x->inputs) {
      if (start >= 0 && start + box[1][axis] <= part.dim(axis)) {
        box[0][axis] = start;
        x = Value(part);
        break;
      }
      start -= part.dim(axis);
    }
  }
  if (box[1] == x.shape() && box[2] == Dims(x.rank(), 1)) return x;
  return applyOne(prim::kSlice, {x}, {.lists = std::move(box)});
}

Value simplerConcat(const Node& node, const Values& inputs) {
  Values parts;
  for (const Value& part : inputs) {
    if (part.dim(node.integer()) > 0) parts.push_back(part);
  }
  return parts.empty() || parts.size() == inputs.size() ? Value() : ops::concat(parts, node.integer());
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
  if (node.is(prim::kTranspose)) return simplerTranspose(x, node.list());
  if (node.is(prim::kSlice)) return simplerSlice(x, node.attributes.lists);
  if (node.is(prim::kConcat)) return simplerConcat(node, inputs);
  return node.primitive->infer == ops::broadcastInputs ? simplerElementwise(node, inputs) : Value();
}

bool sameOperation(const Node& a, const Node& b) {
  const Bytes bytes = a.attributes.tensor.bytes();
  return a.primitive == b.primitive && a.inputs == b.inputs && a.types == b.types &&
         a.attributes.lists == b.attributes.lists && a.attributes.numbers == b.attributes.numbers &&
         a.attributes.variable == b.attributes.variable &&
         (bytes.empty() || std::memcmp(bytes.data(), b.attributes.tensor.data(), bytes.size()) == 0);
}

class SharedNodes {
 public:
  /// The same output of the first equal node.
  Value first(const Value& value) {
    const Node& node = value.node();
    if (node.is(prim::kPlaceholder) || !node.attributes.bodies.empty()) return value;
    uint64_t hash = operationHash(node);
    for (const Value& input : node.inputs) hash = mixInto(hash, input.key());
    const Value& known = byHash_.try_emplace(hash, value).first->second;
    return sameOperation(known.node(), node) ? Value(known.node(), value.index()) : value;
  }

 private:
  std::unordered_map<uint64_t, Value> byHash_;
};

/// Static captures move inside, where products can pack them; the others become placeholders.
Values optimiseBodies(const Node& node, const Values& inputs, bool fusing) {
  const size_t firstParameter = node.is(prim::kCond) ? 1 : 0;
  const size_t firstCapture = node.is(prim::kCond) ? 1 : 2 + node.integer();
  Values kept = subValues(inputs, 0, firstParameter);
  Values parameters;
  Values arguments;
  for (size_t i = firstParameter; i < inputs.size(); ++i) {
    const bool movesInside = i >= firstCapture && inputs[i]->isStatic;
    arguments.push_back(movesInside ? inputs[i] : placeholder(inputs[i].type()));
    if (movesInside) continue;
    kept.push_back(inputs[i]);
    parameters.push_back(arguments.back());
  }
  Attributes attributes = node.attributes;
  // The body may never run, so a bad constant index in it must wait for its turn.
  const ScopeChange change;
  scope().regions.push_back(0);
  for (Body& body : attributes.bodies) body = {parameters, optimise(inlineBody(body, arguments), fusing)};
  return applyAll(*node.primitive, kept, std::move(attributes));
}

}  // namespace

Values simplify(const Values& roots) {
  SharedNodes shared;
  return rewrite(roots, [&](const Node& node, const Values& inputs) {
    const LabelScope label(node.label);
    const Value replacement = simpler(node, inputs);
    Values outputs = replacement ? Values{replacement} : rebuild(node, inputs);
    for (Value& output : outputs) output = shared.first(output);
    return outputs;
  });
}

Values optimise(const Values& roots, bool fusing) {
  const Values simple = rewrite(simplify(roots), [&](const Node& node, const Values& inputs) {
    const LabelScope label(node.label);
    return node.attributes.bodies.empty() ? rebuild(node, inputs) : optimiseBodies(node, inputs, fusing);
  });
  return fusing ? simplify(fuse(simple)) : simple;
}

}  // namespace reflexarc
