// What a compiled file exports. docs/compiled-interface.md is the contract: a change here needs a new
// version.
#include "core/random.h"
#include "runner/calls.h"
#include "runner/memory.h"
#include "runner/state.h"

#define REFLEXARC_EXPORT(name) __attribute__((export_name("reflexarc_" #name)))

namespace reflexarc::runner {
namespace {

Array<int32_t> rowList;
uint32_t rowListCapacity = 0;

/// Exact for every finite value: the multiplication moves the exponent's bias, and normalises.
float fromHalf(uint16_t half) {
  return __builtin_bit_cast(float, (half & 0x8000U) << 16 | (half & 0x7fffU) << 13) * 0x1p112F;
}

void widen(const Narrowed& weights) {
  const auto* integers = at<const int8_t>(weights.source);
  float* next = weights.target.begin();
  if (weights.scales.count == 0) {
    for (const uint16_t half : Array<uint16_t>{weights.source, weights.target.count})
      *next++ = fromHalf(half);
  }
  while (next != weights.target.end()) {
    for (const float scale : weights.scales) {
      for (int32_t i = 0; i < weights.run; ++i) *next++ = scale * static_cast<float>(*integers++);
    }
  }
}

}  // namespace

REFLEXARC_EXPORT(start) int32_t exportedStart(uint64_t seed) {
  if (model().randomCounter != 0) *at<uint64_t>(model().randomCounter) = Random(seed).bits();
  for (const Narrowed& weights : model().narrowed) widen(weights);
  if (const Outcome outcome = state::makeRoom(); outcome != kDone) return outcome;
  state::reset();
  if (const Outcome outcome = derive(); outcome != kDone) return outcome;
  warmUp();
  return kDone;
}

REFLEXARC_EXPORT(records) uint32_t exportedRecords() { return model().records.address; }
REFLEXARC_EXPORT(message) const char* exportedMessage() { return Failure::message(); }
REFLEXARC_EXPORT(bind) int32_t exportedBind() { return bind(); }
REFLEXARC_EXPORT(compute) int32_t exportedCompute() { return compute(); }
REFLEXARC_EXPORT(commit) void exportedCommit() { commit(); }

REFLEXARC_EXPORT(run) int32_t exportedRun() {
  const int32_t outcome = compute();
  commit();
  return outcome;
}

REFLEXARC_EXPORT(reset) void exportedReset() {
  forgetPlan();
  state::reset();
}

REFLEXARC_EXPORT(bind_state) int32_t exportedBindState() {
  forgetPlan();
  const Outcome outcome = state::makeRoom();
  if (outcome == kDone) state::keep();
  return outcome;
}

REFLEXARC_EXPORT(batch_size) int32_t exportedBatchSize() { return state::batchSize(); }

REFLEXARC_EXPORT(rows) int32_t exportedRows(uint32_t count) {
  const Outcome outcome = reserve(rowList.address, rowListCapacity, int64_t{count} * sizeof(int32_t));
  rowList.count = outcome == kDone ? static_cast<int32_t>(count) : 0;
  return outcome == kDone ? static_cast<int32_t>(rowList.address) : outcome;
}

REFLEXARC_EXPORT(reset_rows) int32_t exportedResetRows() { return state::resetRows(rowList); }

REFLEXARC_EXPORT(reindex) int32_t exportedReindex() {
  forgetPlan();
  return state::reindex(rowList);
}

}  // namespace reflexarc::runner
