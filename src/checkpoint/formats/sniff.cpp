#include "checkpoint/formats/sniff.h"

#include "core/error.h"
#include "io/bytes.h"
#include "io/json.h"
#include "io/sorted_table.h"

namespace reflexarc {
namespace {

/// The head as text, in lower case and from its first word.
std::string leadingText(Bytes head) {
  const std::string decoded = decodeTextFile(asText(head).substr(0, kSniffBytes));
  std::string_view text = decoded;
  skipSpace(text);
  std::string lower;
  for (const char letter : text) {
    if (static_cast<uint8_t>(letter) < '\t') break;
    lower += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  }
  return lower;
}

}  // namespace

FileFormat sniffFormat(Bytes head) {
  const std::string_view start = asText(head);
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return FileFormat::Zip;
  if (start.starts_with("\x93NUMPY")) return FileFormat::Npy;
  if (head.size() > 9 && head[8] == '{' && (littleEndian(head.first(8)) >> 32 == 0 || head[9] == '"')) {
    return FileFormat::Safetensors;
  }
  if (startsLikeTensorFlowIndex(head)) return FileFormat::TensorFlowIndex;
  if (head.size() > 1 && head[0] == 0x80 && head[1] >= 2 && head[1] <= 5) return FileFormat::Pickle;
  if (start.starts_with("\x1f\x8b\x08")) return FileFormat::Gzip;
  const std::string text = leadingText(head);
  if (text.find("model_checkpoint_path") != std::string::npos && !text.starts_with('{'))
    return FileFormat::TensorFlowState;
  // A safetensors header of 123 bytes also starts with a brace, but zeros follow that.
  return text.starts_with('{') && text.size() > 1 ? FileFormat::ShardIndex : FileFormat::Unknown;
}

void refuseStandIn(Bytes head) {
  const std::string text = leadingText(head);
  if (text.starts_with("version https://git-lfs") || text.starts_with("version https://hawser")) {
    fail(ErrorCode::Format,
         "this is a Git LFS pointer, not the file itself; run \"git lfs pull\", or link to the real file");
  }
  // Raw weights can start with any few bytes, so one tag alone is not enough.
  if (!text.starts_with('<') || text.size() < 12) return;
  const std::string_view tag = std::string_view(text).substr(1, text.find_first_of(" >\t\r\n") - 1);
  if (tag.starts_with("!--") ||
      indexOfWord("!doctype ?xml html head body meta title script link style div h1 p pre a center", tag) >=
          0) {
    fail(ErrorCode::Format,
         "this is an {} page, not the file itself; check the URL, since servers often answer a wrong one "
         "with a page",
         tag == "?xml" ? "XML or HTML" : "HTML");
  }
}

void failUnknownFormat(Bytes head, std::string_view name) {
  const std::string_view start = asText(head);
  if (head.empty()) fail(ErrorCode::Truncated, "the file is empty");
  if (name.find(".data-0") != std::string_view::npos) {
    fail(ErrorCode::Format, "this is a data file of a TensorFlow checkpoint; open its .index file");
  }
  if (name.ends_with("saved_model.pb")) {
    fail(ErrorCode::Format, "this is a SavedModel's graph; its weights open from variables/variables.index");
  }
  const char* known = nullptr;
  if (start.starts_with("\x89HDF")) known = "HDF5";
  if (start.starts_with("GGUF")) known = "GGUF";
  if (start.size() > 8 && start.substr(4).starts_with("TFL3")) known = "TFLite";
  if (known != nullptr)
    fail(ErrorCode::Format, "{} files are not read; export to ONNX or safetensors", known);
  // No file of any format is this short.
  if (head.size() < 10)
    fail(ErrorCode::Truncated, "the file is cut short: it has only {} bytes", head.size());
  fail(ErrorCode::Format, "not an ONNX, safetensors, PyTorch, TensorFlow, NumPy or Stable-Baselines3 file");
}

}  // namespace reflexarc
