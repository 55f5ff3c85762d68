#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reflexarc {

/// The name that a file gives for a companion, cleaned up. Throws `format` if it could leave the folder.
std::string checkedCompanionName(std::string_view name);

/// Of the files of one source, those to try in turn as the first. Throws `structure` where that is in doubt.
std::vector<std::string> entryFilesAmong(const std::vector<std::string>& names, bool isForWeights);

/// The same for the files of a zip, of which only one is tried. Throws `format` if none looks right.
std::string entryOfZip(const std::vector<std::string>& names, bool isForWeights);

/// The same for the last part of a URL or path, which may be the prefix of a checkpoint or a folder.
std::vector<std::string> entryFilesFor(const std::string& name);

}  // namespace reflexarc
