#include "checkpoint/formats/sniff.h"

#include "core/error.h"
#include "io/bytes.h"
#include "io/scanning.h"

namespace reflexarc {

bool startsLikeZip(Bytes head) {
  return asText(head).starts_with("PK\3\4") || asText(head).starts_with("PK\5\6");
}

bool startsLikeGzip(Bytes head) {
  return asText(head).starts_with("\x1f\x8b\x08") && !startsLikeSafetensors(head);
}

bool startsLikePickle(Bytes head) {
  constexpr uint8_t kProtocolOpcode = 0x80;
  return head.size() > 1 && head[0] == kProtocolOpcode && head[1] >= 2 && head[1] <= 5;
}

bool startsLikeSafetensors(Bytes head) {
  return head.size() > 9 && head[8] == '{' &&
         (littleEndian(head.first(8)) >> 32 == 0 || (head[9] == '"' && head[0] != '{'));
}

std::string leadingText(Bytes head) {
  const std::string decoded = decodeTextFile(asText(head).substr(0, kSniffBytes));
  std::string_view text = decoded;
  skipSpace(text);
  size_t end = 0;
  while (end < text.size() && static_cast<uint8_t>(text[end]) >= '\t') ++end;
  return lowerCase(text.substr(0, end));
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

}  // namespace reflexarc
