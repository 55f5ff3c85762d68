#pragma once

#include <string>
#include <utility>

#include "io/bytes.h"
#include "io/crc.h"

namespace reflexarc::torch {

/// Each entry's name and content.
using ZipEntries = Vector<std::pair<std::string, std::string>>;

/// A valid zip of these entries, uncompressed.
inline std::string storedZip(const ZipEntries& entries) {
  std::string zip;
  std::string directory;
  for (const auto& [name, content] : entries) {
    // The version, flags, method, time and date come first.
    std::string fields(10, '\0');
    for (const size_t number : {size_t{crc32(asBytes(content))}, content.size(), content.size()}) {
      putLittleEndian(fields, number, 4);
    }
    putLittleEndian(fields, name.size(), 4);
    directory.append("PK\1\2").append(2, '\0').append(fields).append(10, '\0');
    putLittleEndian(directory, zip.size(), 4);
    directory += name;
    zip.append("PK\3\4").append(fields).append(name).append(content);
  }
  std::string end = std::string("PK\5\6").append(4, '\0');
  putLittleEndian(end, entries.size() * 0x10001, 4);
  putLittleEndian(end, directory.size(), 4);
  putLittleEndian(end, zip.size(), 4);
  return zip + directory + end.append(2, '\0');
}

}  // namespace reflexarc::torch
