#include "api/download.h"
#include "api/file_names.h"
#include "bridge.h"
#include "io/bytes.h"
#include "nn/network.h"

namespace reflexarc::bindings {
namespace {

Download& downloadIn(const Dynamic& args) { return *args.at(0).as<Download>(); }

Dynamic startDownload(const Dynamic& args) {
  const Dynamic given = args.at(1);
  DownloadOptions options;
  options.purpose = static_cast<DownloadOptions::Purpose>(given["purpose"].asInteger());
  options.limits = ReadLimits::upTo(given["maxBytes"].numberOr(kDefaultMaxFileBytes));
  options.integrity = given["integrity"];
  if (const Dynamic keep = given["keep"]; !keep.isNull()) {
    options.keep = [keep](const StoredTensor& entry, bool hasObjectGraph) {
      return keep.call({entry.path, hasObjectGraph, entry.key}).asBool();
    };
  }
  return std::make_shared<Download>(args.at(0).asString(), std::move(options));
}

/// `[key, dtype, shape, address or strings]`, or Null past the last entry. JavaScript copies at its own pace.
Dynamic storedEntry(const Dynamic& args) {
  const std::vector<StoredTensor>& entries = args.at(0).as<StoredCheckpoint>()->tensors;
  const auto index = static_cast<size_t>(args.at(1).asInteger());
  if (index >= entries.size()) return {};
  const StoredTensor& entry = entries[index];
  Dynamic::List strings;
  for (const std::string& text : entry.strings) strings.emplace_back(joinBytes({asBytes(text)}));
  const Dynamic address = reinterpret_cast<uintptr_t>(entry.tensor.data());
  return Dynamic::list({entry.key, dtypeName(entry.type.dtype), Dynamic::fromDims(entry.type.shape),
                        entry.type.dtype == Dtype::String ? Dynamic(std::move(strings)) : address});
}

}  // namespace

EMSCRIPTEN_BINDINGS(files) {
  expose("entryFilesAmong",
         [](const Dynamic& args) { return Dynamic::fromStrings(entryFilesAmong(args.at(0).asStrings())); });
  expose("entryFilesFor",
         [](const Dynamic& args) { return Dynamic::fromStrings(entryFilesFor(args.at(0).asString())); });
  expose("download.start", startDownload);
  expose("download.begin", [](const Dynamic& args) -> Dynamic {
    downloadIn(args).begin(args.at(1).asString(), args.at(2).integerOr(kUnknown), args.at(3).asBool());
    return {};
  });
  expose("download.work", [](const Dynamic& args) -> Dynamic {
    if (!args.at(1).isNull()) downloadIn(args).give(args.at(1).asTensor());
    return downloadIn(args).work();
  });
  expose("download.end", [](const Dynamic& args) {
    const std::optional<std::string> next = downloadIn(args).end();
    return next ? Dynamic(*next) : Dynamic();
  });
  expose("download.isRecognised",
         [](const Dynamic& args) -> Dynamic { return downloadIn(args).isRecognised(); });
  expose("download.bytesInLaterFiles",
         [](const Dynamic& args) -> Dynamic { return downloadIn(args).bytesInLaterFiles(); });
  expose("download.takeCheckpoint", [](const Dynamic& args) -> Dynamic {
    return std::make_shared<StoredCheckpoint>(downloadIn(args).takeCheckpoint());
  });
  expose("download.takeNetwork",
         [](const Dynamic& args) -> Dynamic { return downloadIn(args).takeNetwork(context(), args.at(1)); });
  expose("storedEntry", storedEntry);
}

}  // namespace reflexarc::bindings
