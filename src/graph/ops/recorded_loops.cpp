// Loops as they are recorded. The step runs once, on parameters, and the specialiser lowers it as a body.
#include "graph/ops/bodies.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace)

Types inferWhile(const Node& node) {
  const Values& outputs = node.attributes.bodies[0].outputs;
  for (size_t i = 1; i < outputs.size(); ++i) checkCarried(node.inputs[1 + i].type(), outputs[i].type());
  return typesOf(subValues(node.inputs, 2, 1 + outputs.size()));
}

/// `types` has an entry for each of the first inputs. That at `tripAt` makes each trip's random numbers its
/// own.
Values record(const Primitive& primitive, const Settings& settings, const Values& inputs, const Types& types,
              size_t tripAt, const Builder& step) {
  if (scope().stage != Stage::Recording) fail(ErrorCode::Structure, "a loop cannot be recorded here");
  Values parameters;
  Body body = buildBody([&] {
    for (const TensorType& type : types)
      parameters.push_back(applyTyped(prim::kParameter, {}, {}, {type})[0]);
    scope().rowNumbers.push_back(parameters[tripAt]);
    return step(parameters);
  });
  const Captures captures = capturesOf({body});
  body.parameters = parameters;
  const ScopeChange change;
  scope().control = joinValues(scope().control, captures.control);
  return applyAll(primitive, joinValues(inputs, captures.values), {.settings = settings, .bodies = {body}});
}

Value asFlag(const Value& go) {
  if (go.dtype() != Dtype::Bool) fail(ErrorCode::Dtype, "the condition must be bool, got {}", go.dtype());
  return reshape(go, {});
}

}  // namespace

void checkCarried(const TensorType& before, const TensorType& after) {
  if (before.dtype == after.dtype && compatible(before.shape, after.shape)) return;
  fail(before.dtype == after.dtype ? ErrorCode::Shape : ErrorCode::Dtype, "a loop turns a carried {} into {}",
       before.text(), after.text());
}

const Primitive prim::kParameter{.name = "parameter", .flags = Primitive::kRecordedOnly};
const Primitive prim::kRecordedScan{.name = "scan", .infer = inferScan, .flags = Primitive::kRecordedOnly};
const Primitive prim::kRecordedWhile{
    .name = "whileLoop", .infer = inferWhile, .flags = Primitive::kRecordedOnly};

Values ops::recordScan(const Values& initial, const Values& sequences, const Builder& step) {
  if (sequences.empty()) fail(ErrorCode::Structure, "there is nothing to scan over");
  for (const Value& sequence : sequences) {
    if (sequence.rank() == 0) fail(ErrorCode::Shape, "a sequence needs a first axis, but one is a scalar");
  }
  const Value trips =
      composite1("scan", sequences[0], [](const Value& sequence) { return arange(sequence.dim(0)); });
  const Values inputs = joinValues(joinValues(initial, sequences), {trips});
  Types types = typesOf(inputs);
  for (size_t i = initial.size(); i < types.size(); ++i) types[i].shape = subDims(types[i].shape, 1);
  const size_t tripAt = types.size() - 1;
  return record(prim::kRecordedScan, prim::Scanning{initial.size(), sequences.size() + 1}, inputs, types,
                tripAt, [&](const Values& now) { return step(subValues(now, 0, tripAt)); });
}

Values ops::recordWhile(const Values& initial, const Builder& test, const Builder& step) {
  const Values inputs = joinValues({scalar(0x1p62, Dtype::Int64), asFlag(test(initial)[0])}, initial);
  return record(prim::kRecordedWhile, {}, inputs, typesOf(inputs), 0, [&](const Values& now) {
    const Values next = step(subValues(now, 2));
    return joinValues({asFlag(test(next)[0])}, next);
  });
}

}  // namespace reflexarc
