#include "api/file_names.h"

#include <algorithm>

#include "core/error.h"
#include "io/scanning.h"
#include "models/registry.h"

namespace reflexarc {
namespace {

/// The one file of the best kind that there is; nothing if no name is of a known kind.
std::optional<std::string> bestEntry(const Vector<std::string>& names, bool isForWeights, ErrorCode inDoubt,
                                     const char* advice) {
  const auto ofKind = [&](std::string_view kind) {
    Vector<std::string> found;
    for (const std::string& name : names) {
      if (models::fileKindOf(name) == kind && !lastPart(name).starts_with("._")) found.push_back(name);
    }
    return found;
  };
  // A model's read starts from weights too, to say that they are no model.
  const std::string order = isForWeights
                                ? std::string(models::weightFileKinds())
                                : format("{} {}", models::modelFileKinds(), models::weightFileKinds());
  for (std::string_view kinds = order; !kinds.empty(); kinds = textAfter(kinds, " ")) {
    const std::string_view kind = textBefore(kinds, " ");
    const Vector<std::string> found = ofKind(kind);
    if (found.size() == 1) return found[0];
    // A `checkpoint` file says which of several is the latest.
    if (found.empty() || (kind == "index" && ofKind("checkpoint").size() == 1)) continue;
    fail(inDoubt, "the source has several files to start from ({}); {}", join(found), advice);
  }
  return std::nullopt;
}

}  // namespace

std::string checkedCompanionName(std::string_view name) {
  std::string path(name);
  std::replace(path.begin(), path.end(), '\\', '/');
  const bool hasDrive = path.size() > 1 && path[1] == ':';
  bool isInside = !path.starts_with('/') && !hasDrive && path.find(":/") == std::string::npos;
  for (const char letter : path) isInside &= static_cast<uint8_t>(letter) >= ' ';
  Vector<std::string> parts;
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

Vector<std::string> entryFilesAmong(const Vector<std::string>& names, bool isForWeights) {
  if (names.empty()) fail(ErrorCode::Structure, "the source has no files");
  const auto best =
      bestEntry(names, isForWeights, ErrorCode::Structure, "choose one with the option \"entry\"");
  return best ? Vector<std::string>{*best} : names;
}

std::string entryOfZip(const Vector<std::string>& names, bool isForWeights) {
  if (const auto best = bestEntry(names, isForWeights, ErrorCode::Format, "unzip it, and choose one"))
    return *best;
  fail(ErrorCode::Format,
       "this zip, which starts with \"{}\", is not from torch.save, NumPy or Stable-Baselines3, and holds no "
       "file "
       "that is named as a model",
       names.empty() ? "" : names[0]);
}

Vector<std::string> entryFilesFor(const std::string& name) {
  const std::string kind = models::fileKindOf(name);
  const std::string known = format("{} {} json", models::weightFileKinds(), models::modelFileKinds());
  Vector<std::string> names = {name};
  if (name.find('.') != std::string::npos && indexOfWord(known, kind) >= 0) return names;
  if (!name.empty()) names.push_back(name + ".index");
  for (std::string_view files = models::folderEntryFiles(); !files.empty(); files = textAfter(files, " "))
    names.push_back(format(name.empty() ? "{}{}" : "{}/{}", name, textBefore(files, " ")));
  return names;
}

}  // namespace reflexarc
