#include "models/add_on/server.h"

#include "io/bytes.h"

namespace reflexarc::models {

void AddOnServer::startReply(ErrorCode code, std::string message) {
  reply_ = {};
  ReadBudget budget = collector_;
  reply_.pass(budget);
  reply_.pass(code);
  reply_.pass(message);
}

const ReplyPlace* AddOnServer::serve(uintptr_t address, size_t size) {
  try {
    Wire request(client_, address, size);
    Command command{};
    request.pass(command);
    ReadBudget budget;
    request.pass(budget);
    static_cast<ReadBudget&>(collector_) = budget;
    run(command, request);
  } catch (const Error& error) {
    startReply(error.code(), error.message().empty() ? "it cannot be read" : error.message());
  } catch (const std::bad_alloc&) {
    startReply(ErrorCode::Limit, "out of memory");
  } catch (const std::exception& error) {
    // The standard library found a size or an index of the file to be out of range.
    startReply(ErrorCode::Format, format("it is damaged ({})", error.what()));
  }
  place_ = {reinterpret_cast<uintptr_t>(reply_.message().data()), reply_.message().size()};
  return &place_;
}

void AddOnServer::run(Command command, Wire& request) {
  std::string text;
  bool flag = false;
  switch (command) {
    case Command::Start:
      request.pass(request_);
      collector_.defersUnsupported = request_.isForWeights;
      importer_ = makeImporter_(collector_, request_);
      return startReply();
    case Command::Feed:
      request.pass(text);
      importer_->feed(asBytes(text));
      return startReply();
    case Command::Finish: {
      importer_->finish();
      const std::optional<std::string> next = importer_->nextFile();
      flag = next.has_value();
      text = next.value_or("");
      startReply();
      reply_.pass(flag);
      return reply_.pass(text);
    }
    case Command::Work:
      flag = collector_.work() || importer_->work();
      startReply();
      return reply_.pass(flag);
    case Command::TakeWeights:
      weights_ = importer_->takeWeights();
      startReply();
      return reply_.pass(weights_);
    case Command::TakeModel:
      model_ = importer_->takeModel();
      break;
    case Command::Expand:
      request.pass(model_);
      model_ = expand_(std::move(model_));
      break;
  }
  startReply();
  reply_.pass(model_);
}

}  // namespace reflexarc::models
