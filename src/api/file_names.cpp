#include "api/file_names.h"

#include <algorithm>

#include "core/error.h"
#include "io/json.h"

namespace reflexarc {
namespace {

/// Files that name others come first. Names only choose among files: the content tells the format.
constexpr std::string_view kEntryKinds =
    "index.json onnx zip index checkpoint safetensors pt pth tar npz npy pkl";

std::string kindOf(std::string_view name) {
  std::string lower(lastPart(name));
  for (char& letter : lower)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  if (lower.ends_with(".gz")) lower.resize(lower.size() - 3);
  return std::string(lower.ends_with(".index.json") ? "index.json" : lastPart(lower, '.'));
}

}  // namespace

std::string checkedCompanionName(std::string_view name) {
  std::string path(name);
  std::replace(path.begin(), path.end(), '\\', '/');
  const bool hasDrive = path.size() > 1 && path[1] == ':';
  bool isInside = !path.starts_with('/') && !hasDrive && path.find(":/") == std::string::npos;
  for (const char letter : path) isInside &= static_cast<uint8_t>(letter) >= ' ';
  std::vector<std::string> parts;
  for (std::string_view rest = path; !rest.empty(); rest = textAfter(rest, "/")) {
    const std::string_view part = textBefore(rest, "/");
    if (part.empty() || part == ".") continue;
    // Windows drops the dots and spaces that end a name.
    isInside &= part.find_first_not_of(". ") != std::string_view::npos;
    parts.emplace_back(part);
  }
  if (!isInside || parts.empty()) {
    fail(ErrorCode::Format, "it names the companion file \"{}\", which is invalid or outside its folder",
         name);
  }
  return join(parts, "/");
}

std::vector<std::string> entryFilesAmong(const std::vector<std::string>& names) {
  if (names.empty()) fail(ErrorCode::Structure, "the source has no files");
  const auto ofKind = [&](std::string_view kind) {
    std::vector<std::string> found;
    for (const std::string& name : names) {
      if (kindOf(name) == kind && !lastPart(name).starts_with("._")) found.push_back(name);
    }
    return found;
  };
  for (std::string_view kinds = kEntryKinds; !kinds.empty(); kinds = textAfter(kinds, " ")) {
    const std::string_view kind = textBefore(kinds, " ");
    std::vector<std::string> found = ofKind(kind);
    if (found.size() == 1) return found;
    if (found.empty() || (kind == "index" && ofKind("checkpoint").size() == 1)) continue;
    fail(ErrorCode::Structure,
         "the source has several files to start from ({}); choose one with the option \"entry\"",
         join(found));
  }
  return names;
}

std::vector<std::string> entryFilesFor(const std::string& name) {
  const std::string kind = kindOf(name);
  const bool hasExtension =
      kind.size() < name.size() && (indexOfWord(kEntryKinds, kind) >= 0 || kind == "json");
  if (hasExtension || name.empty()) return {name};
  return {name, name + ".index"};
}

}  // namespace reflexarc
