#include "models/tensorflow/operators.h"

#include <algorithm>

#include "core/error.h"
#include "io/scanning.h"

namespace reflexarc::tensorflow {
namespace {

using Kind = Item::Kind;

/// Far above any real count, and low enough to allocate for.
constexpr int64_t kMaxOutputs = 100'000;

constexpr OperatorFamily kFamilies[] = {
    {"Elementwise", elementwiseOperators},
    {"Shapes", shapeOperators},
    {"Indexing", indexingOperators},
    {"Reductions", reductionOperators},
    {"Products, convolutions and pools", layerOperators},
    {"Images", imageOperators},
    {"Complex numbers and spectra", signalOperators},
    {"Random", randomOperators},
    {"Variables and effects", variableOperators},
    {"Tensor lists and arrays", listOperators},
};

std::unordered_map<std::string_view, const Operator*> indexOperators() {
  std::unordered_map<std::string_view, const Operator*> index;
  for (const OperatorFamily& family : kFamilies) {
    for (const Operator& op : family.operators()) {
      for (std::string_view names = op.names; !names.empty(); names = textAfter(names, " ")) {
        index[textBefore(names, " ")] = &op;
      }
    }
  }
  return index;
}

Items translateOnce(const Operator& op, Translation& translation, const NodeDef& node, const Items& inputs) {
  Call call(translation, node, inputs);
  const Item first = op.translate(call);
  call.laterOutputs.insert(call.laterOutputs.begin(), first);
  return std::move(call.laterOutputs);
}

Items partsOf(Items items, Term Item::*part) {
  for (Item& item : items) {
    if (item.is(Kind::Complex)) item = Item(item.*part);
  }
  return items;
}

}  // namespace

std::span<const OperatorFamily> operatorFamilies() { return kFamilies; }

const Operator* findOperator(std::string_view name) {
  static const auto index = indexOperators();
  const auto found = index.find(name);
  return found != index.end() ? found->second : nullptr;
}

Items translate(const Operator& op, Translation& translation, const NodeDef& node, const Items& inputs) {
  if (!op.isLinear || std::ranges::count(inputs, Kind::Complex, &Item::kind) == 0) {
    return translateOnce(op, translation, node, inputs);
  }
  Items results = translateOnce(op, translation, node, partsOf(inputs, &Item::value));
  const Items imaginary = translateOnce(op, translation, node, partsOf(inputs, &Item::imaginary));
  for (size_t at = 0; at < results.size(); ++at)
    results[at] = Item::complex(results[at].value, imaginary[at].value);
  return results;
}

const Item& Call::item(size_t input) const {
  if (input >= inputs.size()) fail(ErrorCode::Format, "input {} is missing", input);
  return inputs[input];
}

const Item& Call::item(size_t input, Kind kind) const {
  static constexpr const char* kKindNames[] = {"no value",   "a tensor", "complex numbers",     "a list",
                                               "a variable", "strings",  "an unsupported value"};
  const Item& given = item(input);
  if (!given.is(kind)) fail(ErrorCode::Unsupported, "of {}", kKindNames[static_cast<size_t>(given.kind)]);
  return given;
}

Term Call::operator[](size_t input) const {
  const Item& given = item(input);
  if (given.is(Kind::Handle)) return translation.read(*given.variable).value;
  return given.is(Kind::Unsupported) ? given.value : item(input, Kind::Tensor).value;
}

Terms Call::terms(size_t begin, size_t end) const {
  Terms all = {(*this)[begin]};
  for (size_t at = begin + 1; at < std::min(end, inputs.size()); ++at) all.push_back((*this)[at]);
  return all;
}

Dims Call::constant(size_t input) const {
  const Tensor* value = (*this)[input].constant();
  if (value == nullptr) fail(ErrorCode::Unsupported, "whose input {} is not a constant", input);
  return value->integers();
}

size_t Call::count(std::string_view attribute) const {
  const int64_t count = node.integer(attribute);
  if (count < 1 || count > kMaxOutputs) fail(ErrorCode::Format, "{} cannot be {}", attribute, count);
  translation.spend(count);
  return count;
}

Dtype Call::dtype(std::string_view attribute, Dtype fallback) const {
  const int64_t dataType = node.integer(attribute, dataTypeOf(fallback));
  const std::optional<Dtype> dtype = storedDtype(dataType);
  if (!dtype) fail(ErrorCode::Unsupported, "of {} values", dataTypeName(dataType));
  return isFloat(*dtype) ? models::computedDtype(*dtype) : *dtype;
}

Item Call::outputs(const Items& all) {
  if (all.empty()) return {};
  laterOutputs.assign(all.begin() + 1, all.end());
  return all[0];
}

}  // namespace reflexarc::tensorflow
