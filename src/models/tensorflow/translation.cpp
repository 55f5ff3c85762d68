#include "models/tensorflow/translation.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"
#include "models/tensorflow/lists.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

using Kind = Item::Kind;

constexpr size_t kMaxSteps = 500'000;

/// Counts one more level during its life.
class Level {
 public:
  explicit Level(size_t& depth) : depth_(depth) {
    if (depth >= kMaxNesting)
      fail(ErrorCode::Limit, "functions and loops nest more than {} deep", kMaxNesting);
    ++depth;
  }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  ~Level() { --depth_; }

 private:
  size_t& depth_;
};

models::ValueType typeOf(int64_t dataType, std::optional<Shape> shape) {
  const std::optional<Dtype> dtype = storedDtype(dataType);
  models::ValueType type = dtype ? models::ValueType(*dtype) : models::ValueType();
  type.hasShape = shape.has_value();
  if (shape) type.shape = isComplex(dataType) ? joinDims(*shape, {2}) : *shape;
  return type;
}

}  // namespace

Item Item::complex(const Term& real, const Term& imaginary) {
  Item item(Kind::Complex, real);
  item.imaginary = imaginary;
  return item;
}

Item Item::fromPairs(const Term& pairs) { return complex(pairs.select(-1, 0), pairs.select(-1, 1)); }

Translation::Translation(Variables& variables, const models::ImportRequest& request)
    : variables_(variables), request_(request) {}

models::Model Translation::run(Variables& variables, const models::ImportRequest& request,
                               const std::function<void(Translation&)>& pass) {
  // Which variables are written does not depend on which are state, so two passes are enough.
  for (bool isFirst = true;; isFirst = false) {
    Translation translation(variables, request);
    pass(translation);
    if (!isFirst || !translation.foundState_) return translation.finish();
  }
}

models::Model Translation::finish() {
  for (auto& [name, variable] : variables_) {
    if (!variable.isWritten || (!starts_.contains(&variable) && !assignments.contains(&variable))) continue;
    builder_.setNext(startOf(variable).ref(), read(variable).value.ref());
  }
  models::Model model = builder_.finish();
  // Such a file stores masks and statistics as it stores weights.
  for (const models::ModelTensorPtr& weight : model.weights) {
    using Role = models::ModelTensor::Role;
    if (hasConstantWeights_ && weight->role == Role::TrainableVariable) weight->role = Role::UnmarkedVariable;
  }
  return model;
}

Items Translation::apply(const NodeDef& node, const Items& inputs) {
  const Operator* known = findOperator(node.op);
  if (known == nullptr) return {unsupported("operator " + node.op, inputs)};
  return attempt(node.op, node.name, inputs, [&] {
    Items results = translate(*known, *this, node, inputs);
    noteOrigin(node, inputs, results[0]);
    return results;
  });
}

Items Translation::attempt(std::string_view op, const std::string& name, const Items& inputs,
                           const std::function<Items()>& translate) {
  spend(1 + inputs.size());
  builder_.label(name);
  try {
    return translate();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Limit) throw;
    if (error.code() != ErrorCode::Unsupported) {
      throw Error(ErrorCode::Format, error.within(format("{} \"{}\"", op, name)).message());
    }
    // A complaint about an input that is itself unsupported would only mislead.
    const auto cause = std::ranges::find(inputs, Kind::Unsupported, &Item::kind);
    return {cause != inputs.end() ? *cause : unsupported(format("{} {}", op, error.message()), inputs)};
  }
}

Item Translation::unsupported(const std::string& what, const Items& inputs) {
  spend();
  Refs read;
  for (const Item& input : inputs) {
    if (input.value) read.push_back(input.value.ref());
  }
  Item result(Kind::Unsupported, term(builder_.unsupported(what, read)[0]));
  // It may have written them, which must not pass unnoticed even if nothing reads its result.
  for (const Item& input : inputs) {
    if (input.is(Kind::Handle)) write(*input.variable, result);
  }
  return result;
}

void Translation::noteOrigin(const NodeDef& node, const Items& inputs, const Item& result) {
  for (const std::string_view op : {"Add", "Less", "LogicalAnd", "Pack"}) {
    if ((node.op == "AddV2" ? "Add" : node.op) != op || !result.is(Kind::Tensor)) continue;
    Origin& origin = origins_[result.value.ref().id] = {op};
    for (const Item& input : inputs) origin.operands.push_back(input.value);
  }
}

Terms Translation::operandsOf(const Term& value, std::string_view op) const {
  const auto found = origins_.find(value.ref().id);
  return found != origins_.end() && found->second.op == op ? found->second.operands : Terms{};
}

