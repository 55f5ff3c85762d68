#include <gtest/gtest.h>

#include "models/import_files.h"
#include "models/torch/importer.h"
#include "models/torch/script/syntax.h"
#include "models/torch/stored_zip.h"

namespace reflexarc::torch {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

const std::filesystem::path kFixtures = "tests/fixtures/torch/files";

/// A module without attributes, whose `forward(self, x)` has these lines.
models::Model importScript(const Vector<std::string>& lines) {
  const std::string source =
      "class M(Module):\n  def forward(self, x: Tensor) -> Tensor:\n    " + join(lines, "\n    ");
  const std::string zip =
      storedZip({{"m/data.pkl", "\x80\2c__torch__\nM\n)\x81}b."s}, {"m/code/__torch__.py", source}});
  return models::Import(makeImporter, {.fileName = "m.pt"},
                        [&](const std::string&) { return std::string(zip); })
      .importer->takeModel();
}

std::string refusalOf(const Vector<std::string>& lines) {
  try {
    importScript(lines);
  } catch (const Error& error) {
    return reflexarc::format("{}: {}", errorCodeName(error.code()), error.message());
  }
  return "accepted";
}

models::Names operatorsOf(const models::Model& model) {
  models::Names types;
  for (const models::ModelNode& node : model.graph->nodes) {
    if (node.type != "Identity") types.push_back(node.type);
  }
  return types;
}

TEST(Torch, EveryFixtureIsTranslatedInChunks) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(kFixtures)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() != ".pt" && path.extension() != ".pt2") continue;
    SCOPED_TRACE(path);
    if (path.filename().string().starts_with("Untranslatable")) {
      EXPECT_THROW(models::importModel(makeImporter, path), Error);
    } else {
      EXPECT_FALSE(models::importModel(makeImporter, path, 61).graph->outputs.empty());
      ++count;
    }
  }
  EXPECT_GT(count, 50U);
}

TEST(Torch, AnExportedProgramGivesItsStateDict) {
  const StoredCheckpoint weights = models::importWeights(makeImporter, kFixtures / "Policy-exported.pt2");
  EXPECT_EQ(weights.tensors.size(), 7U);
  EXPECT_EQ(weights.find("actor.0.weight")->type.shape, (Shape{6, 4}));
}

TEST(Torch, LiteralsAreReadExactly) {
  const Statements statements =
      parseScript("a = (-9223372036854775808, 1.,\n  -2.5e-07, \"\\\"\\n\\101)\", (3,), (4))\n");
  const Vector<Expression>& parts = statements.at(0).value.parts;
  EXPECT_EQ(parts.at(0).integer, INT64_MIN);
  EXPECT_EQ(parts.at(1).real, 1);
  EXPECT_EQ(parts.at(2).real, -2.5e-7);
  EXPECT_EQ(parts.at(3).text, "\"\nA)");
  EXPECT_TRUE(parts.at(4).is(Expression::Form::Tuple));
  EXPECT_EQ(parts.at(5).integer, 4);
}

TEST(Torch, WhatIsKnownLeavesNoNode) {
  const models::Model model = importScript(
      {"y = x", "for i in range(torch.len([1, 2, 3])):", "  if torch.eq(i, 1):", "    y = torch.relu(y)",
       "  else:", "    pass", "return y"});
  EXPECT_EQ(operatorsOf(model), models::Names{"Relu"});
}

TEST(Torch, OnlyCodeThatIsReachedMustBeSupported) {
  EXPECT_EQ(refusalOf({"if False:", "  y = lambda: torch.svd(x)", "return x"}), "accepted");
  EXPECT_EQ(refusalOf({"y = lambda: 1", "return x"}),
            "unsupported: not supported: the statement `y = lambda: 1`");
  EXPECT_EQ(refusalOf({"return ops.quantized.linear(torch.svd(x))"}),
            "unsupported: not supported: operator svd; operator quantized.linear");
  EXPECT_EQ(refusalOf({"return torch.relu(x, sharpness=2)"}),
            "unsupported: not supported: operator relu with the argument sharpness");
  EXPECT_EQ(refusalOf({"ops.prim.RaiseException(\"no\")", "return x"}),
            "unsupported: the model raises an exception in every call: no");
}

TEST(Torch, MemoryThatMayBeSharedIsNotGuessedAt) {
  EXPECT_EQ(refusalOf({"y = torch.relu_(torch.to(x, 6))", "return y"}), "accepted");
  EXPECT_TRUE(refusalOf({"y = torch.relu_(torch.to(x, 6))", "return x"}).starts_with("unsupported"));
}

TEST(Torch, CodeWithoutEndMeetsALimit) {
  EXPECT_TRUE(refusalOf({"return (self).forward(x, )"}).starts_with("limit"));
  EXPECT_TRUE(refusalOf({"return " + std::string(500, '[') + std::string(500, ']')}).starts_with("limit"));
  EXPECT_TRUE(refusalOf({"y = torch.mul([1], 100000000000)", "return x"}).starts_with("limit"));
  EXPECT_TRUE(refusalOf({"y = \"ab\"", "for i in range(100):", "  y = torch.add(y, y)", "return x"})
                  .starts_with("limit"));
}

TEST(Torch, DamagedCodeIsAFormatError) {
  EXPECT_TRUE(refusalOf({"return torch.relu(x"}).starts_with("format"));
  EXPECT_TRUE(refusalOf({"y = x", "    return y"}).starts_with("format"));
  EXPECT_TRUE(refusalOf({"return CONSTANTS.c0"}).starts_with("format"));
}

}  // namespace
}  // namespace reflexarc::torch
