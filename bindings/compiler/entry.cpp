// The entry point of the compiler's add-on; web/compile.ts is the other half.
#include <emscripten/em_macros.h>

#include "compiler/compile.h"
#include "core/error.h"

/// Copies one of the host's parts to `target`.
extern "C" EM_IMPORT(readPart) void readPart(int part, void* target);
/// `code` is empty for the file, and else that of the error which `text` explains.
extern "C" EM_IMPORT(reply) void reply(const char* code, size_t codeBytes, const char* text,
                                       size_t textBytes);

namespace reflexarc {
namespace {

constexpr uint8_t kRunner[] = {
#embed "runner.wasm"
};

std::string partOf(int part, size_t bytes) {
  std::string text(bytes, '\0');
  readPart(part, text.data());
  return text;
}

void replyWith(std::string_view code, std::string_view text) {
  reply(code.data(), code.size(), text.data(), text.size());
}

}  // namespace

extern "C" EMSCRIPTEN_KEEPALIVE void compile(size_t exportBytes, size_t descriptionBytes,
                                             size_t weightsBytes) {
  try {
    const compiler::Weights storage = compiler::parseWeights(partOf(2, weightsBytes));
    replyWith({}, compiler::compile(kRunner, asBytes(partOf(0, exportBytes)), partOf(1, descriptionBytes),
                                    storage));
  } catch (const Error& error) {
    replyWith(errorCodeName(error.code()), error.message());
  } catch (const std::exception&) {
    replyWith(errorCodeName(ErrorCode::Limit), "out of memory");
  }
}

}  // namespace reflexarc
