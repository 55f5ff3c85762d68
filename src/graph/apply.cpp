// Makes nodes: the functions of node.h that add to a graph.
#include <algorithm>

#include "graph/any_rows.h"
#include "graph/evaluate.h"
#include "graph/primitives.h"
#include "graph/quantized.h"
#include "graph/scope.h"
#include "graph/variable.h"

namespace reflexarc {
namespace {

/// Larger results stay static nodes, which plans share and compute with the fast kernels.
constexpr int64_t kLargestFold = 1024;
/// Bounds the work of one cached value, so that a long chain with many readers is not quadratic.
constexpr int kDeepestStatic = 48;

uint64_t nextId() {
  static thread_local uint64_t last = 0;
  return ++last;
}

std::unique_ptr<Node> newNode(const Primitive& primitive, Values&& inputs, Attributes&& attributes) {
  return std::make_unique<Node>(primitive, std::move(inputs), std::move(attributes), scope().label);
}

std::unique_ptr<Node> copyOf(const Node& node, Values&& inputs) {
  std::unique_ptr<Node> copy = newNode(*node.primitive, std::move(inputs), Attributes(node.attributes));
  copy->types = node.types;
  return copy;
}

void adoptContext(Node& node, const Context* context) {
  if (context == nullptr) return;
  if (node.context != nullptr && node.context != context) {
    fail(ErrorCode::Session, "the operands belong to different sessions");
  }
  node.context = context;
}

void classify(Node& node) {
  const bool isLeaf = node.inputs.empty();
  node.isConstant = isLeaf ? node.is(prim::kConstant) : !node.is(prim::kExample);
  node.isStatic = isLeaf ? node.is(prim::kConstant) || node.is(prim::kVariable)
                         : !node.primitive->has(Primitive::kPinned);
  if (node.attributes.variable) adoptContext(node, &node.attributes.variable->context());
  for (const Value& input : node.inputs) {
    adoptContext(node, input->context);
    node.isConstant &= input->isConstant;
    node.isStatic &= input->isStatic && input->staticDepth < kDeepestStatic;
    if (node.isStatic) node.staticDepth = std::max<uint8_t>(node.staticDepth, input->staticDepth + 1);
  }
  if (!node.types.empty() && followsRows(node.type().shape)) node.isStatic = node.isConstant = false;
  if (node.isStatic && node.primitive->mayFail != nullptr) node.isStatic = !node.primitive->mayFail(node);
  for (const Value& first : node.control) adoptContext(node, first->context);
}

void placeInScope(Node& node) {
  const Scope& around = scope();
  if (node.is(prim::kConstant) || node.is(prim::kVariable) || node.is(prim::kPlaceholder)) return;
  node.region = around.regions.empty() ? 0 : around.regions.back();
  if (around.stage != Stage::Recording) return;
  node.control = around.control;
  checkVisible(node.inputs);
  checkVisible(node.control);
}

bool folds(const Node& node) {
  if (!isLowering() || node.inputs.empty() || node.primitive->has(Primitive::kPinned)) return false;
  // An integer product needs its operand's bytes.
  if (node.is(prim::kDequantize) && node.type().dtype == Dtype::Int32) return false;
  for (const Value& input : node.inputs) {
    if (!input->is(prim::kConstant)) return false;
  }
  return node.primitive->has(Primitive::kView) || elementCount(node.type().shape) <= kLargestFold;
}

/// Gives its first output, which owns it from now on.
Value admit(std::unique_ptr<Node>&& node) {
  node->id = nextId();
  if (node->origin == 0) node->origin = node->id;
  classify(*node);
  return {*node.release(), 0};
}

/// What takes the place of a new node's outputs, if anything does.
Values standInsFor(const Node& node) {
  if (AnyRows* rows = scope().anyRows) {
    if (Value sizes = admitForAnyRows(node, *rows)) return {sizes};
  }
  if (!folds(node)) return {};
  if (node.primitive->has(Primitive::kView)) {
    return {constant(constantOf(node.inputs[0])->reshaped(node.type().shape))};
  }
  try {
    Tensors inputs;
    for (const Value& input : node.inputs) inputs.push_back(input->attributes.tensor);
    Values folded;
    for (const Tensor& output : evaluate(node, inputs)) folded.push_back(constant(output));
    return folded;
  } catch (const Error& error) {
    // A bad index in a branch that is never taken is no error.
    if (error.code() != ErrorCode::Index || scope().regions.empty()) throw;
    return {};
  }
}

Values publish(std::unique_ptr<Node>&& node) {
  const Value first = admit(std::move(node));
  Values standIns = standInsFor(first.node());
  if (standIns.empty()) return first->outputs();
  return standIns;
}

Value publishOne(std::unique_ptr<Node>&& node) {
  Value first = admit(std::move(node));
  if (Values standIns = standInsFor(first.node()); !standIns.empty()) first = std::move(standIns[0]);
  return first;
}

std::unique_ptr<Node> inferredNode(const Primitive& primitive, Values&& inputs, Attributes&& attributes) {
  std::unique_ptr<Node> node = newNode(primitive, std::move(inputs), std::move(attributes));
  node->types = primitive.infer(*node);
  placeInScope(*node);
  return node;
}

}  // namespace

void checkVisible(const Values& values) {
  const Vector<uint32_t>& open = scope().regions;
  for (const Value& value : values) {
    if (value->region != 0 && std::find(open.begin(), open.end(), value->region) == open.end()) {
      fail(ErrorCode::Structure,
           "a value built inside a branch of cond is used outside it; return it instead");
    }
  }
}

Values applyAll(const Primitive& primitive, Values inputs, Attributes attributes) {
  return publish(inferredNode(primitive, std::move(inputs), std::move(attributes)));
}

Value applyOne(const Primitive& primitive, Values inputs, Attributes attributes) {
  return publishOne(inferredNode(primitive, std::move(inputs), std::move(attributes)));
}

Values applyTyped(const Primitive& primitive, Values inputs, Attributes attributes, Types types) {
  std::unique_ptr<Node> node = newNode(primitive, std::move(inputs), std::move(attributes));
  node->types = std::move(types);
  placeInScope(*node);
  return publish(std::move(node));
}

Values rebuild(const Node& node, const Values& inputs) {
  if (inputs == node.inputs) return node.outputs();
  std::unique_ptr<Node> again = copyOf(node, Values(inputs));
  if (node.label) again->label = node.label;
  if (node.primitive->infer != nullptr) again->types = node.primitive->infer(*again);
  placeInScope(*again);
  return publish(std::move(again));
}

Values rebuildRecorded(const Node& node, Values inputs, Values control, Vector<Body> bodies) {
  std::unique_ptr<Node> again = copyOf(node, std::move(inputs));
  again->attributes.bodies = std::move(bodies);
  again->control = std::move(control);
  again->label = node.label;
  again->origin = node.origin;
  again->region = node.region;
  if (node.primitive->infer != nullptr) again->types = node.primitive->infer(*again);
  return publish(std::move(again));
}

Value constant(Tensor tensor) {
  std::unique_ptr<Node> node = newNode(prim::kConstant, {}, {.tensor = std::move(tensor)});
  node->types.push_back(node->attributes.tensor.type());
  return publishOne(std::move(node));
}

Value placeholder(TensorType type, const Context* context) {
  std::unique_ptr<Node> node = newNode(prim::kPlaceholder, {}, {});
  node->types = {std::move(type)};
  node->context = context;
  return publishOne(std::move(node));
}

const Tensor* constantOf(const Value& value) {
  return value->is(prim::kConstant) ? &value->attributes.tensor : nullptr;
}

}  // namespace reflexarc
