#include "api/download.h"

#include <algorithm>
#include <utility>

#include "api/file_names.h"
#include "checkpoint/formats/readers.h"
#include "checkpoint/formats/sniff.h"
#include "io/bytes.h"
#include "io/json.h"
#include "io/pickle.h"
#include "models/sb3/sb3.h"

namespace reflexarc {
namespace {

using Purpose = DownloadOptions::Purpose;

/// DEFLATE can expand a thousandfold, so input is parsed in pieces, with a pause once much has come out.
constexpr size_t kPieceBytes = 2048;
constexpr size_t kUncompressedPieceBytes = 8192;
constexpr int64_t kEffortPerTurn = 1 << 18;
/// A file that a server says is this small is parsed only once it has ended. Its size is then sure, and shows
/// a huge declared one to be false before anything is allocated.
constexpr int64_t kSmallFileBytes = 1 << 14;

[[noreturn]] void failWeightsOnly() {
  fail(ErrorCode::Format,
       "it is not an ONNX model or a Stable-Baselines3 zip; use restore or readCheckpoint for a file of "
       "weights");
}

}  // namespace

Download::Download(std::string name, DownloadOptions options)
    : options_(std::move(options)), collector_(options_.limits, options_.keep), name_(std::move(name)) {}

Download::~Download() = default;

void Download::failInFile(const Error& error) const {
  throw Error(isArgumentFault(error) ? ErrorCode::Format : error.code(), error.message()).within(label_);
}

void Download::begin(std::string label, int64_t size, bool isExact) {
  label_ = std::move(label);
  if (!reader_) firstLabel_ = label_;
  head_.clear();
  isHeadPassed_ = false;
  gzip_.reset();
  collector_.fileBytes = size;
  collector_.isFileSizeExact = isExact && size != kUnknown;
  collector_.fedBytes = 0;
  collector_.inflatedBytes = 0;

  integrity_.reset();
  if (options_.integrity.is(Dynamic::Kind::Map)) {
    const Dynamic* expected = options_.integrity.find(name_);
    if (expected == nullptr)
      failInFile({ErrorCode::Checksum, format("integrity has no hash for \"{}\"", name_)});
    integrity_.emplace(expected->asString());
  } else if (!reader_ && !options_.integrity.stringOr("").empty()) {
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

bool Download::work() {
  try {
    if (waiting_.empty()) return collector_.work();
    const int64_t pause = collector_.effort + kEffortPerTurn;
    while (!waiting_.empty() && collector_.effort < pause) {
      receive(takeUpTo(waiting_, collector_.inflating > 0 ? kPieceBytes : kUncompressedPieceBytes));
    }
  } catch (const Error& error) {
    failInFile(error);
  }
  if (waiting_.empty()) chunk_ = Tensor();
  return !waiting_.empty();
}

void Download::receive(Bytes chunk) {
  collector_.fedBytes += std::ssize(chunk);
  if (collector_.fedBytes > options_.limits.maxBytes) {
    fail(ErrorCode::Limit, "the file is over the limit of {} bytes (maxBytes)", options_.limits.maxBytes);
  }
  if (integrity_) integrity_->feed(chunk);
  if (heldError_) return;
  try {
    if (!isHeadPassed_ && !gzip_) {
      const bool waitsForEnd = !collector_.isFileSizeExact && collector_.fileBytes <= kSmallFileBytes;
      if (!gather(head_, chunk, std::max<int64_t>(kSniffBytes, waitsForEnd ? collector_.fileBytes + 1 : 0)))
        return;
      passHead();
    }
    if (gzip_) return gzip_->feed(chunk);
    feed(chunk);
  } catch (const Error& error) {
    if (!integrity_ || !isHeadPassed_ || error.code() == ErrorCode::Limit) throw;
    heldError_ = error;
  }
}

void Download::feed(Bytes content) {
  if (!isHeadPassed_) {
    if (!gather(head_, content, kSniffBytes)) return;
    passHead();
  }
  if (!content.empty()) reader_->feed(content);
}

void Download::finish() {
  if (!isHeadPassed_) passHead();
  reader_->finish();
}

void Download::passHead() {
  if (!reader_ && !gzip_ && sniffFormat(asBytes(head_)) == FileFormat::Gzip) {
    gzip_ = makeGzipReader(collector_, *this);
    return gzip_->feed(asBytes(std::exchange(head_, {})));
  }
  refuseStandIn(asBytes(head_));
  isHeadPassed_ = true;
  if (!reader_) chooseReader();
  if (!head_.empty()) reader_->feed(asBytes(head_));
}

void Download::chooseReader() {
  const Bytes head = asBytes(head_);
  const FileFormat format = sniffFormat(head);
  if (options_.purpose == Purpose::Normalizer) {
    if (format != FileFormat::Pickle) fail(ErrorCode::Format, "not a pickle from VecNormalize.save");
    reader_.reset(normalizer_ = new Pickle(collector_));
    return;
  }
  if (format == FileFormat::Unknown || format == FileFormat::Gzip) {
    if (head.empty() || name_.ends_with("saved_model.pb") || !onnx::mayBeOnnx(head))
      failUnknownFormat(head, name_);
    reader_.reset(onnx_ = onnx::makeModelReader(options_.limits).release());
    return;
  }
  if (options_.purpose == Purpose::Model && format != FileFormat::Zip) failWeightsOnly();
  if (format == FileFormat::Zip) reader_ = makeArchiveReader(collector_);
  if (format == FileFormat::Safetensors) reader_ = makeSafetensorsReader(collector_);
  if (format == FileFormat::ShardIndex) reader_ = makeShardIndexReader(collector_);
  if (format == FileFormat::Pickle) reader_ = makePickleFileReader(collector_);
  if (format == FileFormat::Npy) reader_ = makeNpyReader(collector_, "");
  if (format == FileFormat::TensorFlowState) reader_ = makeTensorFlowStateReader(collector_);
  if (format == FileFormat::TensorFlowIndex) {
    const std::string_view name = name_;
    reader_ = makeTensorFlowReader(collector_, name.substr(0, name.rfind(".index")));
  }
}

std::optional<std::string> Download::end() {
  collector_.fileBytes = collector_.fedBytes;
  collector_.isFileSizeExact = true;
  try {
    try {
      if (!heldError_ && !isHeadPassed_ && !gzip_) passHead();
      if (!heldError_) (gzip_ ? *gzip_ : *this).finish();
    } catch (const Error& error) {
      if (!isHeadPassed_ || error.code() == ErrorCode::Truncated) throw;
      heldError_ = error;
    }
    if (integrity_) integrity_->finish();
    if (heldError_) throw Error(*heldError_);
    collector_.checkSupported();
    const std::optional<std::string> next = reader_->nextFile();
    if (!next) return std::nullopt;
    label_ = firstLabel_;
    return name_ = checkedCompanionName(*next);
  } catch (const Error& error) {
    failInFile(error);
  }
}

StoredCheckpoint Download::takeCheckpoint() {
  label_ = firstLabel_;
  try {
    StoredCheckpoint checkpoint = onnx_ != nullptr ? onnx_->takeWeights() : std::move(collector_.checkpoint);
    checkpoint.source = label_;
    for (StoredTensor& entry : checkpoint.tensors) {
      if (onnx_ != nullptr && options_.keep && !options_.keep(entry, false)) entry.tensor = Tensor();
    }
    return checkpoint;
  } catch (const Error& error) {
    failInFile(error);
  }
}

std::shared_ptr<nn::Network> Download::takeNetwork(Context& context, const Dynamic& options) {
  try {
    if (onnx_ != nullptr) {
      if (!options["normalize"].isNull() || !options["channelsFirst"].isNull()) {
        fail(ErrorCode::Structure, "the options normalize and channelsFirst are for a Stable-Baselines3 zip");
      }
      return onnx_->takeNetwork(context, options["state"]);
    }
    if (collector_.agentJson.empty()) failWeightsOnly();
    if (!options["state"].isNull()) fail(ErrorCode::Structure, "the option state is for an ONNX model");
    sb3::LoadOptions agent;
    agent.channelsFirst = options["channelsFirst"].boolOr(false);
    if (!options["normalize"].isNull()) {
      const std::shared_ptr<Download> normalizer = options["normalize"].as<Download>();
      agent.normalizer = &normalizer->normalizer_->root();
      agent.normalizerName = normalizer->firstLabel_;
    }
    return sb3::loadAgent(context, collector_.agentJson, std::move(collector_.checkpoint), agent);
  } catch (const Error& error) {
    throw error.within(firstLabel_);
  }
}

}  // namespace reflexarc
