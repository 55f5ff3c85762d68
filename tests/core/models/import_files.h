#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>

#include "io/bytes.h"
#include "models/program/importer.h"

// Runs an importer as a download does, with no graph code. For the tests and fuzz targets of add-ons.
namespace reflexarc::models {

struct Import {
  /// Gives the content of each file by name, the first one included.
  using FileFinder = std::function<std::string(const std::string&)>;

  Import(ImporterFactory& makeImporter, ImportRequest asked, const FileFinder& find,
         size_t chunkSize = SIZE_MAX, ReadLimits limits = {})
      : collector(limits), request(std::move(asked)), importer(makeImporter(collector, request)) {
    for (std::optional<std::string> name = request.fileName; name; work()) {
      const std::string content = find(*name);
      collector.fileBytes = std::ssize(content);
      collector.isFileSizeExact = true;
      collector.fedBytes = collector.inflatedBytes = 0;
      for (Bytes rest = asBytes(content); !rest.empty(); work()) {
        const Bytes chunk = takeUpTo(rest, chunkSize);
        collector.fedBytes += std::ssize(chunk);
        importer->feed(chunk);
      }
      importer->finish();
      name = importer->nextFile();
    }
  }

  void work() {
    while (collector.work() || importer->work()) {
    }
  }

  Collector collector;
  ImportRequest request;
  std::unique_ptr<Importer> importer;
};

/// Finds files in the folder of `path`, which starts at the project's root.
inline Import::FileFinder filesBeside(const std::filesystem::path& path) {
  return [folder = path.parent_path()](const std::string& name) {
    std::ifstream file(folder / name, std::ios::binary);
    if (!file) fail(ErrorCode::Fetch, "there is no file \"{}\"", name);
    std::stringstream content;
    content << file.rdbuf();
    return content.str();
  };
}

inline Model importModel(ImporterFactory& makeImporter, const std::filesystem::path& path,
                         size_t chunkSize = SIZE_MAX, ImportRequest request = {}) {
  request.fileName = path.filename().string();
  return Import(makeImporter, std::move(request), filesBeside(path), chunkSize).importer->takeModel();
}

inline StoredCheckpoint importWeights(ImporterFactory& makeImporter, const std::filesystem::path& path,
                                      size_t chunkSize = SIZE_MAX) {
  const ImportRequest request{.fileName = path.filename().string(), .isForWeights = true};
  return Import(makeImporter, request, filesBeside(path), chunkSize).importer->takeWeights();
}

}  // namespace reflexarc::models
