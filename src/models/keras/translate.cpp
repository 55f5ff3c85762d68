#include "models/keras/translate.h"

#include "io/scanning.h"
#include "models/keras/graph.h"

namespace reflexarc::keras {
namespace {

/// Gives a name as it is the first time, and then with `_1`, `_2` and so on, as Keras 2 names outputs.
class UniqueNames {
 public:
  std::string operator()(const std::string& name) {
    const size_t count = counts_[name]++;
    return count == 0 ? name : (*this)(format("{}_{}", name, count));
  }

 private:
  models::NameMap counts_;
};

/// For a Sequential that was saved without the shape of its input.
size_t usualRank(std::string_view kind) {
  const size_t digit = kind.find_first_of("123");
  if (digit != std::string_view::npos) return static_cast<size_t>(kind[digit] - '0') + 2;
  return indexOfWord("LSTM GRU SimpleRNN RNN Bidirectional TimeDistributed Masking", kind) >= 0 ? 3 : 2;
}

Shape inputShape(const Json& model, const Json& layer, const models::ValueInfo* given) {
  const Json config = layer["config"];
  for (const Json& shape : {config["batch_shape"], config["batch_input_shape"],
                            model["config"]["build_input_shape"], model["build_config"]["input_shape"]}) {
    if (shape.is(Json::Kind::List)) return shape.asDims();
  }
  return given != nullptr && given->hasShape ? given->shape
                                             : Shape(usualRank(textOf(layer["class_name"])), kUnknown);
}

Value declareInput(ModelBuilder& builder, const Json& model, const Json& layer,
                   const models::ImportRequest& request) {
  const bool isOwnLayer = textOf(layer["class_name"]) == "InputLayer";
  const std::string name = isOwnLayer ? nameOf(layer) : nameOf(layer) + "_input";
  const Json config = layer["config"];
  const models::ValueInfo* given = request.specOf(name);
  const Shape shape = inputShape(model, layer, given);
  checkRank(shape);
  if (config["ragged"].boolOr(false)) builder.refuse("ragged inputs");
  const std::string dtypeText = textOf(config["dtype"]);
  const bool isText = dtypeText == "string";
  Dtype dtype = dtypeText.empty() || isText ? Dtype::Float32 : dtypeNamed(dtypeText);
  if (given != nullptr) dtype = models::computedDtype(models::storedDtype(given->dataType).value_or(dtype));
  models::ValueType type(isText ? Dtype::String : dtype, shape);
  type.axisNames = {"batch"};
  return {builder.input({name}, type), dtype, std::ssize(shape)};
}

models::ValueType typeOf(const NamedValue& named) {
  const Value& value = named.value;
  if (!named.shape.isNull()) return {value.dtype, named.shape.asDims()};
  if (!value.guessedFrom.empty()) return value.dtype;
  return {value.dtype, Shape(static_cast<size_t>(value.rank), kUnknown)};
}

}  // namespace

models::Model translateModel(const Json& saved, const std::string& version, WeightStore& weights,
                             const models::ImportRequest& request) {
  const Json model = withPlainLists(saved);
  if (!isModel(model)) {
    if (model["class_name"].isNull()) fail(ErrorCode::Format, "its config describes no model");
    fail(ErrorCode::Unsupported,
         "the model is a subclass, {}, whose computation is Python code and not in the file; export it as a "
         "SavedModel or to ONNX",
         textOf(model["class_name"]));
  }
  ModelBuilder builder;
  Translation translation{builder, weights, dialectOf(version, model)};
  findSharedLayers(translation, model);
  if (!version.empty()) builder.metadata().set("keras_version", version);
  if (!nameOf(model).empty()) builder.metadata().set("name", nameOf(model));

  Values inputs;
  for (const Json& layer : inputLayersOf(model))
    inputs.push_back(declareInput(builder, model, layer, request));
  const Walk walk = walkModel(translation, model, {}, inputs);
  UniqueNames outputNames;
  for (const NamedValue& output : walk.outputs)
    builder.output({outputNames(output.layer)}, output.value.ref, typeOf(output));
  UniqueNames cutNames;
  for (const NamedValue& value : walk.values)
    builder.cutPoint(cutNames(value.layer), value.value.ref, typeOf(value));
  return builder.finish();
}

}  // namespace reflexarc::keras
