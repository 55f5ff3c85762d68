#pragma once

#include <string>
#include <string_view>

#include "core/vector.h"

namespace reflexarc {

/// The name that a file gives for a companion, cleaned up. Throws `format` if it could leave the folder.
std::string checkedCompanionName(std::string_view name);

/// Of the files of one source, those to try in turn as the first. Throws `structure` where that is in doubt.
Vector<std::string> entryFilesAmong(const Vector<std::string>& names, bool isForWeights);

/// The same for the files of a zip, of which only one is tried. Throws `format` if none looks right.
std::string entryOfZip(const Vector<std::string>& names, bool isForWeights);

/// The same for the last part of a URL or path, which may be the prefix of a checkpoint or a folder.
Vector<std::string> entryFilesFor(const std::string& name);

}  // namespace reflexarc
