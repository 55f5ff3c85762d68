#include "models/tfjs/weights.h"

#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "io/bytes.h"
#include "io/json.h"

namespace reflexarc::tfjs {
namespace {

constexpr size_t kStringLengthBytes = 4;

struct Weight {
  size_t entry = 0;
  /// As it lies in the shards.
  TensorType stored;
  /// Of integers that stand for `value * scale + minimum`.
  bool isAffine = false;
  double scale = 1;
  double minimum = 0;
};

/// Its shards are one run of bytes, cut anywhere.
struct Group {
  Vector<std::string> paths;
  Vector<Weight> weights;
};

Tensor realValues(const Weight& weight, const Tensor& stored, Dtype dtype) {
  if (!weight.isAffine) return stored.converted(dtype);
  Tensor values(dtype, stored.shape());
  const bool isWide = stored.dtype() == Dtype::Uint16;
  for (size_t at = 0; at < stored.size(); ++at) {
    const double value =
        (isWide ? stored.data<uint16_t>()[at] : stored.data()[at]) * weight.scale + weight.minimum;
    if (dtype == Dtype::Float32) {
      values.data<float>()[at] = static_cast<float>(value);
    } else {
      values.data<int32_t>()[at] = static_cast<int32_t>(saturatingInteger(std::floor(value + 0.5)));
    }
  }
  return values;
}

class WeightsReader : public Reader {
 public:
  WeightsReader(Collector& collector, const Json& manifest) : collector_(collector) {
    if (!manifest.is(Json::Kind::List)) fail(ErrorCode::Format, "it has no weightsManifest");
    for (const Json& listed : manifest.asList()) {
      Group group;
      const Json paths = listed["paths"];
      for (const Json& path : paths.asList()) group.paths.push_back(path.asString());
      const Json weights = listed["weights"];
      for (const Json& weight : weights.asList()) declare(group, weight);
      if (group.weights.empty()) continue;
      if (group.paths.empty()) fail(ErrorCode::Format, "a group of its weights names no file");
      groups_.push_back(std::move(group));
    }
    collector.checkSupported();
    collector.limits.check(storedBytes_, "the weights");
    collector.bytesInLaterFiles = static_cast<int64_t>(storedBytes_);
  }

  std::optional<std::string> nextFile() override {
    if (group_ == groups_.size()) return std::nullopt;
    const Group& group = groups_[group_];
    std::string_view path = group.paths[shardSizes_.size()];
    takePrefix(path, "./");
    shardSizes_.push_back(0);
    const bool isLast = group_ + 1 == groups_.size() && shardSizes_.size() == group.paths.size();
    collector_.bytesInLaterFiles = isLast ? 0 : kUnknown;
    return std::string(path);
  }

  void feed(Bytes chunk) override {
    shardSizes_.back() += chunk.size();
    const Vector<Weight>& weights = groups_[group_].weights;
    for (; weight_ < weights.size(); ++weight_) {
      const Weight& weight = weights[weight_];
      if (!(weight.stored.dtype == Dtype::String ? takeStrings(weight, chunk) : takeNumbers(weight, chunk)))
        return;
    }
  }

  void finish() override {
    const Group& group = groups_[group_];
    if (shardSizes_.size() < group.paths.size()) return;
    feed({});
    if (weight_ < group.weights.size()) failShort(group);
    shardSizes_.clear();
    weight_ = 0;
    ++group_;
  }

 private:
  void declare(Group& group, const Json& listed) {
    const std::string name = listed["name"].asString();
    const std::string dtype = listed["dtype"].stringOr("float32");
    if (indexOfWord("float32 int32 bool string complex64", dtype) < 0) {
      return collector_.noteUnsupported(name, "dtype " + dtype);
    }
    TensorType type{Dtype::Float32, listed["shape"].asDims()};
    if (dtype == "complex64") {
      type.shape.push_back(2);
    } else {
      type.dtype = parseDtype(dtype);
    }
    Weight weight{collector_.add(name, type), type};
    if (const Json quantization = listed["quantization"]; !quantization.isNull()) {
      const std::string stored = quantization["dtype"].asString();
      weight.isAffine = stored == "uint8" || stored == "uint16";
      if (dtype == "float32" ? !weight.isAffine && stored != "float16"
                             : dtype != "int32" || !weight.isAffine) {
        return collector_.noteUnsupported(name, format("{} quantised as {}", dtype, stored));
      }
      weight.stored.dtype = parseDtype(stored);
      if (weight.isAffine) {
        weight.scale = quantization["scale"].asNumber();
        weight.minimum = quantization["min"].asNumber();
      }
    }
    storedBytes_ += weight.stored.byteCount();
    group.weights.push_back(std::move(weight));
  }

  // Each says whether the weight is complete.
  bool takeNumbers(const Weight& weight, Bytes& chunk) {
    if (!stored_) stored_ = Tensor(weight.stored.dtype, weight.stored.shape);
    const Bytes part = takeUpTo(chunk, stored_.byteCount() - filled_);
    std::copy(part.begin(), part.end(), stored_.data() + filled_);
    filled_ += part.size();
    if (filled_ < stored_.byteCount()) return false;
    if (stored_.dtype() == Dtype::Bool) {
      for (uint8_t& flag : std::span(stored_.data(), filled_)) flag = flag != 0 ? 1 : 0;
    }
    StoredTensor& entry = collector_.entry(weight.entry);
    if (collector_.wants(weight.entry)) entry.tensor = realValues(weight, stored_, entry.type.dtype);
    stored_ = Tensor();
    filled_ = 0;
    return true;
  }

  bool takeStrings(const Weight& weight, Bytes& chunk) {
    Vector<std::string>& strings = collector_.entry(weight.entry).strings;
    while (std::ssize(strings) < elementCount(weight.stored.shape)) {
      if (!gather(text_, chunk, kStringLengthBytes)) return false;
      if (!gather(text_, chunk, kStringLengthBytes + littleEndian(asBytes(text_).first(kStringLengthBytes))))
        return false;
      strings.push_back(text_.substr(kStringLengthBytes));
      text_.clear();
    }
    return true;
  }

  /// The manifest gives no sizes of shards, but all of a group's have one size, except for a shorter last
  /// one.
  [[noreturn]] void failShort(const Group& group) const {
    const uint64_t largest = *std::max_element(shardSizes_.begin(), shardSizes_.end());
    Vector<std::string> suspects;
    for (size_t at = 0; at + 1 < shardSizes_.size(); ++at) {
      if (shardSizes_[at] < largest || shardSizes_.size() == 2) suspects.push_back(group.paths[at]);
    }
    const std::string& key = collector_.entry(group.weights[weight_].entry).key;
    if (suspects.empty()) failCutShort(format("\"{}\"", key));
    fail(ErrorCode::Truncated, "this shard or {} is cut short: together they end in \"{}\"",
         join(suspects, " or "), key);
  }

  Collector& collector_;
  Vector<Group> groups_;
  uint64_t storedBytes_ = 0;

  size_t group_ = 0;
  /// Of the group's shards so far.
  Vector<uint64_t> shardSizes_;
  size_t weight_ = 0;
  Tensor stored_;
  size_t filled_ = 0;
  std::string text_;
};

}  // namespace

std::unique_ptr<Reader> makeWeightsReader(Collector& collector, const Json& manifest) {
  return std::make_unique<WeightsReader>(collector, manifest);
}

}  // namespace reflexarc::tfjs
