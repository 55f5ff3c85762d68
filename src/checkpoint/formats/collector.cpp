#include "checkpoint/formats/collector.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/error.h"

namespace reflexarc {
namespace {

constexpr size_t kMaxEntries = 1'000'000;
constexpr size_t kMaxListedFeatures = 20;

template <size_t Width>
void copyStrided(const uint8_t* from, size_t stride, size_t count, uint8_t* to) {
  for (size_t at = 0; at < count; ++at) std::memcpy(to + at * Width, from + at * stride * Width, Width);
}

}  // namespace

int64_t stridedOffset(int64_t index, const Shape& shape, const Dims& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    offset += index % shape[axis] * strides[axis];
  return offset;
}

Collector::Collector(ReadLimits limits, KeyFilter keep) : ReadBudget{limits}, keep_(std::move(keep)) {}

size_t Collector::add(std::string key, TensorType type) {
  const size_t index = checkpoint.tensors.size();
  if (index == kMaxEntries) fail(ErrorCode::Limit, "the file has over {} tensors", kMaxEntries);
  countKeyBytes(key.size());
  if (!keys_.emplace(key, index).second) fail(ErrorCode::Format, "the key \"{}\" occurs twice", key);
  try {
    checkRank(type.shape);
    for (const int64_t size : type.shape) {
      if (size < 0) fail(ErrorCode::Format, "it has the negative size {}", size);
    }
    limits.check(type.byteCount(), type.text());
  } catch (const Error& error) {
    throw error.within(key);
  }
  checkpoint.add(std::move(key), std::move(type));
  return index;
}

bool Collector::wants(size_t index, bool hasObjectGraph) {
  return !keep_ || keep_(entry(index), hasObjectGraph);
}

void Collector::noteUnsupported(std::string_view key, std::string_view feature) {
  if (defersUnsupported) {
    const auto known = keys_.find(std::string(key));
    entry(known != keys_.end() ? known->second : add(std::string(key), {})).unsupported = feature;
    return;
  }
  const std::string start = format("{} (", feature);
  for (const std::string& noted : unsupported_) {
    if (noted.starts_with(start)) return;
  }
  if (unsupported_.size() < kMaxListedFeatures) unsupported_.push_back(format("{}\"{}\")", start, key));
}

void Collector::checkSupported() const {
  if (!unsupported_.empty()) fail(ErrorCode::Unsupported, "not supported: {}", join(unsupported_));
}

void refuseUnsupported(const StoredCheckpoint& checkpoint) {
  Collector all;
  for (const StoredTensor& entry : checkpoint.tensors) {
    if (!entry.unsupported.empty()) all.noteUnsupported(entry.key, entry.unsupported);
  }
  all.checkSupported();
}

void Collector::setView(size_t index, const Tensor& storage, StridedView view) {
  StoredTensor& target = entry(index);
  const auto& [dtype, shape] = target.type;
  const size_t bytes = target.type.byteCount();
  if (bytes == 0) {
    target.tensor = Tensor(dtype, shape);
    return;
  }
  const auto available = static_cast<int64_t>(storage.byteCount() / itemSize(dtype));
  const Dims inOrder = stridesOf(shape);
  bool fits = view.strides.size() == shape.size() && view.offset >= 0 && view.offset < available;
  bool isInOrder = true;
  int64_t last = view.offset;
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    int64_t& stride = view.strides[axis];
    if (shape[axis] == 1) stride = inOrder[axis];
    isInOrder &= stride == inOrder[axis];
    fits = shape[axis] == 1 || (stride >= 0 && stride < available);
    if (fits) last += (shape[axis] - 1) * stride;
    fits &= last < available;
  }
  if (!fits)
    fail(ErrorCode::Format, "\"{}\" reaches outside its storage of {} elements", target.key, available);

