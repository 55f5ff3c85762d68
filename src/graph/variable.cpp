#include "graph/variable.h"

#include <cstring>

#include "graph/ops.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/stages.h"

namespace reflexarc {
namespace {

uint64_t nextVariableId() {
  static thread_local uint64_t last = 0;
  return ++last;
}

Types inferWrite(const Node& node) {
  const Variable& variable = *node.attributes.variable;
  const Expansion& expansion = *node.attributes.expansion;
  const ScopeChange change(Stage::Inferring);
  try {
    variable.checkAssignable(
        expansion.build(joinValues({placeholder(variable.type())}, node.inputs))[0].type());
  } catch (const Error& error) {
    throw error.within(expansion.name);
  }
  return {variable.type()};
}

Types inferRead(const Node& node) { return {node.attributes.variable->type()}; }

/// In a trace, an access waits for the last write in program order.
Value access(const Primitive& primitive, Values inputs, Attributes attributes) {
  if (scope().stage != Stage::Recording) {
    fail(ErrorCode::Structure, "{} is used inside a composite; pass it in",
         attributes.variable->description());
  }
  const ScopeChange change;
  if (TraceEffects* trace = scope().trace) {
    const auto last = trace->lastWriteOfVariable.find(attributes.variable->id());
    if (last != trace->lastWriteOfVariable.end()) scope().control.push_back(last->second);
  }
  return applyOne(primitive, std::move(inputs), std::move(attributes));
}

/// Refuses what promotion would hide.
const Value& sameDtype(const Values& inputs, size_t index) {
  if (inputs[index].dtype() != inputs[0].dtype()) {
    fail(ErrorCode::Dtype, "expected {}, got {}", inputs[0].dtype(), inputs[index].dtype());
  }
  return inputs[index];
}

Value scatterInto(const Values& in, ops::Combine combine) {
  return ops::scatterNd(in[0], in[1], sameDtype(in, 2), combine, ops::Negatives::Refuse);
}

}  // namespace

const Primitive prim::kRead{.name = "read", .infer = inferRead, .flags = Primitive::kRecordedOnly};
const Primitive prim::kWrite{
    .name = "assign", .infer = inferWrite, .flags = Primitive::kRecordedOnly | Primitive::kPiecewiseConstant};

Variable::Variable(Context& context, Tensor initial, std::string name, bool trainable)
    : Variable(context, initial.type(), nullptr, std::move(name), trainable) {
  value_ = std::move(initial);
}

Variable::Variable(Context& context, TensorType type, Initializer initializer, std::string name,
                   bool trainable)
    : context_(context),
      type_(std::move(type)),
      name_(std::move(name)),
      trainable_(trainable && isFloat(type_.dtype)),
      id_(nextVariableId()),
      initializer_(std::move(initializer)) {
  if (scope().forbidsVariables) {
    fail(ErrorCode::Structure, "a traced function may create variables only in its first trace; it made {}",
         description());
  }
  checkRank(type_.shape);
  type_.byteCount();
}

Variable::~Variable() = default;

std::string Variable::description() const {
  return name_.empty() ? format("a variable {}", type_.text()) : format("variable \"{}\"", name_);
}

const Tensor& Variable::value() {
  if (value_) return value_;
  const ScopeChange change(Stage::Recording);
  // Taken out while it runs: it may set this variable, or read it.
  Initializer initializer = std::exchange(initializer_, nullptr);
  if (!initializer) fail(ErrorCode::Structure, "the initializer of {} reads that variable", description());
  try {
    Tensor initial = initializer();
    checkAssignable(initial.type());
    value_ = std::move(initial);
  } catch (...) {
    initializer_ = std::move(initializer);
    throw;
  }
  return value_;
}

void Variable::checkAssignable(const TensorType& type) const {
  if (type.dtype == type_.dtype && compatible(type.shape, type_.shape)) return;
  fail(type.dtype != type_.dtype ? ErrorCode::Dtype : ErrorCode::Shape, "{}: expected {}, got {}",
       description(), type_.text(), type.text());
}

void Variable::set(const Tensor& value) {
  checkAssignable(value.type());
  if (!value_) {
    adopt(value.clone());
    return;
  }
  std::memmove(value_.data(), value.data(), value.byteCount());
  markChanged();
}

void Variable::adopt(Tensor value) {
  checkAssignable(value.type());
  value_ = std::move(value);
  initializer_ = nullptr;
  ++version_;
  context_.advanceEpoch();
}

void Variable::markChanged() {
  ++version_;
  if (dependents > 0) context_.advanceEpoch();
}

Value Variable::read() { return access(prim::kRead, {}, {.variable = shared_from_this()}); }

Value Variable::reference() {
  return applyTyped(prim::kVariable, {}, {.variable = shared_from_this()}, {type_})[0];
}

Value Variable::write(const char* name, Values inputs, std::function<Value(const Values&)> combine) {
  if (!scope().rowNumbers.empty()) {
    fail(ErrorCode::Unsupported, "{} is assigned inside a loop, a vmap, or a batched or parallel network",
         description());
  }
  Expansion expansion{
      name, [combine = std::move(combine)](const Values& in) { return Values{combine(in)}; }, {}};
  Value written = access(
      prim::kWrite, std::move(inputs),
      {.variable = shared_from_this(), .expansion = std::make_shared<Expansion>(std::move(expansion))});
  if (TraceEffects* trace = scope().trace) {
    trace->lastWriteOfVariable[id_] = written;
    trace->writes.push_back(written);
  }
  return written;
}

Value Variable::assign(const Value& value) {
  return write("assign", {value}, [](const Values& in) { return in[1]; });
}

Value Variable::assignAdd(const Value& value) {
  return write("assignAdd", {value}, [](const Values& in) { return in[0] + sameDtype(in, 1); });
}

Value Variable::assignSub(const Value& value) {
  return write("assignSub", {value}, [](const Values& in) { return in[0] - sameDtype(in, 1); });
}

Value Variable::scatterNdAdd(const Value& indices, const Value& updates) {
  return write("scatterNdAdd", {indices, updates},
               [](const Values& in) { return scatterInto(in, ops::Combine::Add); });
}

Value Variable::scatterNdUpdate(const Value& indices, const Value& updates) {
  return write("scatterNdUpdate", {indices, updates},
               [](const Values& in) { return scatterInto(in, ops::Combine::Replace); });
}

void Variable::setDefaultUpdate(const Value& value) {
  if (value) {
    checkAssignable(value.type());
    if (value->context != nullptr && value->context != &context_) {
      fail(ErrorCode::Session, "the default update of {} belongs to another session", description());
    }
    if (!defaultUpdate_) context_.withDefaultUpdate.push_back(weak_from_this());
  }
  defaultUpdate_ = value;
}

}  // namespace reflexarc
