#include "runtime/plan_cache.h"

namespace reflexarc {

std::optional<int64_t> PlanCache::rowsFor(const Entry& entry) const {
  return entry.isGiven == arguments_.isGiven ? entry.plan->rowsFor(arguments_.shapes) : std::nullopt;
}

void PlanCache::add(std::unique_ptr<Plan> plan) {
  size_t rivals = 0;
  size_t dropped = entries_.size() == kMostPlans ? kMostPlans - 1 : SIZE_MAX;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (rowsFor(entries_[i]) && ++rivals == kMostPlansForShapes) dropped = i;
  }
  Entry entry{std::move(plan), arguments_.isGiven, ++added_};
  if (dropped == SIZE_MAX) {
    dropped = entries_.size();
    entries_.emplace_back();
  }
  entries_[dropped] = std::move(entry);
  for (; dropped > 0; --dropped) std::swap(entries_[dropped], entries_[dropped - 1]);
}

Vector<const Plan*> PlanCache::all() const {
  Vector<const Plan*> plans(entries_.size());
  for (const Entry& entry : entries_) {
    size_t older = 0;
    for (const Entry& other : entries_) older += other.serial < entry.serial ? 1 : 0;
    plans[older] = entry.plan.get();
  }
  return plans;
}

void PlanCache::releaseAfterFailure() noexcept {
  arena_ = {};
  ++generation_;
  if (!entries_.empty() && !entries_[0].hasRun) entries_.erase(entries_.begin());
}

bool PlanCache::search() {
  // The first has been tried if it was bound.
  const size_t first = !entries_.empty() && entries_[0].generation == generation_ ? 1 : 0;
  for (size_t index = first; index < entries_.size(); ++index) {
    Entry& entry = entries_[index];
    if (entry.generation != generation_) {
      const std::optional<int64_t> rows = rowsFor(entry);
      if (!rows) continue;
      bind(entry, *rows);
    }
    if (!entry.plan->run()) continue;
    entry.hasRun = true;
    for (; index > 0; --index) std::swap(entries_[index], entries_[index - 1]);
    return true;
  }
  return false;
}

void PlanCache::bind(Entry& entry, int64_t rows) {
  Executable& executable = entry.plan->executable();
  const size_t bytes = executable.arenaBytes(rows);
  if (!arena_ || arena_.size() < bytes) {
    // Freed first, so that a growing crowd never holds two arenas.
    arena_ = {};
    ++generation_;
    arena_ = Tensor(Dtype::Uint8, {static_cast<int64_t>(bytes)});
  }
  executable.bind(arguments_.addresses, arena_.data(), rows);
  entry.generation = generation_;
  entry.rows = rows;
  entry.layout = lastLayout_ = lastLayout_ % INT32_MAX + 1;
}

}  // namespace reflexarc