Item Translation::stored(const std::string& key, const Tensor& tensor, bool mayBeWeight, bool isComplex) {
  if (isComplex) return Item::fromPairs(term(builder_.constant(tensor)));
  if (mayBeWeight && isFloat(tensor.dtype()) && !tensor.shape().empty()) {
    hasConstantWeights_ = true;
    return term(builder_.variable(key, tensor));
  }
  return term(builder_.constant(tensor.converted(models::computedDtype(tensor.dtype()))));
}

Item Translation::input(const std::string& name, int64_t dataType, const std::optional<Shape>& shape) {
  const std::optional<Dtype> dtype = storedDtype(dataType);
  if (dataType != 0 && !dtype)
    return unsupported(format("input \"{}\" of {} values", name, dataTypeName(dataType)));
  const auto [found, isNew] = inputs_.try_emplace(name);
  if (!isNew) return found->second;
  if (shape) checkRank(*shape);
  Term value = term(builder_.input({name}, typeOf(dataType, shape)));
  if (dtype && isInteger(*dtype) && !isComputed(*dtype)) value = value.cast(models::computedDtype(*dtype));
  return found->second = isComplex(dataType) ? Item::fromPairs(value) : value;
}

void Translation::output(const std::string& name, const Item& item, int64_t dataType,
                         const std::optional<Shape>& shape) {
  Term value = item.is(Kind::Handle) ? read(*item.variable).value : item.value;
  if (item.is(Kind::Complex)) value = stack({item.value, item.imaginary}, -1);
  if (item.is(Kind::List)) value = elementsOf(item);
  if (!value) value = unsupported(format("output \"{}\", which holds no numbers", name)).value;
  const std::optional<Dtype> dtype = storedDtype(dataType);
  const int64_t computed =
      dtype && !isComplex(dataType) ? dataTypeOf(models::computedDtype(*dtype)) : dataType;
  builder_.output({name}, value.ref(), typeOf(computed, shape));
}

void Translation::offer(const std::string& name, const Item& item) {
  if (subgraphDepth_ > 0 || name.empty()) return;
  if (item.is(Kind::Tensor) || item.is(Kind::Unsupported)) builder_.cutPoint(name, item.value.ref());
}

const Names& Translation::cuts() const {
  static const Names none;
  return subgraphDepth_ > 0 || isInitialising ? none : request_.inputs;
}

Item Translation::handle(std::string_view name) {
  Item item(Kind::Handle, {});
  item.variable = &variables_.try_emplace(std::string(name), Variable{std::string(name)}).first->second;
  return item;
}

Term Translation::startOf(Variable& variable) {
  Term& start = starts_[&variable];
  if (start) return start;
  const Tensor& initial = variable.initial;
  const Dtype dtype = models::computedDtype(initial.dtype());
  const Tensor value = initial.converted(dtype);
  return start = term(variable.isWritten
                          ? builder_.state({variable.key}, value.type(), value)
                          : builder_.variable(variable.key, value, variable.isTrainable && isFloat(dtype)));
}

Item Translation::read(Variable& variable) {
  if (const auto found = assignments.find(&variable); found != assignments.end()) return found->second;
  if (variable.initial) return startOf(variable);
  return unsupported(format("variable \"{}\", for which the file has no value", variable.key));
}

void Translation::write(Variable& variable, const Item& value) {
  if (isInitialising) {
    const Tensor* initial = value.value ? builder_.storedValueOf(value.value.ref()) : nullptr;
    if (initial != nullptr) variable.initial = *initial;
    if (initial != nullptr && !value.strings.empty()) variable.key = value.strings[0];
    return;
  }
  const bool isPlain = value.is(Kind::Tensor) || value.is(Kind::Unsupported);
  assignments[&variable] = isPlain ? value.value : unsupported("a variable that holds no tensor").value;
  // One without a value to start from only carries values within a call.
  if (!variable.initial) return;
  foundState_ |= !variable.isWritten;
  variable.isWritten = true;
}

Term Translation::elementsOf(const Item& list) {
  spend(list.writes.size());
  ++listReads_[list.value.ref().id];
  return applyWrites(list);
}

models::ModelGraphPtr Translation::subgraph(size_t parameterCount,
                                            const std::function<Terms(const Terms&)>& body) {
  const Level level(subgraphDepth_);
  const Assignments before = assignments;
  spend(before.size() + parameterCount);
  const auto graph = builder_.subgraph(
      parameterCount, [&](const Refs& parameters) { return refsOf(body(termsOf(builder_, parameters))); });
  assignments = before;
  return graph;
}

Items Translation::nested(const std::function<Items()>& body) {
  const Level level(depth_);
  spend();
  return body();
}

void Translation::spend(size_t steps) {
  spent_ += steps;
  if (spent_ > kMaxSteps)
    fail(ErrorCode::Limit, "the graph takes more than {} steps to translate", kMaxSteps);
}

}  // namespace reflexarc::tensorflow
