#include "api/download.h"

#include <algorithm>
#include <utility>

#include "api/file_names.h"
#include "checkpoint/formats/readers.h"
#include "checkpoint/formats/sniff.h"
#include "io/bytes.h"
#include "io/scanning.h"
#include "models/lowering/cut.h"

namespace reflexarc {
namespace {

using Purpose = DownloadOptions::Purpose;

/// DEFLATE can expand a thousandfold, so input is parsed in pieces, with a pause once much has come out.
constexpr size_t kPieceBytes = 2048;
constexpr size_t kUncompressedPieceBytes = 8192;
constexpr int64_t kEffortPerTurn = 1 << 18;
/// Of bytes that are in memory already, and so come with no pauses of their own.
constexpr int64_t kBytesPerEffort = 4;
/// A file that a server says is this small is parsed only once it has ended. Its size is then sure, and shows
/// a huge declared one to be false before anything is allocated.
constexpr int64_t kSmallFileBytes = 1 << 14;

}  // namespace

Download::Download(std::string name, DownloadOptions options)
    : options_(std::move(options)), collector_(options_.limits, options_.keep), name_(std::move(name)) {
  options_.request.fileName = name_;
  options_.request.isForWeights = options_.purpose == Purpose::Checkpoint;
  collector_.defersUnsupported = static_cast<bool>(options_.keep);
}

Download::~Download() = default;

void Download::failInFile(const Error& error) const {
  throw Error(isArgumentFault(error) ? ErrorCode::Format : error.code(), error.message()).within(label_);
}

void Download::startFile(int64_t size, bool isExact) {
  if (!importer_) firstLabel_ = label_;
  stage_ = Stage::Receiving;
  head_.clear();
  isHeadPassed_ = false;
  gzip_.reset();
  integrity_.reset();
  collector_.fileBytes = size;
  collector_.isFileSizeExact = isExact && size != kUnknown;
  collector_.fedBytes = 0;
  collector_.inflatedBytes = 0;
}

void Download::begin(std::string label, int64_t size, bool isExact) {
  label_ = std::move(label);
  startFile(size, isExact);
  if (options_.integrity.is(Dynamic::Kind::Map)) {
    const Dynamic* expected = options_.integrity.find(name_);
    if (expected == nullptr)
      failInFile({ErrorCode::Checksum, format("integrity has no hash for \"{}\"", name_)});
    integrity_.emplace(expected->asString());
  } else if (!importer_ && !options_.integrity.stringOr("").empty()) {
    integrity_.emplace(options_.integrity.asString());
  }
  try {
    if (size != kUnknown) options_.limits.check(size, "the file");
  } catch (const Error& error) {
    failInFile(error);
  }
}

void Download::give(Tensor chunk) {
  chunk_ = std::move(chunk);
  waiting_ = chunk_.bytes();
}

void Download::end() { stage_ = Stage::Flushing; }

bool Download::work() {
  try {
    for (const int64_t pause = collector_.effort + kEffortPerTurn; collector_.effort < pause;) {
      if (wantedAddOn_ != nullptr) return false;
      if (step()) continue;
      chunk_ = Tensor();
      return !heldError_ && (collector_.work() || (importer_ && importer_->work()));
    }
    return true;
  } catch (const Error& error) {
    failInFile(error);
  }
}

/// Says whether there was anything to do.
bool Download::step() {
  try {
    if (Reader* reader = importer_ ? importer_.get() : unpacker_.get(); reader != nullptr && !held_.empty()) {
      const std::string piece = std::move(held_[replayed_]);
      if (++replayed_ == held_.size()) held_.resize(replayed_ = 0);
      collector_.effort += std::ssize(piece) / kBytesPerEffort;
      if (!heldError_) reader->feed(asBytes(piece));
    } else if (!waiting_.empty()) {
      const bool mayInflate = collector_.inflating > 0 || detector_;
      const Bytes piece = takeUpTo(waiting_, mayInflate ? kPieceBytes : kUncompressedPieceBytes);
      if (!zipLabel_.empty()) collector_.effort += std::ssize(piece) / kBytesPerEffort;
      receive(piece);
    } else if (stage_ == Stage::Flushing) {
      stage_ = Stage::Finishing;
      collector_.fileBytes = collector_.fedBytes;
      collector_.isFileSizeExact = true;
      if (!heldError_ && !isHeadPassed_ && !gzip_) passHead();
      if (!heldError_) (gzip_ ? *gzip_ : *this).finish();
    } else if (stage_ == Stage::Finishing) {
      stage_ = Stage::Finished;
      finishFile();
    } else {
      return false;
    }
  } catch (const Error& error) {
    holdOrThrow(error);
  }
  return true;
}

void Download::holdOrThrow(const Error& error) {
  const bool isCut = error.code() == ErrorCode::Truncated && stage_ != Stage::Receiving;
  if (!integrity_ || !isHeadPassed_ || isCut || error.code() == ErrorCode::Limit) throw Error(error);
  heldError_ = error;
  // What is left to do is to check the hash.
  if (stage_ == Stage::Finished) stage_ = Stage::Finishing;
}

void Download::receive(Bytes chunk) {
  collector_.fedBytes += std::ssize(chunk);
  if (collector_.fedBytes > options_.limits.maxBytes) {
    fail(ErrorCode::Limit, "the file is over the limit of {} bytes (maxBytes)", options_.limits.maxBytes);
  }
  if (integrity_) integrity_->feed(chunk);
  if (heldError_) return;
  if (!isHeadPassed_ && !gzip_) {
    const bool waitsForEnd = !collector_.isFileSizeExact && collector_.fileBytes <= kSmallFileBytes;
    if (!gather(head_, chunk, std::max<int64_t>(kSniffBytes, waitsForEnd ? collector_.fileBytes + 1 : 0)))
      return;
    passHead();
  }
  gzip_ ? gzip_->feed(chunk) : feed(chunk);
}

void Download::feed(Bytes content) {
  if (!isHeadPassed_) {
    if (!gather(head_, content, kSniffBytes)) return;
    passHead();
  }
  if (content.empty()) return;
  if (importer_ && held_.empty()) return importer_->feed(content);
  held_.emplace_back(asText(content));
  if (!detector_) return;
  detector_->feed(content);
  collector_.effort += std::exchange(detector_->effort, 0);
  if (detector_->format() != nullptr) useDetectedFormat();
}

void Download::finish() {
  if (!isHeadPassed_) passHead();
  if (!detector_) return;
  detector_->finish();
  useDetectedFormat();
}

void Download::passHead() {
  if (!importer_ && !gzip_ && startsLikeGzip(asBytes(head_))) {
    gzip_ = makeGzipReader(collector_, *this);
    return gzip_->feed(asBytes(std::exchange(head_, {})));
  }
  refuseStandIn(asBytes(head_));
  std::string start = head_.substr(0, kSniffBytes);
  if (importer_ && start == firstHead_ && name_ != firstName()) {
    fail(
        ErrorCode::Format,
        "the server answered with \"{}\" again, as one does that ignores the path; name the companions in an "
        "object from file name to URL",
        firstLabel_);
  }
  isHeadPassed_ = true;
  if (!importer_ && options_.purpose != Purpose::Attachment) {
    firstHead_ = start;
    detector_ = std::make_unique<models::FormatDetector>(collector_, std::move(start), options_.request);
  }
  isRecognised_ = true;
  feed(asBytes(head_));
}

void Download::useDetectedFormat() {
  format_ = detector_->format();
  detector_.reset();
  if (format_ == nullptr) {
    if (!zipLabel_.empty()) fail(ErrorCode::Format, "it is a zip of other files inside another");
    unpacker_ = makeUnpacker(collector_, unpacked_);
  } else if (format_->addOn != nullptr) {
    wantedAddOn_ = format_->addOn;
  } else {
    importer_ = format_->makeImporter(collector_, options_.request);
  }
}

void Download::attach(std::unique_ptr<models::AddOn> addOn) {
  wantedAddOn_ = nullptr;
  try {
    if (model_.graph) return models::expandInAddOn(*addOn, model_);
    importer_ = models::makeAddOnImporter(std::move(addOn), collector_, options_.request);
  } catch (const Error& error) {
    failInFile(error);
  }
}

void Download::failWithoutAddOn(const std::string& reason) const {
  if (!model_.graph)
    fail(ErrorCode::Fetch, "{}: {} files need an add-on, and {}", firstLabel_, format_->name, reason);
  fail(ErrorCode::Unsupported, "{}: {}. An add-on has more operators, but {}", firstLabel_, unsupported_,
       reason);
}

void Download::finishFile() {
  Reader* reader = importer_ ? importer_.get() : unpacker_.get();
  if (!heldError_ && reader != nullptr) reader->finish();
  if (std::optional<IntegrityCheck> check = std::exchange(integrity_, {})) check->finish();
  if (heldError_) throw Error(*heldError_);
  if (unpacker_) {
    unpacker_.reset();
    Vector<std::string> names;
    for (const auto& file : unpacked_) names.push_back(file.first);
    const std::string entry = entryOfZip(names, options_.request.isForWeights);
    zipLabel_ = label_;
    options_.request.fileName = lastPart(entry);
    unpackedFolder_ = entry.substr(0, entry.size() - firstName().size());
    return openUnpacked(firstName());
  }
  nextFile_ = importer_ ? importer_->nextFile() : std::nullopt;
  if (!nextFile_) return;
  label_ = firstLabel_;
  nextFile_ = name_ = checkedCompanionName(*nextFile_);
  if (!zipLabel_.empty()) openUnpacked(*std::exchange(nextFile_, {}));
}

void Download::openUnpacked(const std::string& name) {
  const auto file = unpacked_.find(unpackedFolder_ + name);
  if (file == unpacked_.end())
    fail(ErrorCode::Format, "it needs the file \"{}\", which is not in the zip", name);
  name_ = name;
  label_ = format("{}: {}", zipLabel_, file->first);
  startFile(static_cast<int64_t>(file->second.size()), true);
  give(std::move(file->second));
  unpacked_.erase(file);
  end();
}

StoredCheckpoint Download::takeCheckpoint() {
  label_ = firstLabel_;
  try {
    StoredCheckpoint checkpoint = importer_->takeWeights();
    checkpoint.source = label_;
    if (!options_.keep) refuseUnsupported(checkpoint);
    for (StoredTensor& entry : checkpoint.tensors) {
      if (entry.tensor && options_.keep && !options_.keep(entry, !checkpoint.objectGraph.empty()))
        entry.tensor = Tensor();
    }
    return checkpoint;
  } catch (const Error& error) {
    failInFile(error);
  }
}

void Download::takeModel(Download* normalizer) {
  for (const std::string& option : options_.givenOptions) {
    const char* owner = models::formatOfOption(option);
    if (owner != nullptr && owner != format_->name)
      fail(ErrorCode::Structure, "the option {} is for a {} file", option, owner);
  }
  if (normalizer != nullptr) {
    options_.request.normalizer = join(normalizer->held_, "");
    options_.request.normalizerName = normalizer->firstLabel_;
  }
  model_ = importer_->takeModel();
  importer_.reset();
  collector_.checkpoint = {};
  models::cutModel(model_, options_.request, options_.state);
}

nn::NetworkPtr Download::takeNetwork(Context& context, Download* normalizer) {
  const char* expander = nullptr;
  try {
    if (importer_) {
      takeModel(normalizer);
      expander = format_->expander;
    }
    const Json origin = Json::map({{"format", format_->name}, {"file", firstName()}});
    return models::makeModelNetwork(context, model_, options_.state, origin);
  } catch (const Error& error) {
    if (model_.graph && error.code() == ErrorCode::Unsupported) wantedAddOn_ = expander;
    if (wantedAddOn_ == nullptr) throw error.within(firstLabel_);
    unsupported_ = error.message();
    return {};
  }
}

}  // namespace reflexarc
