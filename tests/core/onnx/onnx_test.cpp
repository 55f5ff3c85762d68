#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "api/callables.h"
#include "io/bytes.h"
#include "io/json.h"
#include "models/add_on/client.h"
#include "models/add_on/server.h"
#include "models/import_files.h"
#include "models/lowering/model_network.h"
#include "models/lowering/operator_table.h"
#include "models/onnx/importer.h"
#include "models/program/builder.h"

namespace reflexarc::onnx {
namespace {

using namespace models;

std::string readText(const std::string& path) {
  std::stringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string fixture(const std::string& name) { return readText("tests/fixtures/onnx/" + name); }

Json::List casesOf(const std::string& name) {
  Json::List cases;
  std::istringstream lines(fixture(name));
  for (std::string line; std::getline(lines, line);) cases.push_back(parseJson(line));
  return cases;
}

Tensor decodeTensor(const Json& encoded) {
  const Tensor tensor(parseDtype(encoded["dtype"].asString()), encoded["shape"].asDims());
  const std::string bytes = decodeBase64(encoded["base64"].asString());
  std::copy(bytes.begin(), bytes.end(), tensor.data<char>());
  return tensor;
}

std::unique_ptr<Import> read(const std::string& file, size_t chunkSize = SIZE_MAX) {
  const auto find = [&](const std::string& name) { return name.empty() ? file : fixture(name); };
  return std::make_unique<Import>(makeImporter, ImportRequest(), find, chunkSize);
}

/// Both ends of the wire are in this memory.
class LocalAddOn final : public AddOn {
 public:
  uintptr_t serve(uintptr_t address, size_t size) override {
    return reinterpret_cast<uintptr_t>(server_.serve(address, size));
  }
  void copyFrom(uintptr_t address, void* target, size_t size) override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a wire has addresses as numbers.
    std::copy_n(reinterpret_cast<const char*>(address), size, static_cast<char*>(target));
  }

 private:
  /// Rewrites each node as itself.
  static Model expand(Model model) {
    return ModelBuilder::rewriteNodes(
        std::move(model), [](ModelBuilder&, const ModelNode&, const Refs&) { return std::nullopt; });
  }

  AddOnServer server_{*this, makeImporter, expand};
};

std::string contentOf(const StoredCheckpoint& weights) {
  std::string content;
  for (const StoredTensor& entry : weights.tensors) {
    content += entry.key + entry.type.text() + std::string(asText(entry.tensor.bytes()));
  }
  return content;
}

void expectClose(const Tensor& got, const Tensor& wanted) {
  ASSERT_EQ(got.type().text(), wanted.type().text());
  if (!isFloat(got.dtype())) {
    EXPECT_EQ(got.integers(), wanted.integers());
    return;
  }
  for (size_t at = 0; at < got.size(); ++at) {
    const double value = wanted.real(at);
    if (got.real(at) == value || (std::isnan(value) && std::isnan(got.real(at)))) continue;
    ASSERT_NEAR(got.real(at), value, 5e-5 * (std::abs(value) + 0.1)) << "at " << at;
  }
}

void replay(const Json& one) {
  Context context;
  Model model = read(decodeBase64(one["onnx"].asString()))->importer->takeModel();
  // Every part of a model must survive the way to an add-on and back.
  LocalAddOn addOn;
  expandInAddOn(addOn, model);
  const nn::NetworkPtr network = makeModelNetwork(context, model, {}, {});
  Callable act(context, nn::defineCallable(*network));
  const Json steps = one["steps"];
  for (const Json& step : steps.asList()) {
    Dynamic inputs = Dynamic::map();
    for (const auto& [name, encoded] : step.find("inputs")->asMap()) inputs.set(name, decodeTensor(encoded));
    const Nest<Tensor> results = act.call(inputsFrom(act, {inputs}));
    for (const auto& [name, encoded] : step.find("outputs")->asMap()) {
      expectClose(results.field(name).leaf(), decodeTensor(encoded));
    }
  }
}

TEST(Onnx, GivesWhatOnnxRuntimeGives) {
  for (const char* file : {"operators.jsonl", "graphs.jsonl", "exports.jsonl"}) {
    const Json::List cases = casesOf(file);
    ASSERT_FALSE(cases.empty()) << file;
    for (const Json& one : cases) {
      SCOPED_TRACE(one["name"].asString());
      try {
        replay(one);
      } catch (const Error& error) {
        ADD_FAILURE() << error.message();
      }
    }
  }
}

TEST(Onnx, ReadsTheSameInChunksOfAnySize) {
  Vector<std::string> files = {fixture("policy.onnx"), fixture("external.onnx")};
  for (const Json& one : casesOf("graphs.jsonl")) files.push_back(decodeBase64(one["onnx"].asString()));
  for (const std::string& file : files) {
    ASSERT_TRUE(mayBeOnnx(asBytes(file)));
    const std::string whole = contentOf(read(file)->importer->takeWeights());
    for (const size_t chunkSize : {1, 2, 7, 61})
      EXPECT_EQ(contentOf(read(file, chunkSize)->importer->takeWeights()), whole);
  }
  EXPECT_EQ(contentOf(read(files[0])->importer->takeWeights()),
            contentOf(read(files[1])->importer->takeWeights()));
}

TEST(Onnx, ReadsTheSameInsideAnAddOn) {
  ReadBudget budget;
  const std::unique_ptr<Importer> importer = makeAddOnImporter(std::make_unique<LocalAddOn>(), budget, {});
  for (std::optional<std::string> name = "external.onnx"; name; name = importer->nextFile()) {
    importer->feed(asBytes(fixture(*name)));
    importer->finish();
  }
  EXPECT_EQ(contentOf(importer->takeWeights()),
            contentOf(read(fixture("policy.onnx"))->importer->takeWeights()));
}

TEST(Onnx, KnowsACutAtEveryOffset) {
  const std::string file = fixture("policy.onnx");
  // Protobuf cannot tell that whole fields are missing from the end, where only the metadata stands.
  size_t accepted = 0;
  for (size_t size = 1; size < file.size(); ++size) {
    try {
      EXPECT_EQ(contentOf(read(file.substr(0, size))->importer->takeWeights()),
                contentOf(read(file)->importer->takeWeights()));
      ++accepted;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::Truncated) << size << ": " << error.message();
    }
  }
  EXPECT_EQ(accepted, 2U);
}

TEST(Onnx, TakesFieldsUnpackedAndInAnyOrder) {
  // The graph holds one initialiser: float_data 1, name "w", float_data 2, data_type, dims.
  const std::string file(
      "\x3a\x13\x2a\x11\x25\x00\x00\x80\x3f\x42\x01w\x25\x00\x00\x00\x40\x10\x01\x08\x02\x42\x02\x10\x0d\x08"
      "\x07",
      27);
  EXPECT_EQ(read(file)->importer->takeWeights().find("w")->tensor.reals(), (Vector<double>{1, 2}));
}

std::string describeForm(const Operator& op) {
  Names attributes;
  for (std::string_view list = op.attributes; !list.empty();) {
    attributes.push_back(reflexarc::format("`{}`", AttributeRule::take(list).name));
  }
  const std::string inputs = op.maxInputs == Operator::kAny ? reflexarc::format("{} or more", op.minInputs)
                             : op.maxInputs > op.minInputs
                                 ? reflexarc::format("{} to {}", op.minInputs, op.maxInputs)
                                 : reflexarc::format("{}", op.minInputs);
  const std::string since = op.since != 0 ? reflexarc::format(", from opset {}", op.since) : "";
  return reflexarc::format("| {}{} | {} | {} |\n", op.name, since, inputs, join(attributes));
}

std::string operatorsPage() {
  std::string tables;
  size_t count = 0;
  for (const OperatorFamily& family : operatorFamilies()) {
    if (family.isOwn) continue;
    tables += reflexarc::format("\n## {}\n\n| operator | inputs | attributes |\n| --- | --- | --- |\n",
                                family.name);
    for (const Operator& op : family.operators()) {
      tables += describeForm(op);
      count += op.since == 0 ? 1 : 0;
    }
  }
  return reflexarc::format(
      "<!-- Generated from the importer's table: UPDATE_DOCS=1 node scripts/test-native.mjs onnx -->\n\n"
      "# ONNX operators\n\n"
      "`session.load` takes these {} operators of the standard domain, in opsets {} to {}, and in older ones "
      "that define them as opset 7 does. Any other "
      "operator or\n"
      "attribute gives `unsupported`. [ONNX models](onnx.md) covers dtypes, control flow and limits.\n{}",
      count, kFirstOpset, kLastOpset, tables);
}

TEST(Onnx, TheDocsListItsOperators) {
  if (std::getenv("UPDATE_DOCS") != nullptr) std::ofstream("docs/operators.md") << operatorsPage();
  EXPECT_EQ(readText("docs/operators.md"), operatorsPage());
}

}  // namespace
}  // namespace reflexarc::onnx
