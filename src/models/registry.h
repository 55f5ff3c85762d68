#pragma once

#include "models/program/importer.h"

namespace reflexarc::models {

enum class Container : uint8_t { Plain, Zip, Json };

/// What has been seen of a file whose format is not yet known.
struct Evidence {
  /// The first kSniffBytes, or all of a shorter file.
  Bytes head;
  bool isForWeights = false;
  /// Of a zip: the entry that has just begun, and whether it is the first file there.
  std::string_view entry;
  bool isFirstEntry = false;
  /// All of a JSON file.
  Json json;
};

/// One row of the registry. It has a factory, an add-on, or advice.
struct FileFormat {
  const char* name;
  Container container;
  bool (*matches)(const Evidence&);
  ImporterFactory* makeImporter = nullptr;
  /// The folder of src/models that is built into a module of its own.
  const char* addOn = nullptr;
  /// For a kind of file that is known and not read: what to do instead.
  const char* advice = nullptr;
  /// The options of `load` that are for it alone, separated by spaces.
  std::string_view options{};
  /// The add-on that expands the operators that its models may have beyond those of the main module.
  const char* expander = nullptr;
};

/// The first row that fits; null if none does.
const FileFormat* findFormat(Container container, const Evidence& evidence);

/// The name of the format that an option of `load` is meant for; null if it is for all.
const char* formatOfOption(std::string_view option);

/// The kinds of file name to start from, best first and separated by spaces: a whole name, or an extension.
/// Names only choose among files; the content tells the format.
std::string_view modelFileKinds();
std::string_view weightFileKinds();
/// The word among those for a file's name, or else its extension.
std::string fileKindOf(std::string_view name);
/// The files to look for in a folder that cannot be listed, separated by spaces.
std::string_view folderEntryFiles();

}  // namespace reflexarc::models
