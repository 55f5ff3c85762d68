#include <algorithm>

#include "io/protobuf.h"
#include "io/scanning.h"
#include "models/tensorflow/fixture_files.h"
#include "models/tensorflow/importer.h"
#include "models/tensorflow/interpreter.h"
#include "models/tensorflow/operators.h"

namespace reflexarc::tensorflow {
namespace {

std::string field(uint32_t number, const std::string& payload) {
  std::string out;
  putSizedField(out, number, payload);
  return out;
}

std::string integerField(uint32_t number, uint64_t value) {
  std::string out;
  putIntegerField(out, number, value);
  return out;
}

std::string nodeDef(const std::string& name, const std::string& op, const Names& inputs = {}) {
  std::string out = field(1, name) + field(2, op);
  for (const std::string& input : inputs) out += field(3, input);
  return out;
}

/// A function of `x` that calls `callee` as often as there are `calls`.
std::string functionDef(const std::string& name, const std::string& callee, const Names& calls) {
  std::string out = field(1, field(1, name) + field(2, field(1, "x")) + field(3, field(1, "y")));
  for (const std::string& call : calls) out += field(3, nodeDef(call, callee, {"x"}));
  return field(2, field(1, out + field(4, field(1, "y") + field(2, "x"))));
}

const std::string kCallsFirst = field(1, nodeDef("x", "Placeholder")) + field(1, nodeDef("y", "f0", {"x"}));

void expectError(const std::string& file, ErrorCode code, const char* cause) {
  const std::optional<Error> error = errorOf(makeImporter, file);
  ASSERT_TRUE(error) << cause;
  EXPECT_EQ(error->code(), code) << error->message();
  EXPECT_NE(error->message().find(cause), std::string::npos) << error->message();
}

TEST(TensorFlow, ImportsEveryFixtureInChunksOfAnySize) {
  expectAllImport(makeImporter, "graphs", [](const auto& path) {
    return path.extension() == ".pb" || path.filename() == "model.json";
  });
}

TEST(TensorFlow, ARecurrentLayerIsACountedLoopThatCarriesNeitherWeightsNorLists) {
  const models::Model model =
      models::importModel(makeImporter, kFixtures / "graphs/recurrent/saved_model.pb");
  const auto loops = nodesOf(*model.graph, "Loop");
  ASSERT_EQ(loops.size(), 4U);
  for (const models::ModelNode* loop : loops) {
    EXPECT_FALSE(loop->inputs[0].empty());
    EXPECT_TRUE(loop->inputs[1].empty());
    // Two counters, and one or two states.
    EXPECT_LE(loop->inputs.size() - 2, 4U);
  }
}

TEST(TensorFlow, TheLastListedValueOfAConstantRepeats) {
  const std::string shape = field(2, field(2, integerField(1, 4)));
  const std::string proto = integerField(1, kInt32) + shape + integerField(7, 5) + integerField(7, -3);
  EXPECT_EQ(parseTensor(asBytes(proto), 16).tensor.integers(), (Dims{5, -3, -3, -3}));
  EXPECT_THROW(parseTensor(asBytes(proto), 15), Error);
  EXPECT_THROW(parseTensor(asBytes(integerField(1, kInt32) + shape + field(4, "abc")), 16), Error);
}

TEST(TensorFlow, NamesWhatIsWrongWithAGraph) {
  const std::string sink = field(1, nodeDef("y", "Neg", {"a"}));
  expectError(sink, ErrorCode::Format, "nothing defines it");
  expectError(sink + sink, ErrorCode::Format, "two nodes");
  expectError(sink + field(1, nodeDef("a", "Neg", {"a"})), ErrorCode::Format, "cycle");
  expectError(sink + field(1, nodeDef("a", "AddV2")), ErrorCode::Format, "AddV2 \"a\": input 0 is missing");
  expectError(sink.substr(0, sink.size() - 1), ErrorCode::Truncated, "cut short");
}

TEST(TensorFlow, BoundsFunctionsThatNeverEndOrMultiply) {
  expectError(kCallsFirst + functionDef("f0", "f0", {"a"}), ErrorCode::Limit, "nest");
  std::string doubling = kCallsFirst;
  for (int depth = 0; depth < 40; ++depth) {
    doubling += functionDef(format("f{}", depth), format("f{}", depth + 1), {"a", "b"});
  }
  expectError(doubling, ErrorCode::Limit, "steps");
}

std::string row(const char* title, std::string_view names, size_t& count) {
  Names sorted;
  for (; !names.empty(); names = textAfter(names, " ")) {
    if (!names.starts_with(' ')) sorted.push_back(reflexarc::format("`{}`", textBefore(names, " ")));
  }
  std::ranges::sort(sorted);
  count += sorted.size();
  return reflexarc::format("| {} | {} |\n", title, join(sorted));
}

TEST(TensorFlow, TheDocsListItsOperators) {
  size_t count = 0;
  std::string rows =
      row("Graphs and control flow",
          reflexarc::format("{} {} Exit Merge Placeholder", kControlOperators, kRoutingOperators), count);
  for (const OperatorFamily& family : operatorFamilies()) {
    std::string names;
    for (const Operator& op : family.operators()) names += reflexarc::format("{} ", op.names);
    rows += row(family.name, names, count);
  }
  expectPage(
      "docs/tensorflow-operators.md",
      reflexarc::format(
          "<!-- Generated from the importer's tables: UPDATE_DOCS=1 node scripts/test-native.mjs tensorflow "
          "-->\n\n"
          "# TensorFlow operators\n\n"
          "A [SavedModel, a frozen graph](tensorflow.md) or a [TF.js graph model](tfjs.md) may use these {} "
          "operators. "
          "Any other\ngives `unsupported` if an output needs it.\n\n| kind | operators |\n| --- | --- |\n{}",
          count, rows));
}

}  // namespace
}  // namespace reflexarc::tensorflow
