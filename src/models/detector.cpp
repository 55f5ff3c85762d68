#include "models/detector.h"

#include "checkpoint/formats/sniff.h"
#include "io/bytes.h"
#include "io/json.h"

namespace reflexarc::models {
namespace {

[[noreturn]] void failUnknown(Bytes head, std::string_view name) {
  if (head.empty()) fail(ErrorCode::Truncated, "the file is empty");
  if (name.find(".data-0") != std::string_view::npos) {
    fail(ErrorCode::Format, "this is a data file of a TensorFlow checkpoint; open its .index file");
  }
  // No file of any format is this short.
  if (head.size() < 10)
    fail(ErrorCode::Truncated, "the file is cut short: it has only {} bytes", head.size());
  fail(ErrorCode::Format,
       "not an ONNX, safetensors, PyTorch, TensorFlow, NumPy or Stable-Baselines3 file, nor one of Keras or "
       "TFLite");
}

Container containerOf(Bytes head) {
  if (startsLikeZip(head)) return Container::Zip;
  // A safetensors header of 123 bytes also starts with a brace, but zeros follow that.
  const std::string text = leadingText(head);
  return text.size() > 1 && text.starts_with('{') && !startsLikeSafetensors(head) ? Container::Json
                                                                                  : Container::Plain;
}

}  // namespace

FormatDetector::FormatDetector(const ReadBudget& budget, std::string head, const ImportRequest& request)
    : ReadBudget(budget),
      ZipReader(static_cast<ReadBudget&>(*this)),
      head_(std::move(head)),
      container_(containerOf(asBytes(head_))) {
  effort = 0;
  evidence_.head = asBytes(head_);
  evidence_.isForWeights = request.isForWeights;
  if (container_ != Container::Plain) return;
  decide();
  if (format_ == nullptr) failUnknown(evidence_.head, request.fileName);
}

void FormatDetector::decide() {
  if (format_ == nullptr) format_ = findFormat(container_, evidence_);
  if (format_ != nullptr && format_->advice != nullptr)
    fail(ErrorCode::Format, "{} files are not read; {}", format_->name, format_->advice);
}

std::unique_ptr<Reader> FormatDetector::open(const std::string& name, int64_t /*size*/) {
  if (format_ != nullptr || !isFileEntry(name)) return nullptr;
  countKeyBytes(name.size() + sizeof(std::string));
  evidence_.isFirstEntry = entries_.empty();
  evidence_.entry = entries_.emplace_back(name);
  decide();
  return nullptr;
}

void FormatDetector::feed(Bytes chunk) {
  if (container_ == Container::Json) text_ += asText(chunk);
  if (container_ != Container::Zip) return;
  try {
    ZipReader::feed(chunk);
  } catch (const Error&) {
    // The importer will meet the same fault, and knows more about it.
    if (format_ == nullptr || format_->advice != nullptr) throw;
  }
}

void FormatDetector::finish() {
  if (container_ == Container::Json) {
    evidence_.json = parseJson(decodeTextFile(text_));
    decide();
    if (format_ != nullptr) return;
    fail(
        ErrorCode::Format,
        R"(a JSON file with no "weight_map" or "modelTopology" is not the index of a sharded model, nor a model)");
  }
  ZipReader::finish();
  for (const std::string& entry : entries_) {
    if (indexOfWord(modelFileKinds(), fileKindOf(entry)) >= 0) return;
  }
  // No row has claimed it as a model, so one that takes it for weights can say so.
  evidence_.isForWeights = true;
  evidence_.isFirstEntry = false;
  if (entries_.empty()) decide();
  for (const std::string& entry : entries_) {
    evidence_.entry = entry;
    decide();
  }
}

}  // namespace reflexarc::models
