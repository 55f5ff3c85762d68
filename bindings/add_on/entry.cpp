// The entry point of every add-on of src/models, built once for each; web/add-ons.ts is the other half.
#include <emscripten/em_macros.h>

#include "models/add_on/server.h"
#include REFLEXARC_ADD_ON_HEADER

extern "C" EM_IMPORT(copyFromCore) void copyFromCore(uintptr_t address, void* target, size_t size);

namespace reflexarc {
namespace {

class Core final : public models::Peer {
 public:
  void copyFrom(uintptr_t address, void* target, size_t size) override {
    copyFromCore(address, target, size);
  }
};

}  // namespace

extern "C" EMSCRIPTEN_KEEPALIVE const models::ReplyPlace* serve(uintptr_t address, size_t size) {
  // Never destroyed: the instance is dropped whole.
  static auto* const server = new models::AddOnServer(*new Core, REFLEXARC_IMPORTER, REFLEXARC_EXPANDER);
  return server->serve(address, size);
}

}  // namespace reflexarc
