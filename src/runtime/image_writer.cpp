#include "runtime/image_writer.h"

#include <algorithm>
#include <cstring>

#include "core/limits.h"
#include "graph/any_rows.h"
#include "runtime/arena.h"

namespace reflexarc {
namespace {

template <class T>
constexpr size_t kWordsOf = sizeof(T) / sizeof(int32_t);

/// Appends numbers, and a patch for each that follows the batch.
void put(std::span<const int64_t> numbers, Vector<int32_t>& words, Vector<exec::Patch>& patches) {
  size_t at = words.size();
  words.resize(at + numbers.size());
  for (const int64_t number : numbers) {
    if (number != static_cast<int32_t>(number)) {
      const auto [fixed, perRow] = Affine::of(number);
      if (perRow == 0 || std::abs(fixed) > INT32_MAX || std::abs(perRow) > INT32_MAX) {
        fail(ErrorCode::Limit, "a step has a size of {}, past 32 bits", number);
      }
      patches.push_back(
          {static_cast<int32_t>(at), static_cast<int32_t>(fixed), static_cast<int32_t>(perRow)});
    }
    words[at++] = static_cast<int32_t>(number);
  }
}

}  // namespace

Location ImageWriter::addBlock(size_t block) {
  buffers_.push_back({.block = block});
  return {buffers_.size() - 1};
}

Location ImageWriter::addTemporary(int64_t bytes) {
  const Affine parts = forAnyRows_ ? Affine::of(bytes) : Affine{bytes, 0};
  // What does for one row does for more.
  const int64_t room = std::max<int64_t>(parts.fixed, 0) + parts.perRow;
  if (room > kMaxTensorBytes)
    fail(ErrorCode::Limit, "out of memory: a value needs {} bytes, past 2 GiB", room);
  buffers_.push_back({.bytes = static_cast<size_t>(room), .followsRows = parts.perRow > 0, .size = bytes});
  return {buffers_.size() - 1};
}

bool ImageWriter::isTemporary(Location location, size_t bufferCount) const {
  const Buffer& buffer = buffers_[location.buffer];
  return location.buffer >= bufferCount && buffer.block == exec::kArenaBlock && !buffer.isRedirected;
}

bool ImageWriter::redirect(Location temporary, int64_t bytes, Location target) {
  Buffer& buffer = buffers_[temporary.buffer];
  if (buffer.size != bytes) return false;
  buffer.target = target;
  return buffer.isRedirected = true;
}

size_t ImageWriter::addStep(const Kernel& kernel, const Locations& operands) {
  steps_.push_back({static_cast<int32_t>(kernel.routine), static_cast<int32_t>(parameters_.size()),
                    operands_.size(), kernel.items, std::min<int64_t>(kernel.itemCost, INT32_MAX),
                    kernel.scratchBytes});
  for (const Location& operand : operands) operands_.push_back(operand);
  if (kernel.scratchBytes > 0) operands_.push_back(addTemporary(kernel.scratchBytes));
  put(kernel.parameters, parameters_, patches_);
  return steps_.size() - 1;
}

size_t ImageWriter::addControl(exec::Control control, const Locations& operands, int64_t items,
                               int64_t parameter) {
  steps_.push_back(
      {static_cast<int32_t>(control), static_cast<int32_t>(parameter), operands_.size(), items, 0});
  for (const Location& operand : operands) operands_.push_back(operand);
  return steps_.size() - 1;
}

Location ImageWriter::resolved(Location location) const {
  while (buffers_[location.buffer].isRedirected) {
    const Location& target = buffers_[location.buffer].target;
    location = {target.buffer, target.offset + location.offset};
  }
  return location;
}

std::pair<size_t, size_t> ImageWriter::layOutArena(const Locations& results) {
  const auto eachTemporary = [&](size_t step, const auto& visit) {
    const size_t end = step + 1 < steps_.size() ? steps_[step + 1].firstOperand : operands_.size();
    for (size_t at = steps_[step].firstOperand; at < end; ++at) {
      if (isTemporary(operands_[at])) visit(buffers_[operands_[at].buffer]);
    }
  };
  for (Location& operand : operands_) operand = resolved(operand);
  for (size_t step = 0; step < steps_.size(); ++step)
    eachTemporary(step, [&](Buffer& buffer) { buffer.lastStep = step; });
  for (const Location& result : results) buffers_[resolved(result).buffer].lastStep = SIZE_MAX;

  // Two parts, since whether a fixed size fits in the room of some rows depends on how many there are.
  ArenaLayout fixed;
  ArenaLayout perRow;
  for (size_t step = 0; step < steps_.size(); ++step) {
    eachTemporary(step, [&](Buffer& buffer) {
      if (!std::exchange(buffer.isLive, true))
        buffer.offset = (buffer.followsRows ? perRow : fixed).reserve(buffer.bytes);
    });
    eachTemporary(step, [&](Buffer& buffer) {
      if (buffer.lastStep != step || !std::exchange(buffer.isLive, false)) return;
      (buffer.followsRows ? perRow : fixed).release(buffer.offset, buffer.bytes);
    });
  }
  return {fixed.size(), perRow.size()};
}

Vector<int32_t> ImageWriter::finish(const Locations& results) {
  const auto [fixedBytes, bytesPerRow] = layOutArena(results);
  const size_t placeCount = results.size() + operands_.size();
  const size_t firstParameter =
      kWordsOf<exec::Image> + steps_.size() * kWordsOf<exec::Step> + placeCount * kWordsOf<exec::Place>;
  for (exec::Patch& patch : patches_) patch.word += static_cast<int32_t>(firstParameter);

  Vector<int32_t> words(kWordsOf<exec::Image>);
  words.reserve(firstParameter + parameters_.size());
  for (const PendingStep& step : steps_) {
    const bool isKernel = step.action < static_cast<int32_t>(kernels::Routine::None);
    const int64_t fields[] = {step.action,
                              step.parameters + (isKernel ? static_cast<int64_t>(firstParameter) : 0),
                              static_cast<int64_t>(results.size() + step.firstOperand),
                              step.items,
                              step.itemCost,
                              step.scratchBytes};
    put(fields, words, patches_);
  }
  for (const Locations* list : {&results, &std::as_const(operands_)}) {
    for (const Location& given : *list) {
      const Location location = resolved(given);
      const Buffer& buffer = buffers_[location.buffer];
      const auto start = static_cast<int64_t>(buffer.offset);
      if (buffer.followsRows && start > INT64_MAX / 2 / kAnyRows) throw RowsMatter();
      const int64_t place[] = {
          static_cast<int64_t>(buffer.block),
          location.offset +
              (buffer.followsRows ? static_cast<int64_t>(fixedBytes) + start * kAnyRows : start)};
      put(place, words, patches_);
    }
  }
  if (!forAnyRows_ && !patches_.empty()) fail(ErrorCode::Limit, "a step has a size past 32 bits");
  const size_t firstPatch = firstParameter + parameters_.size();
  words.resize(firstPatch + patches_.size() * kWordsOf<exec::Patch>);
  std::copy(parameters_.begin(), parameters_.end(), words.begin() + static_cast<ptrdiff_t>(firstParameter));
  std::copy(patches_.begin(), patches_.end(), reinterpret_cast<exec::Patch*>(words.data() + firstPatch));

  auto& image = *reinterpret_cast<exec::Image*>(words.data());
  image = {.wordCount = static_cast<int32_t>(words.size()),
           .placeCount = static_cast<int32_t>(placeCount),
           .patchCount = static_cast<int32_t>(patches_.size()),
           .arenaBytes = static_cast<int32_t>(fixedBytes),
           .arenaBytesPerRow = static_cast<int32_t>(bytesPerRow)};
  for (size_t list = 0; list < exec::kListCount; ++list) {
    image.listStarts[list + 1] =
        static_cast<int32_t>(list < listEnds_.size() ? listEnds_[list] : static_cast<int64_t>(steps_.size()));
  }
  return words;
}

}  // namespace reflexarc
