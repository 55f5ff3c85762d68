#pragma once

#include <map>

#include "api/dynamic.h"
#include "api/integrity.h"
#include "models/add_on/client.h"
#include "models/detector.h"
#include "models/lowering/model_network.h"

namespace reflexarc {

struct DownloadOptions {
  enum class Purpose : uint8_t {
    Checkpoint,
    Model,
    /// The bytes of a file that an option of `load` names.
    Attachment,
  };

  Purpose purpose = Purpose::Checkpoint;
  ReadLimits limits{};
  /// Null, an SRI string for the first file, or a map from file name to one.
  Dynamic integrity{};
  KeyFilter keep{};
  models::ImportRequest request{};
  models::StateRequest state{};
  /// Those options of `load` that were given.
  Vector<std::string> givenOptions{};
};

/// Reads one source of any format. Its host fetches each file and calls `begin`, `give` for each chunk and
/// `end`, and `work` after each of those until it gives false. Whenever an add-on is wanted, the host
/// attaches it and goes on with `work`. Errors name the file.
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
  void end();
  /// Works for a few milliseconds at most, and says whether more can be done.
  bool work();
  /// After a file's last work: the file to read next, if any, by a name inside the first one's folder.
  std::optional<std::string> nextFile() override { return nextFile_; }

  /// The name of the add-on that it cannot go on without; else null.
  const char* wantedAddOn() const { return wantedAddOn_; }
  void attach(std::unique_ptr<models::AddOn> addOn);
  /// Throws for a wanted add-on that the host cannot get, for this reason.
  [[noreturn]] void failWithoutAddOn(const std::string& reason) const;

  /// Whether the first file has shown itself to be of a known kind.
  bool isRecognised() const { return isRecognised_; }
  /// About how much the files after this one hold, or kUnknown.
  int64_t bytesInLaterFiles() const { return collector_.bytesInLaterFiles; }

  // After the last file, one of these.
  StoredCheckpoint takeCheckpoint();
  /// `normalizer` is the finished attachment of the option `normalize`, or null. Gives no network if an
  /// add-on is wanted first, and is then called again.
  nn::NetworkPtr takeNetwork(Context& context, Download* normalizer = nullptr);

 private:
  enum class Stage : uint8_t { Receiving, Flushing, Finishing, Finished };

  // These take a file's content, which for a gzip file is not what arrives.
  void feed(Bytes content) override;
  void finish() override;

  const std::string& firstName() const { return options_.request.fileName; }
  void startFile(int64_t size, bool isExact);
  bool step();
  void receive(Bytes chunk);
  void passHead();
  void useDetectedFormat();
  void finishFile();
  void takeModel(Download* normalizer);
  void openUnpacked(const std::string& name);
  /// Holds an error back until the hash tells whether the file is the right one at all, or throws it.
  void holdOrThrow(const Error& error);
  [[noreturn]] void failInFile(const Error& error) const;

  DownloadOptions options_;
  Collector collector_;
  std::string firstLabel_;
  std::string firstHead_;
  bool isRecognised_ = false;
  std::unique_ptr<models::FormatDetector> detector_;
  const models::FileFormat* format_ = nullptr;
  const char* wantedAddOn_ = nullptr;
  std::unique_ptr<models::Importer> importer_;
  /// The content that came before there was an importer, and how many of these pieces it has had.
  Vector<std::string> held_;
  size_t replayed_ = 0;

  /// For a zip of other files: what unpacks it, and then the files by their paths.
  std::unique_ptr<Reader> unpacker_;
  std::map<std::string, Tensor> unpacked_;
  std::string zipLabel_;
  std::string unpackedFolder_;

  /// Once it has been taken from the importer, with what it lacked without an add-on.
  models::Model model_;
  std::string unsupported_;

  // Of the current file.
  std::string name_;
  std::string label_;
  Stage stage_ = Stage::Receiving;
  std::string head_;
  bool isHeadPassed_ = false;
  std::unique_ptr<Reader> gzip_;
  std::optional<IntegrityCheck> integrity_;
  std::optional<Error> heldError_;
  Tensor chunk_;
  Bytes waiting_;
  std::optional<std::string> nextFile_;
};

}  // namespace reflexarc
