#pragma once

#include "api/integrity.h"
#include "checkpoint/formats/collector.h"
#include "core/error.h"
#include "models/onnx/onnx.h"

namespace reflexarc {

class Pickle;

struct DownloadOptions {
  enum class Purpose : uint8_t { Checkpoint, Model, Normalizer };

  Purpose purpose = Purpose::Checkpoint;
  ReadLimits limits{};
  /// Null, an SRI string for the first file, or a map from file name to one.
  Dynamic integrity{};
  KeyFilter keep{};
};

/// Reads one source of any format. Its host fetches each file and calls `begin`, `give` for each chunk and
/// `end`, and `work` after each of those until it gives false. Errors name the file.
class Download : private Reader {
 public:
  REFLEXARC_OBJECT_CLASS(Download);

  /// `name` is that of the first file within its folder; it may be empty.
  Download(std::string name, DownloadOptions options);
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;
  ~Download() override;

  /// `label` names the file in messages. `size` may be kUnknown; an exact one catches a cut file sooner.
  void begin(std::string label, int64_t size = kUnknown, bool isExact = false);
  /// Queues the next bytes of the file for `work`.
  void give(Tensor chunk);
  /// Gives the file to read next, if any, by a name that stays inside the first one's folder.
  std::optional<std::string> end();
  /// Works for a few milliseconds at most, and says whether more is waiting.
  bool work();

  /// Whether the first file has shown itself to be of a known format.
  bool isRecognised() const { return reader_ != nullptr; }
  /// About how much the files after this one hold, or kUnknown.
  int64_t bytesInLaterFiles() const { return collector_.bytesInLaterFiles; }

  // After the last file, one of these, once.
  StoredCheckpoint takeCheckpoint();
  /// Options: `state`, `channelsFirst`, and as `normalize` the finished Download of a VecNormalize file.
  std::shared_ptr<nn::Network> takeNetwork(Context& context, const Dynamic& options);

 private:
  // These take a file's content, which for a gzip file is not what arrives.
  void feed(Bytes content) override;
  void finish() override;

  void receive(Bytes chunk);
  void passHead();
  void chooseReader();
  [[noreturn]] void failInFile(const Error& error) const;

  DownloadOptions options_;
  Collector collector_;
  std::string firstLabel_;
  std::unique_ptr<Reader> reader_;
  /// `reader_`, where it is one of these.
  onnx::ModelReader* onnx_ = nullptr;
  Pickle* normalizer_ = nullptr;

  // Of the current file.
  std::string name_;
  std::string label_;
  std::string head_;
  bool isHeadPassed_ = false;
  std::unique_ptr<Reader> gzip_;
  std::optional<IntegrityCheck> integrity_;
  /// Held until the hash tells whether the file is the right one at all.
  std::optional<Error> heldError_;
  Tensor chunk_;
  Bytes waiting_;
};

}  // namespace reflexarc
