// The fuzz target of an add-on's importer, built once for each. Any Error is a right answer.
#include <utility>

#include "io/scanning.h"
#include "models/import_files.h"
#include REFLEXARC_ADD_ON_HEADER

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace reflexarc;
  // The files of one input, in the order in which they are asked for.
  constexpr std::string_view kSeparator = "<next file>";
  std::string_view rest = asText({data, size});
  const auto nextFile = [&](const std::string&) {
    if (rest.empty()) fail(ErrorCode::Fetch, "no more files");
    return std::string(textBefore(std::exchange(rest, textAfter(rest, kSeparator)), kSeparator));
  };
  try {
    const bool isForWeights = size % 4 == 0;
    const models::Import read(REFLEXARC_IMPORTER, {.fileName = "first", .isForWeights = isForWeights},
                              nextFile, size % 3 == 0 ? 61 : 4096, {1 << 20});
    isForWeights ? void(read.importer->takeWeights()) : void(read.importer->takeModel());
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
