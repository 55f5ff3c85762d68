// Any Error is a right answer to a fuzzed file; a crash, a leak or a hang is not.
#include <algorithm>
#include <cstdlib>

#include "checkpoint/formats/readers.h"
#include "checkpoint/formats/tensorflow_records.h"
#include "core/allowance.h"
#include "core/scoped_value.h"
#include "formats/feed_files.h"
#include "graph/context.h"
#include "io/crc.h"
#include "io/inflate.h"
#include "io/json.h"
#include "io/protobuf.h"
#include "io/sorted_table.h"
#include "models/sb3/importer.h"
#include "runtime/callable.h"

namespace reflexarc {
namespace {

/// The files of one input, which run.mjs joins with kSeparator.
using Parts = Vector<std::string>;
constexpr std::string_view kSeparator = "<next file>";
constexpr ReadLimits kLimits{1 << 20};

/// Calls it on zeros, with 1 for each unknown size.
void callOnce(const nn::NetworkPtr& network) {
  if (!network) return;
  // A mutated size may be right, and still too large to try.
  const ScopedValue allowance(storageAllowance(), kLimits.maxBytes);
  Callable act(network->context(), nn::defineCallable(*network));
  Vector<Tensor> inputs;
  for (const Spec& spec : network->inputSpec().leaves) {
    Shape shape = joinDims(Shape(network->signature().batchRank, 1), spec.shape);
    std::replace(shape.begin(), shape.end(), kUnknown, int64_t{1});
    inputs.push_back(Tensor::zeros(spec.dtype, shape));
  }
  act.call(inputs);
}

void download(const Parts& parts, Context* context = nullptr) {
  size_t next = 0;
  const size_t size = parts[0].size();
  using Purpose = DownloadOptions::Purpose;
  Download reading("first.index", {context != nullptr ? Purpose::Model : Purpose::Checkpoint, kLimits});
  feedFiles(
      reading, "first.index",
      [&](const std::string&) {
        if (next == parts.size()) fail(ErrorCode::Fetch, "no more files");
        return parts[next++];
      },
      [&] { return size % 4 == 0 ? 61 : 4096; }, size % 3 == 0);
  if (context != nullptr) return callOnce(reading.takeNetwork(*context));
  // Touches every byte that was handed out.
  for (const StoredTensor& entry : reading.takeCheckpoint().tensors) crc32(entry.tensor.bytes());
}

void anyFile(const Parts& parts) { download(parts); }

void onnxModel(const Parts& parts) {
  Context context;
  download(parts, &context);
}

/// The first part is a block and its compression byte. A right table around it gets past the checksums.
void tensorFlowBlock(const Parts& parts) {
  std::string table;
  const auto put = [&](const std::string& block) {
    std::string handle;
    putVarint(handle, table.size());
    putVarint(handle, block.size() - 1);
    table += block;
    putLittleEndian(table, maskCrc(crc32c(asBytes(block))), 4);
    return handle;
  };
  const std::string ending("\0\0\0\0\1\0\0\0\0", 9);
  const std::string data = put(parts[0]);
  std::string footer = put(ending);
  footer += put(std::string{0, 1, static_cast<char>(data.size()), 'z'} + data + ending);
  footer.resize(40);
  putLittleEndian(footer, 0xdb4775248b80fb57, 8);
  Parts files = parts;
  files[0] = table + footer;
  download(files);
}

void objectGraph(const Parts& parts) { encodeObjectGraph(decodeObjectGraph(asBytes(parts[0]))); }

void json(const Parts& parts) { parseJson(decodeTextFile(parts[0])); }

/// The output, and where the stream ends, must not depend on the chunks.
void inflate(const Parts& parts) {
  const auto decode = [&](size_t chunkSize) {
    const auto inflater = std::make_unique<Inflater>();
    std::string output;
    Bytes rest = asBytes(parts[0]);
    Bytes chunk;
    while (!inflater->hasEnded() && !rest.empty()) {
      chunk = takeUpTo(rest, chunkSize);
      for (Bytes piece = inflater->inflate(chunk); !piece.empty(); piece = inflater->inflate(chunk)) {
        output += asText(piece);
        kLimits.check(output.size(), "the output");
      }
    }
    return format("{} {}", output, rest.size() + chunk.size());
  };
  if (decode(SIZE_MAX) != decode(3)) std::abort();
}

std::string base64(std::string_view bytes) {
  std::string text;
  for (size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    const auto byte = [&](size_t at) { return at < bytes.size() ? static_cast<uint8_t>(bytes[at]) : 0; };
    const int pair = byte(bit / 8) << 8 | byte(bit / 8 + 1);
    text += "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[pair >> (10 - bit % 8) & 63];
  }
  return text;
}

/// The settings, three pickles that an agent holds in base64, the weights, and perhaps a normalizer.
void agent(const Parts& parts) {
  if (parts.size() < 5) return;
  std::string data = "{\"policy_kwargs\":" + parts[0];
  size_t next = 1;
  for (const char* key : {"policy_class", "observation_space", "action_space"}) {
    data += format(R"(,"{}":{":serialized:":"{}"})", key, base64(parts[next++]));
  }
  Download weights("policy.pth", {.limits = kLimits});
  feedFiles(
      weights, "policy.pth", [&](const std::string&) { return parts[4]; }, [] { return SIZE_MAX; });
  models::ImportRequest request;
  if (parts.size() > 5) request.normalizer = parts[5];
  models::Model model = sb3::importAgent(data + '}', weights.takeCheckpoint(), request);
  Context context;
  callOnce(models::makeModelNetwork(context, model, {}, {}));
}

using Target = void (*)(const Parts&);

Target chosenTarget() {
  const std::map<std::string, Target> targets = {
      {"safetensors", anyFile},
      {"zip", anyFile},
      {"pickle", anyFile},
      {"npy", anyFile},
      {"text", anyFile},
      {"tensorflow-checkpoint", tensorFlowBlock},
      {"object-graph", objectGraph},
      {"json", json},
      {"inflate", inflate},
      {"onnx", onnxModel},
      {"sb3", agent},
  };
  const char* name = std::getenv("REFLEXARC_FUZZ_TARGET");
  return targets.at(name != nullptr ? name : "zip");
}

}  // namespace
}  // namespace reflexarc

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace reflexarc;
  static const Target target = chosenTarget();
  Parts parts;
  for (std::string_view rest = asText({data, size}); !rest.empty(); rest = textAfter(rest, kSeparator)) {
    parts.emplace_back(textBefore(rest, kSeparator));
  }
  try {
    if (!parts.empty() && !parts[0].empty()) target(parts);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
