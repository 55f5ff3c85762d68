#include "models/sb3/importer.h"

#include "checkpoint/formats/readers.h"
#include "io/scanning.h"
#include "io/zip.h"
#include "models/sb3/policy.h"

namespace reflexarc::sb3 {
namespace {

class AgentZip final : public ZipReader {
 public:
  explicit AgentZip(Collector& collector) : ZipReader(collector), collector_(collector) {}

  std::string json;

 private:
  std::unique_ptr<Reader> open(const std::string& name, int64_t /*size*/) override {
    if (!isFileEntry(name)) return nullptr;
    if (lastPart(name) == "data") return makeTextReader(json);
    return lastPart(name) == "policy.pth" ? makeTorchSaveReader(collector_) : nullptr;
  }

  Collector& collector_;
};

class AgentImporter final : public models::Importer {
 public:
  AgentImporter(Collector& collector, const models::ImportRequest& request)
      : collector_(collector), request_(request), zip_(collector) {}

  void feed(Bytes chunk) override { zip_.feed(chunk); }
  void finish() override { zip_.finish(); }
  StoredCheckpoint takeWeights() override { return std::move(collector_.checkpoint); }

  models::Model takeModel() override {
    if (zip_.json.empty()) models::failWeightsOnly();
    return importAgent(zip_.json, takeWeights(), request_);
  }

 private:
  Collector& collector_;
  const models::ImportRequest& request_;
  AgentZip zip_;
};

}  // namespace

std::unique_ptr<models::Importer> makeImporter(Collector& collector, const models::ImportRequest& request) {
  return std::make_unique<AgentImporter>(collector, request);
}

models::Model importAgent(std::string_view json, StoredCheckpoint weights,
                          const models::ImportRequest& request) {
  Agent agent;
  try {
    agent = describeAgent(json, request);
  } catch (const Error& error) {
    if (!isArgumentFault(error) && error.code() != ErrorCode::Truncated) throw;
    fail(ErrorCode::Format, "the agent is inconsistent: {}", error.message());
  }
  if (request.normalizer) addNormalizer(agent, *request.normalizer, request.normalizerName);
  return buildPolicy(agent, std::move(weights), request.outputs);
}

}  // namespace reflexarc::sb3
