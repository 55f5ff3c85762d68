#include "graph/stages.h"

#include "graph/any_rows.h"
#include "graph/connectivity.h"
#include "graph/evaluate.h"
#include "graph/primitives.h"
#include "graph/scope.h"

namespace reflexarc {
namespace {

Values buildForTypes(const Expansion& expansion, const Values& inputs) {
  const ScopeChange change(Stage::Inferring);
  try {
    return expansion.build(inputs);
  } catch (const Error& error) {
    throw error.within(expansion.name);
  }
}

Types inferExpansion(const Node& node) {
  const Expansion& expansion = *node.attributes.expansion;
  return expansion.infersTypes ? typesOf(buildForTypes(expansion, node.inputs)) : node.types;
}

Values record(Expansion expansion, Values inputs, Types types) {
  if (types.empty()) return {};
  return applyTyped(prim::kExpansion, std::move(inputs),
                    {.expansion = std::make_shared<Expansion>(std::move(expansion))}, std::move(types));
}

}  // namespace

const Primitive prim::kExpansion{
    .name = "expansion", .infer = inferExpansion, .flags = Primitive::kRecordedOnly};

Scope& scope() {
  static thread_local Scope current;
  return current;
}

ScopeChange::ScopeChange() : outer_(scope()) {}
ScopeChange::ScopeChange(Stage stage) : outer_(std::exchange(scope(), {})) { scope().stage = stage; }
ScopeChange::~ScopeChange() { scope() = std::move(outer_); }

LabelScope::LabelScope(std::string label)
    : LabelScope(std::make_shared<const std::string>(std::move(label))) {}
LabelScope::LabelScope(std::shared_ptr<const std::string> label) : outer_(std::move(label)) {
  outer_.swap(scope().label);
}
LabelScope::~LabelScope() { outer_.swap(scope().label); }

Values compositeAll(std::string_view name, Values inputs, Builder build) {
  if (scope().stage != Stage::Recording) return build(inputs);
  Expansion expansion{std::string(name), std::move(build), {}, true};
  const Values outputs = buildForTypes(expansion, inputs);
  for (const Value& output : outputs) {
    expansion.differentiableInputs.push_back(connectedTargets(output, inputs, true));
  }
  return record(std::move(expansion), std::move(inputs), typesOf(outputs));
}

Value composite(std::string_view name, Values inputs, std::function<Value(const Values&)> build) {
  if (scope().stage != Stage::Recording) return build(inputs);
  return compositeAll(name, std::move(inputs),
                      [build = std::move(build)](const Values& values) { return Values{build(values)}; })[0];
}

Values deferred(Expansion expansion, Values inputs, Types types) {
  if (isLowering()) return expansion.build(inputs);
  return record(std::move(expansion), std::move(inputs), std::move(types));
}

Types probe(const Builder& build, const Values& inputs, bool* demanded) {
  const ScopeChange change(Stage::Lowering);
  Lowering lowering;
  scope().lowering = &lowering;
  for (const Value& input : inputs) {
    if (input->is(prim::kPlaceholder))
      lowering.known[input.key()] = Tensor::zeros(input.dtype(), input.shape());
  }
  Types types = typesOf(build(inputs));
  if (demanded != nullptr) *demanded = !lowering.guards.empty();
  return types;
}

std::optional<Tensor> tryConstant(const Value& value) {
  if (!value->isConstant) return std::nullopt;
  return evaluate(value, {});
}

Tensor demand(const Value& value) {
  if (value->isConstant) return evaluate(value, {});
  if (value->is(prim::kSizes)) return demandSizes(value.node());
  if (scope().anyRows != nullptr && followsRows(value.shape())) throw RowsMatter();
  Lowering* lowering = scope().lowering;
  if (lowering == nullptr) fail(ErrorCode::Unsupported, "a shape depends on a value that is not known here");
  Tensor tensor = evaluateAndKeep(value, lowering->known);
  lowering->guards.push_back({value, tensor.clone()});
  return tensor;
}

Values attempt(const std::function<Values()>& build) {
  Lowering* lowering = scope().lowering;
  const size_t count = lowering != nullptr ? lowering->guards.size() : 0;
  try {
    return build();
  } catch (const Error&) {
    if (lowering != nullptr) lowering->guards.resize(count);
    throw;
  }
}

}  // namespace reflexarc
