#include <cmath>

#include "models/onnx_extras/scores.h"

namespace reflexarc::onnx_extras {
namespace {

Refs scaler(const Node& node) {
  Ref x = cast(node.b, node[0], Dtype::Float32);
  if (const Ref offset = vectorOf(node, "offset")) x = node.op("Sub", x, offset);
  const Ref scale = vectorOf(node, "scale");
  return {scale ? node.op("Mul", x, scale) : x};
}

Refs normalizer(const Node& node) {
  const std::string norm = node.text("norm", "MAX");
  if (norm != "MAX" && norm != "L1" && norm != "L2") node.refuse("with norm " + norm);
  const Ref x = cast(node.b, node[0], Dtype::Float32);
  const Ref size = node.reduce(norm == "MAX"  ? "ReduceMax"
                               : norm == "L1" ? "ReduceL1"
                                              : "ReduceL2",
                               x, -1, true);
  return {node.op("Div", x, node.b.op("Where", {node.op("Equal", size, 0), node.b.scalar(1), size}))};
}

Refs imputer(const Node& node) {
  ModelBuilder& b = node.b;
  const Ref x = node[0];
  if (const Ref fillers = vectorOf(node, "imputed_value_floats")) {
    const double missing = node.real("replaced_value_float", 0);
    return {b.op("Where", {std::isnan(missing) ? node.op("IsNaN", x) : node.op("Equal", x, missing),
                           node.op("CastLike", fillers, x), x})};
  }
  const Ref isMissing =
      node.op("Equal", cast(b, x, Dtype::Int64), b.integer(node.integer("replaced_value_int64")));
  return {b.op("Where",
               {isMissing, node.op("CastLike", b.integers(node.integers("imputed_value_int64s")), x), x})};
}

/// A vector gives one row.
Refs arrayFeatureExtractor(const Node& node) {
  ModelBuilder& b = node.b;
  const Ref picked = b.op("Gather", {node[0], reshape(b, node[1], {-1})}, {{"axis", -1}});
  return {node.op("Expand", picked, b.integers({1, 1}))};
}

Refs oneHotEncoder(const Node& node) {
  ModelBuilder& b = node.b;
  return {cast(b,
               node.op("Equal", unsqueeze(b, cast(b, node[0], Dtype::Int64), {-1}),
                       b.integers(node.integers("cats_int64s"))),
               Dtype::Float32)};
}

/// The numbers under `<prefix>_int64s`, `_floats` or `_tensor`, and then perhaps the default.
Tensor encoderTable(const Node& node, const std::string& prefix, bool endsInDefault) {
  const std::string tensor = prefix + "_tensor";
  const std::string floats = prefix + "_floats";
  const std::string integers = prefix + "_int64s";
  const Dtype dtype = node.dtypeOf(tensor.c_str(), node.has(floats.c_str()) ? Dtype::Float32 : Dtype::Int64);
  const char* name = (node.has(tensor.c_str()) ? tensor : isFloat(dtype) ? floats : integers).c_str();
  if (!node.has(name)) node.refuse("of strings");
  const bool hasTensorDefault = node.has("default_tensor");
  if (isFloat(dtype)) {
    Vector<double> numbers = node.reals(name);
    if (endsInDefault)
      numbers.push_back(node.real(hasTensorDefault ? "default_tensor" : "default_float", -0.0));
    return Tensor::fromReals(dtype, {std::ssize(numbers)}, numbers);
  }
  Dims numbers = node.integers(name);
  if (endsInDefault)
    numbers.push_back(node.integer(hasTensorDefault ? "default_tensor" : "default_int64", -1));
  return Tensor::fromIntegers(dtype, {std::ssize(numbers)}, numbers);
}

Refs labelEncoder(const Node& node) {
  ModelBuilder& b = node.b;
  const Ref keys = b.constant(encoderTable(node, "keys", false));
  const Ref x = unsqueeze(b, node.op("CastLike", node[0], keys), {-1});
  const auto isNan = [&](Ref value) { return node.op("Not", node.op("Equal", value, value)); };
  const Ref matches = cast(b, node.op("Or", node.op("Equal", x, keys), node.op("And", isNan(x), isNan(keys))),
                           Dtype::Float32);
  // A last column that always matches stands for the default.
  const Ref padded = b.op("Pad", {matches, b.integers({0, 1}), b.scalar(1), b.integers({-1})});
  return {node.op("Gather", b.constant(encoderTable(node, "values", true)),
                  b.op("ArgMax", {padded}, {{"axis", -1}, {"keepdims", 0}}))};
}

/// Each input is cut or padded to its stated width.
Refs featureVectorizer(const Node& node) {
  ModelBuilder& b = node.b;
  Refs parts;
  for (const int64_t width : node.integers("inputdimensions")) {
    const Ref rows = b.op("Flatten", {node.op("Expand", node.required(parts.size()), b.integers({1, 1}))});
    parts.push_back(
        slice(b, node.op("Pad", cast(b, rows, Dtype::Float32), b.integers({0, 0, 0, width})), 1, 0, width));
  }
  return {node.concat(parts, 1)};
}

constexpr Expansion kExpansions[] = {
    {kMachineLearning, "ArrayFeatureExtractor", arrayFeatureExtractor, 2},
    {kMachineLearning, "Binarizer",
     [](const Node& node) {
       return Refs{node.op("CastLike", node.op("Greater", node[0], node.real("threshold", 0)), node[0])};
     },
     1, "threshold"},
    {kMachineLearning, "FeatureVectorizer", featureVectorizer, 1, "inputdimensions"},
    {kMachineLearning, "Imputer", imputer, 1,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
    {kMachineLearning, "LabelEncoder", labelEncoder, 1,
     "default_float default_int64 default_string default_tensor keys_floats keys_int64s keys_tensor "
     "values_floats values_int64s values_tensor"},
    {kMachineLearning, "Normalizer", normalizer, 1, "norm"},
    {kMachineLearning, "OneHotEncoder", oneHotEncoder, 1, "cats_int64s zeros"},
    {kMachineLearning, "Scaler", scaler, 1, "offset scale"},
    {kMachineLearning, "ZipMap", [](const Node& node) { return Refs{node[0]}; }, 1,
     "classlabels_int64s classlabels_strings"},
};

}  // namespace

Expansions featureOperators() { return kExpansions; }

}  // namespace reflexarc::onnx_extras
