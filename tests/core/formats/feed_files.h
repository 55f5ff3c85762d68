#pragma once

#include <functional>

#include "api/download.h"
#include "io/bytes.h"

namespace reflexarc {

/// Gives a file's content by name.
using FileFinder = std::function<std::string(const std::string&)>;
/// Gives the size of the next chunk.
using Chunker = std::function<size_t()>;

/// Does what a host does for a Download.
inline void feedFiles(Download& download, std::string first, const FileFinder& find, const Chunker& chunkSize,
                      bool tellsSize = false) {
  const auto work = [&] {
    while (download.work()) {
    }
    if (download.wantedAddOn() != nullptr) download.failWithoutAddOn("a native build has none");
  };
  for (std::optional<std::string> name = std::move(first); name; name = download.nextFile()) {
    const std::string content = find(*name);
    download.begin(*name, tellsSize ? std::ssize(content) : kUnknown, tellsSize);
    for (Bytes rest = asBytes(content); !rest.empty(); work()) {
      download.give(joinBytes({takeUpTo(rest, chunkSize())}));
    }
    download.end();
    work();
  }
}

}  // namespace reflexarc
