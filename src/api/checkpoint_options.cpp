#include "api/checkpoint_options.h"

#include "checkpoint/save.h"

namespace reflexarc {

RestoreOptions restoreOptionsFrom(const Dynamic& options) {
  RestoreOptions parsed{.prefix = options["prefix"].stringOr(""),
                        .allowsMissing = options["allowMissing"].boolOr(false),
                        .defers = options["defer"].boolOr(true)};
  options.allowOnly("prefix rename allowMissing defer");
  const Dynamic rename = options["rename"];
  if (rename.isNull()) return parsed;
  if (!rename.is(Dynamic::Kind::Function))
    fail(ErrorCode::Structure, "rename: expected a function, got {}", rename.describe());
  parsed.rename = [rename](const std::string& path) -> std::optional<std::string> {
    const Dynamic result = rename.call({path});
    if (result.isNull()) return std::nullopt;
    if (!result.is(Dynamic::Kind::String)) {
      fail(ErrorCode::Structure, "rename(\"{}\"): expected a string or null, got {}", path,
           result.describe());
    }
    return result.asString();
  };
  return parsed;
}

Dynamic saveWithOptions(const ObjectGraph& graph, const Dynamic& options) {
  options.allowOnly("format");
  const std::string kind = options["format"].stringOr("safetensors");
  if (kind != "safetensors" && kind != "tensorflow")
    fail(ErrorCode::Structure, "format: expected \"safetensors\" or \"tensorflow\", got \"{}\"", kind);
  Dynamic files;
  for (const WrittenFile& file : kind == "safetensors" ? saveSafetensors(graph) : saveTensorFlow(graph))
    files.set(file.name, file.bytes);
  return files;
}

}  // namespace reflexarc
