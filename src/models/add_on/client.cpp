#include "models/add_on/client.h"

#include "io/bytes.h"
#include "models/add_on/protocol.h"

namespace reflexarc::models {
namespace {

Wire startRequest(Command command, ReadBudget budget) {
  Wire request;
  request.pass(command);
  request.pass(budget);
  return request;
}

/// Gives the reply, ready for its result to be read. Throws what the add-on threw.
Wire send(AddOn& addOn, const Wire& request, ReadBudget& budget) {
  ReplyPlace place;
  addOn.copyFrom(addOn.serve(reinterpret_cast<uintptr_t>(request.message().data()), request.message().size()),
                 &place, sizeof place);
  Wire reply(addOn, place.address, place.size);
  ReadBudget spent;
  ErrorCode code{};
  std::string message;
  reply.pass(spent);
  reply.pass(code);
  reply.pass(message);
  budget = spent;
  if (!message.empty()) throw Error(code, message);
  return reply;
}

class AddOnImporter final : public Importer {
 public:
  AddOnImporter(std::unique_ptr<AddOn> addOn, ReadBudget& budget, ImportRequest& asked)
      : addOn_(std::move(addOn)), budget_(budget) {
    Wire request = startRequest(Command::Start, budget_);
    request.pass(asked);
    send(*addOn_, request, budget_);
  }

  void feed(Bytes chunk) override {
    Wire request = startRequest(Command::Feed, budget_);
    std::string bytes(asText(chunk));
    request.pass(bytes);
    send(*addOn_, request, budget_);
  }

  void finish() override {
    Wire reply = ask(Command::Finish);
    reply.pass(hasNextFile_);
    reply.pass(nextFile_);
  }

  std::optional<std::string> nextFile() override {
    return hasNextFile_ ? std::optional(nextFile_) : std::nullopt;
  }
  bool work() override { return answerTo<bool>(Command::Work); }
  Model takeModel() override { return answerTo<Model>(Command::TakeModel); }
  StoredCheckpoint takeWeights() override { return answerTo<StoredCheckpoint>(Command::TakeWeights); }

 private:
  Wire ask(Command command) { return send(*addOn_, startRequest(command, budget_), budget_); }

  template <class Result>
  Result answerTo(Command command) {
    Result result{};
    ask(command).pass(result);
    return result;
  }

  std::unique_ptr<AddOn> addOn_;
  ReadBudget& budget_;
  bool hasNextFile_ = false;
  std::string nextFile_;
};

}  // namespace

std::unique_ptr<Importer> makeAddOnImporter(std::unique_ptr<AddOn> addOn, ReadBudget& budget,
                                            ImportRequest request) {
  return std::make_unique<AddOnImporter>(std::move(addOn), budget, request);
}

void expandInAddOn(AddOn& addOn, Model& model) {
  ReadBudget budget;
  Wire request = startRequest(Command::Expand, budget);
  request.pass(model);
  Wire reply = send(addOn, request, budget);
  // The add-on has its own copy, so these tensors make room for those that come back.
  request = {};
  model = {};
  reply.pass(model);
}

}  // namespace reflexarc::models
