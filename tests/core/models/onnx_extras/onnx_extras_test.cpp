#include <gtest/gtest.h>

#include <random>

#include "models/import_files.h"
#include "models/onnx_extras/random_node.h"

namespace reflexarc::onnx_extras {
namespace {

TEST(OnnxExtras, AnyNodeIsExpandedOrRefused) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the trials must repeat.
  int expanded = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    Vector<uint8_t> choices(300);
    for (uint8_t& choice : choices) choice = static_cast<uint8_t>(random());
    try {
      const models::Model model = expandOperators(modelOfOneNode(choices));
      for (const models::ModelNode& node : model.graph->nodes) EXPECT_EQ(node.domain, "");
      ++expanded;
    } catch (const Error& error) {
      EXPECT_TRUE(error.code() == ErrorCode::Format || error.code() == ErrorCode::Limit) << error.what();
    }
  }
  EXPECT_GT(expanded, 500);
}

std::string operatorsPage() {
  std::string page =
      "<!-- Generated from the add-on's tables: UPDATE_DOCS=1 node scripts/test-native.mjs onnx_extras "
      "-->\n\n"
      "# ONNX operators of the extras add-on\n\n"
      "`session.load` fetches the add-on when a model has one of these operators, and writes each in terms "
      "of the\n"
      "[common ones](operators.md). [Quantised, fused and scikit-learn models](onnx-extras.md) says how they "
      "behave.\n";
  for (const ExpansionFamily& family : expansionFamilies()) {
    page += reflexarc::format("\n## {}\n\n| operator | domain | attributes |\n| --- | --- | --- |\n",
                              family.name);
    for (const Expansion& expansion : family.expansions()) {
      Vector<std::string> attributes;
      for (std::string_view names = expansion.attributes; !names.empty(); names = textAfter(names, " ")) {
        attributes.push_back(reflexarc::format("`{}`", textBefore(names, " ")));
      }
      page += reflexarc::format("| {} | {} | {} |\n", expansion.type, expansion.domain, join(attributes));
    }
  }
  return page;
}

TEST(OnnxExtras, TheDocsListTheOperators) {
  const std::filesystem::path path = "docs/extra-operators.md";
  if (std::getenv("UPDATE_DOCS") != nullptr) std::ofstream(path) << operatorsPage();
  EXPECT_EQ(models::filesBeside(path)(path.filename()), operatorsPage());
}

}  // namespace
}  // namespace reflexarc::onnx_extras
