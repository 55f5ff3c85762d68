#pragma once

#include <gtest/gtest.h>

#include "models/import_files.h"

// What the tests of the TensorFlow and TFLite importers share.
namespace reflexarc::tensorflow {

inline const std::filesystem::path kFixtures = "tests/fixtures/tensorflow";

/// The nodes of a graph and its subgraphs that have this type.
inline Vector<const models::ModelNode*> nodesOf(const models::ModelGraph& graph, std::string_view type) {
  Vector<const models::ModelNode*> found;
  for (const models::ModelNode& node : graph.nodes) {
    if (node.type == type) found.push_back(&node);
    for (const models::Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      for (const models::ModelNode* inner : nodesOf(*attribute.graph, type)) found.push_back(inner);
    }
  }
  return found;
}

/// Imports every such file under `folder`, whole and in small chunks, and expects the same model of both.
inline void expectAllImport(models::ImporterFactory& makeImporter, const char* folder,
                            const std::function<bool(const std::filesystem::path&)>& isModel) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kFixtures / folder)) {
    if (!isModel(entry.path())) continue;
    SCOPED_TRACE(entry.path().string());
    const models::ImportRequest request{
        .signature = entry.path().string().find("counter") != std::string::npos ? "step" : ""};
    const models::Model whole = models::importModel(makeImporter, entry.path(), SIZE_MAX, request);
    const models::Model chunked = models::importModel(makeImporter, entry.path(), 61, request);
    EXPECT_FALSE(whole.graph->outputs.empty());
    EXPECT_EQ(whole.graph->nodes.size(), chunked.graph->nodes.size());
    ASSERT_EQ(whole.weights.size(), chunked.weights.size());
    for (size_t at = 0; at < whole.weights.size(); ++at) {
      EXPECT_EQ(asText(whole.weights[at]->tensor.bytes()), asText(chunked.weights[at]->tensor.bytes()));
    }
    ++count;
  }
  EXPECT_GT(count, 20U);
}

/// The error that importing these bytes gives, if any.
inline std::optional<Error> errorOf(models::ImporterFactory& makeImporter, const std::string& file) {
  try {
    models::Import(makeImporter, {}, [&](const std::string&) { return file; }).importer->takeModel();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

/// With UPDATE_DOCS set, first writes it.
inline void expectPage(const std::filesystem::path& path, const std::string& page) {
  if (std::getenv("UPDATE_DOCS") != nullptr) std::ofstream(path) << page;
  EXPECT_EQ(models::filesBeside(path)(path.filename().string()), page);
}

}  // namespace reflexarc::tensorflow
