// The PyTorch importer. An input is the names and contents of an archive's entries in turn, so that a
// mutation reaches the code, the pickles and the JSON, and does not stop at a CRC. Any Error is a right
// answer.
#include "io/scanning.h"
#include "models/import_files.h"
#include "models/torch/importer.h"
#include "models/torch/stored_zip.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace reflexarc;
  constexpr std::string_view kSeparator = "<next file>";
  std::string_view rest = asText({data, size});
  const auto takePart = [&] {
    return textBefore(std::exchange(rest, textAfter(rest, kSeparator)), kSeparator);
  };
  torch::ZipEntries entries;
  while (!rest.empty()) {
    const std::string_view name = takePart();
    entries.emplace_back(name, takePart());
  }
  try {
    const models::Import read(torch::makeImporter, {.fileName = "model.pt"},
                              [&](const std::string&) { return torch::storedZip(entries); }, 4096, {1 << 20});
    size % 16 == 0 ? void(read.importer->takeWeights()) : void(read.importer->takeModel());
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
