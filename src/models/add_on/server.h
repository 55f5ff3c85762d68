#pragma once

#include "models/add_on/protocol.h"
#include "models/add_on/wire.h"

namespace reflexarc::models {

using Expander = Model(Model);

/// The add-on's end: it serves one read, and is then dropped with its whole instance.
class AddOnServer {
 public:
  /// One of `makeImporter` and `expand` may be null.
  AddOnServer(Peer& client, ImporterFactory* makeImporter, Expander* expand)
      : client_(client), makeImporter_(makeImporter), expand_(expand) {}

  /// The reply lasts until the next request.
  const ReplyPlace* serve(uintptr_t address, size_t size);

 private:
  void run(Command command, Wire& request);
  void startReply(ErrorCode code = {}, std::string message = {});

  Peer& client_;
  ImporterFactory* makeImporter_;
  Expander* expand_;
  Collector collector_;
  ImportRequest request_;
  std::unique_ptr<Importer> importer_;
  Model model_;
  StoredCheckpoint weights_;
  Wire reply_;
  ReplyPlace place_;
};

}  // namespace reflexarc::models
