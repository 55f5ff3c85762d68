#include "nn/cost.h"

#include <algorithm>

#include "core/limits.h"
#include "graph/primitives.h"
#include "graph/stages.h"
#include "graph/walk.h"
#include "transforms/specialise.h"

namespace reflexarc::nn {
namespace {

int64_t countIn(const Nodes& nodes);

int64_t countInBody(const Node& node, size_t which) {
  const Body& body = node.attributes.bodies[which];
  return countIn(sortedNodes(body.outputs, body.parameters));
}

int64_t countOf(const Node& node) {
  if (node.is(prim::kMatmul)) return elementCount(node.type().shape) * node.inputs[0].dim(-1);
  if (node.is(prim::kConv) || node.is(prim::kConvTranspose)) {
    const Shape& weight = node.inputs[1].shape();
    const Shape& positions = node.is(prim::kConv) ? node.type().shape : node.inputs[0].shape();
    return elementCount(positions) * elementCount(weight, 1, weight.size());
  }
  if (node.is(prim::kCond)) return std::max(countInBody(node, 0), countInBody(node, 1));
  if (node.is(prim::kLoop)) {
    const int64_t each = countInBody(node, 0);
    const std::optional<Tensor> trips = tryConstant(node.inputs[0]);
    if (each > 0 && (!trips || trips->integer(0) > kMaxLoopTrips))
      fail(ErrorCode::Shape, "a loop's length is open");
    return each == 0 ? 0 : each * trips->integer(0);
  }
  if (node.primitive->decompose == nullptr) return 0;
  return countIn(sortedNodes(node.primitive->decompose(node), node.inputs));
}

int64_t countIn(const Nodes& nodes) {
  int64_t count = 0;
  for (const Node* node : nodes) count += countOf(*node);
  return count;
}

}  // namespace

std::optional<int64_t> multiplyAddsOf(Network& network) {
  Body body;
  Vector<Tensor> arguments;
  const auto ones = [&](const Spec& spec) {
    Shape shape = joinDims(Shape(network.signature().batchRank, 1), spec.shape);
    std::ranges::replace(shape, kUnknown, 1);
    if (!spec.isListed) return Value();
    arguments.push_back(Tensor::zeros(spec.dtype, shape));
    body.parameters.push_back(placeholder(arguments.back().type(), &network.context()));
    return body.parameters.back();
  };
  try {
    const Nest<Value> input = network.inputSpec().transform(ones);
    const OutputAndState step = network.forward(input, network.stateSpec().transform(ones));
    body.outputs = joinValues(step.output.leaves, step.state.leaves);
    const ScopeChange change(Stage::Lowering);
    return countIn(
        sortedNodes(specialise(network.context(), body, typesOf(body.parameters), arguments).outputs));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace reflexarc::nn
