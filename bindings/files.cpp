#include "api/download.h"
#include "api/file_names.h"
#include "api/load_options.h"
#include "bridge.h"
#include "io/bytes.h"

namespace reflexarc::bindings {
namespace {

using Args = const Dynamic&;

/// An add-on's instance, through the functions that web/add-ons.ts gives.
class HostedAddOn final : public models::AddOn {
 public:
  explicit HostedAddOn(const Dynamic& functions)
      : serve_(functions["serve"]), copyFrom_(functions["copyFrom"]) {}

  uintptr_t serve(uintptr_t address, size_t size) override {
    return static_cast<uintptr_t>(serve_.call({address, size}).asInteger());
  }
  void copyFrom(uintptr_t address, void* target, size_t size) override {
    copyFrom_.call({address, reinterpret_cast<uintptr_t>(target), size});
  }

 private:
  Dynamic serve_;
  Dynamic copyFrom_;
};

Download& downloadIn(Args args) { return *args.at(0).as<Download>(); }

Dynamic startDownload(Args args) {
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
  readLoadOptions(given["model"], options);
  return std::make_shared<Download>(args.at(0).asString(), std::move(options));
}

/// Whether there is more to do, or the name of the add-on to attach first.
Dynamic work(Args args) {
  Download& download = downloadIn(args);
  if (!args.at(1).isNull()) download.give(args.at(1).asTensor());
  const bool isBusy = download.work();
  return download.wantedAddOn() != nullptr ? Dynamic(download.wantedAddOn()) : isBusy;
}

/// Takes the add-on's functions, or the reason why there is none.
Dynamic attach(Args args) {
  if (args.at(1).is(Dynamic::Kind::String)) downloadIn(args).failWithoutAddOn(args.at(1).asString());
  downloadIn(args).attach(std::make_unique<HostedAddOn>(args.at(1)));
  return {};
}

/// The network, or the name of the add-on to attach first.
Dynamic takeNetwork(Args args) {
  Download& download = downloadIn(args);
  const nn::NetworkPtr network =
      download.takeNetwork(context(), args.at(1).isNull() ? nullptr : args.at(1).as<Download>().get());
  return network ? Dynamic(network) : download.wantedAddOn();
}

/// `[key, dtype, shape, address or strings]`, or Null past the last entry. JavaScript copies at its own pace.
Dynamic storedEntry(Args args) {
  const Vector<StoredTensor>& entries = args.at(0).as<StoredCheckpoint>()->tensors;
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
  expose("entryFilesAmong", [](Args args) {
    return Dynamic::fromStrings(entryFilesAmong(args.at(0).asStrings(), args.at(1).asBool()));
  });
  expose("entryFilesFor",
         [](Args args) { return Dynamic::fromStrings(entryFilesFor(args.at(0).asString())); });
  expose("download.start", startDownload);
  expose("download.begin", [](Args args) -> Dynamic {
    downloadIn(args).begin(args.at(1).asString(), args.at(2).integerOr(kUnknown), args.at(3).asBool());
    return {};
  });
  expose("download.work", work);
  expose("download.attach", attach);
  expose("download.end", [](Args args) -> Dynamic {
    downloadIn(args).end();
    return {};
  });
  expose("download.nextFile", [](Args args) {
    const std::optional<std::string> next = downloadIn(args).nextFile();
    return next ? Dynamic(*next) : Dynamic();
  });
  expose("download.isRecognised", [](Args args) -> Dynamic { return downloadIn(args).isRecognised(); });
  expose("download.bytesInLaterFiles",
         [](Args args) -> Dynamic { return downloadIn(args).bytesInLaterFiles(); });
  expose("download.takeCheckpoint", [](Args args) -> Dynamic {
    return std::make_shared<StoredCheckpoint>(downloadIn(args).takeCheckpoint());
  });
  expose("download.takeNetwork", takeNetwork);
  expose("storedEntry", storedEntry);
}

}  // namespace reflexarc::bindings
