#include <algorithm>
#include <optional>
#include <string_view>

#include "core/error.h"
#include "models/onnx/compiler.h"
#include "models/onnx/model_network.h"
#include "models/onnx/onnx.h"
#include "models/onnx/parser.h"

namespace reflexarc::onnx {
namespace {

using Role = TensorProto::Role;

/// Smaller Constants are the literals of the exported code, such as an epsilon or an exponent.
constexpr size_t kLargestLiteral = 16;

bool isVariable(const TensorProto& proto) {
  if (!proto.tensor || !isFloat(proto.tensor.dtype())) return false;
  return proto.role == Role::Initializer ||
         (proto.role == Role::Constant && proto.tensor.size() > kLargestLiteral);
}

/// Variables and the other initialisers. Subgraphs may reuse a name, so later ones get `#2`, `#3` and so on.
StoredCheckpoint listWeights(const ModelProto& model) {
  StoredCheckpoint weights;
  weights.metadata = model.metadata;
  NameMap uses;
  int64_t variables = 0;
  for (const bool inMainGraph : {true, false}) {
    for (const TensorProtoPtr& proto : model.tensors) {
      if (proto->isInMainGraph != inMainGraph || !proto->tensor) continue;
      if (isVariable(*proto)) {
        proto->variable = variables++;
      } else if (proto->role != Role::Initializer) {
        continue;
      }
      std::string key = proto->name;
      while (uses[key]++ != 0) key = format("{}#{}", proto->name, uses[proto->name]);
      weights.add(std::move(key), proto->tensor).isBookkeeping = proto->variable < 0;
    }
  }
  return weights;
}

class StreamingReader final : public ModelReader {
 public:
  explicit StreamingReader(const ReadLimits& limits) : limits_(limits), parser_(limits) {}

  void feed(Bytes chunk) override { external_ ? external_->feed(chunk) : parser_.feed(chunk); }

  void finish() override {
    if (external_) return external_->finish();
    model_ = parser_.finish();
    external_.emplace(model_.tensors, limits_);
  }

  std::optional<std::string> nextFile() override { return external_ ? external_->nextFile() : std::nullopt; }

  StoredCheckpoint takeWeights() override {
    const ModelProto model = takeModel();
    for (const TensorProtoPtr& proto : model.tensors) {
      if (proto->role != Role::Initializer || proto->tensor) continue;
      fail(ErrorCode::Unsupported, "tensor \"{}\" holds {}", proto->name, dataTypeName(proto->dataType));
    }
    return listWeights(model);
  }

  std::shared_ptr<nn::Network> takeNetwork(Context& context, const Dynamic& state) override {
    StoredCheckpoint weights;
    std::shared_ptr<const Program> program;
    {
      // With the model gone, each half-precision tensor is freed as soon as it has been widened.
      const ModelProto model = takeModel();
      weights = listWeights(model);
      program = compile(model);
    }
    return makeModelNetwork(context, std::move(program), std::move(weights), state);
  }

 private:
  ModelProto takeModel() {
    if (!model_.graph) fail(ErrorCode::Structure, "no ONNX model has been read");
    external_.reset();
    return std::move(model_);
  }

  ReadLimits limits_;
  ModelParser parser_;
  ModelProto model_;
  std::optional<ExternalData> external_;
};

}  // namespace

bool mayBeOnnx(Bytes head) {
  // Writers put ir_version first. The tags after it are those of ModelProto's other fields.
  constexpr uint8_t kIrVersionTag = 0x08;
  constexpr std::string_view kLaterTags = "\x12\x1a\x22\x28\x32\x3a\x42\x72";
  const auto isLaterTag = [&](uint8_t byte) {
    return kLaterTags.find(static_cast<char>(byte)) != kLaterTags.npos;
  };
  if (head.empty()) return false;
  if (head[0] != kIrVersionTag) return head[0] == 0x12 || head[0] == 0x3a;
  return head.size() < 3 || (head[1] < 0x80 && isLaterTag(head[2]));
}

std::unique_ptr<ModelReader> makeModelReader(const ReadLimits& limits) {
  return std::make_unique<StreamingReader>(limits);
}

}  // namespace reflexarc::onnx
