#include <algorithm>

#include "models/tensorflow/fixture_files.h"
#include "models/tflite/builtins.h"
#include "models/tflite/importer.h"
#include "models/tflite/tensor_data.h"

namespace reflexarc::tflite {
namespace {

using tensorflow::kFixtures;

std::string contentOf(const char* name) { return models::filesBeside(kFixtures / "lite" / name)(name); }

TEST(TfLite, ImportsEveryFixtureInChunksOfAnySize) {
  tensorflow::expectAllImport(makeImporter, "lite",
                              [](const auto& path) { return path.extension() == ".tflite"; });
}

TEST(TfLite, EveryCutIsTruncated) {
  const std::string file = contentOf("policy.tflite");
  // The file ends in the zero behind a string, and padding.
  for (size_t size = 0; size + 4 < file.size(); ++size) {
    const std::optional<Error> error = tensorflow::errorOf(makeImporter, file.substr(0, size));
    ASSERT_TRUE(error) << size;
    EXPECT_EQ(error->code(), ErrorCode::Truncated) << size << ": " << error->message();
  }
}

TEST(TfLite, TheSparseFixtureIsSparse) {
  const std::string file = contentOf("sparse.tflite");
  const LiteModel model = parseModel(asBytes(file));
  const auto isSparse = [](const TensorInfo& tensor) { return static_cast<bool>(tensor.sparsity); };
  EXPECT_EQ(std::ranges::count_if(model.subgraphs[0].tensors, isSparse), 2);
}

TEST(TfLite, UnpacksFourBitsLowOnesFirst) {
  const TensorInfo info{
      .dataType = dataTypeFrom(17), .hasFourBits = true, .shape = {3}, .data = asBytes("\x87\x0f")};
  EXPECT_EQ(decodeConstant(info).integers(), (Dims{7, -8, -1}));
}

TEST(TfLite, DequantizesAlongAnAxis) {
  const Tensor levels = Tensor::fromIntegers(Dtype::Int8, {2, 2, 1}, {1, 2, 3, 4});
  EXPECT_EQ(dequantize(levels, {{0.5, 10}, {1, 0}, 1}).reals(), (Vector<double>{0, 20, 1, 40}));
}

TEST(TfLite, TheDocsListItsOperators) {
  constexpr int64_t kCodes = 256;
  Names supported;
  Names others;
  for (int64_t code = 0; code < kCodes; ++code) {
    const Builtin* builtin = findBuiltin(code);
    if (builtin != nullptr)
      (builtin->op != nullptr ? supported : others).push_back(format("`{}`", builtin->name));
  }
  eraseIf(others,
          [](const std::string& name) { return name == "`CUSTOM`" || name.starts_with("`PLACEHOLDER"); });
  std::ranges::sort(supported);
  std::ranges::sort(others);
  tensorflow::expectPage(
      "docs/tflite-operators.md",
      reflexarc::format(
          "<!-- Generated from the importer's table: UPDATE_DOCS=1 node scripts/test-native.mjs tflite "
          "-->\n\n"
          "# TFLite operators\n\n"
          "A [TFLite file](tensorflow.md) may use these {} built-in operators, in floats or "
          "quantised:\n\n{}.\n\n"
          "It may also use MediaPipe's `Convolution2DTransposeBias`, and any of the\n"
          "[TensorFlow operators](tensorflow-operators.md) that `SELECT_TF_OPS` leaves in a file.\n\n"
          "Other custom operators, StableHLO's, and these give `unsupported` if an output needs "
          "them:\n\n{}.\n",
          supported.size(), join(supported), join(others)));
}

}  // namespace
}  // namespace reflexarc::tflite