  // Views cost a file almost nothing, so their sum needs a bound of its own. Tied weights get some room.
  viewedBytes_ += bytes;
  if (viewedBytes_ / 2 > kDefaultMaxFileBytes) limits.check(viewedBytes_ / 2, "half of the tensors");
  if (isInOrder) {
    uint8_t* const first = storage.data() + view.offset * static_cast<int64_t>(itemSize(dtype));
    target.tensor = Tensor(dtype, shape, Storage(storage.storage(), first));
    const size_t earlier =
        firstViews_.emplace(reinterpret_cast<uintptr_t>(storage.data()), index).first->second;
    if (earlier != index) target.isShared = entry(earlier).isShared = true;
    return;
  }
  copiedBytes_ += bytes;
  limits.check(copiedBytes_, "expanding the views");
  copies_.push_back({index, storage, std::move(view)});
}

bool Collector::work() {
  constexpr int64_t kElementsPerTurn = 1 << 17;
  constexpr int64_t kElementsPerRow = 16;
  for (int64_t budget = kElementsPerTurn; budget > 0 && !copies_.empty();) {
    Copy& copy = copies_.back();
    StoredTensor& target = entry(copy.index);
    const auto& [dtype, shape] = target.type;
    if (copy.done == 0) target.tensor = Tensor(dtype, shape);
    const auto width = static_cast<int64_t>(itemSize(dtype));
    const int64_t count = std::min(budget, shape.back() - copy.done % shape.back());
    const int64_t from = copy.view.offset + stridedOffset(copy.done, shape, copy.view.strides);
    auto* copyRow = width == 4 ? copyStrided<4> : copyStrided<8>;
    if (width < 4) copyRow = width == 1 ? copyStrided<1> : copyStrided<2>;
    copyRow(copy.storage.data() + from * width, static_cast<size_t>(copy.view.strides.back()),
            static_cast<size_t>(count), target.tensor.data() + copy.done * width);
    copy.done += count;
    budget -= count + kElementsPerRow;
    if (copy.done == static_cast<int64_t>(target.tensor.size())) copies_.pop_back();
  }
  return !copies_.empty();
}

StorageReader::StorageReader(Collector& collector, int64_t size, Tensor& result)
    : collector_(collector), result_(result), isGrowing_(size == kUnknown) {
  if (isGrowing_) return;
  collector.expectBytes(size, "a tensor");
  result = Tensor(Dtype::Uint8, {size});
}

StorageReader::~StorageReader() { std::free(grown_); }

void StorageReader::resize(size_t capacity) {
  void* const moved =
      capacity <= kMaxTensorBytes ? std::realloc(grown_, capacity + kStoragePadding) : nullptr;
  if (moved == nullptr) fail(ErrorCode::Limit, "out of memory: could not allocate {} bytes", capacity);
  grown_ = static_cast<uint8_t*>(moved);
  capacity_ = capacity;
}

void StorageReader::feed(Bytes chunk) {
  if (chunk.empty()) return;
  const size_t needed = filled_ + chunk.size();
  if (!isGrowing_ && chunk.size() > bytesLeft()) fail(ErrorCode::Format, "it is longer than it declares");
  if (isGrowing_ && needed > capacity_) {
    // A large storage takes the rest of the file at once and gives back the spare part, so it never moves.
    constexpr size_t kLarge = 1 << 20;
    const int64_t rest = collector_.fileBytes - collector_.fedBytes;
    const bool knowsRest = needed > kLarge && rest > 0 && rest < kMaxTensorBytes && collector_.inflating == 0;
    resize(needed + (knowsRest ? static_cast<size_t>(rest) : needed / 2));
  }
  std::memcpy((isGrowing_ ? grown_ : result_.data()) + filled_, chunk.data(), chunk.size());
  filled_ = needed;
}

void StorageReader::finish() {
  if (!isGrowing_) {
    if (bytesLeft() > 0) failCutShort("the data of a tensor");
    return;
  }
  resize(filled_);
  std::memset(grown_ + filled_, 0, kStoragePadding);
  Storage owned(std::exchange(grown_, nullptr), [](uint8_t* memory) { std::free(memory); });
  result_ = Tensor(Dtype::Uint8, {static_cast<int64_t>(filled_)}, std::move(owned));
}

}  // namespace reflexarc
