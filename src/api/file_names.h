#pragma once

#include <string>
#include <vector>

namespace reflexarc {

/// A companion's name with forward slashes and no `.` parts. Throws `format` if it could leave the folder.
std::string checkedCompanionName(std::string_view name);

/// Which of a set of files to try first, and which then. Throws `structure` if two have an equal claim.
std::vector<std::string> entryFilesAmong(const std::vector<std::string>& names);

/// The names to try in turn for a URL or path that ends in `name`, which may be a TensorFlow prefix.
std::vector<std::string> entryFilesFor(const std::string& name);

}  // namespace reflexarc
