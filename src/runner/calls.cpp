#include "runner/calls.h"

#include "exec/run.h"
#include "runner/memory.h"
#include "runner/shapes.h"
#include "runner/state.h"

namespace reflexarc::runner {
namespace {

using exec::List;
using exec::Status;

constexpr int32_t kWarmingTrips = 4;

/// The plan that is ready to run, if any.
const Plan* current = nullptr;
exec::Machine machine;
/// No other plan can have written a variable since this one was chosen.
const Plan* lastChosen = nullptr;
int32_t layout = 0;
bool canCommit = false;

Outcome load(const Program& program, int32_t rows) {
  current = nullptr;
  machine = {at<exec::Image>(program.image), at<void*>(program.addresses)};
  const Outcome outcome =
      reserveArena(machine.image->arenaBytes + int64_t{machine.image->arenaBytesPerRow} * rows);
  if (outcome != kDone) return outcome;
  program.blocks[exec::kArenaBlock] = arena();
  for (int32_t block = 0; block < program.blocks.count; ++block) {
    if (program.arguments[block] >= 0) program.blocks[block] = model().records[program.arguments[block]].data;
  }
  exec::setRows(*machine.image, rows);
  exec::resolve(machine, at<uint8_t*>(program.blocks.address));
  return kDone;
}

Outcome failureOf(const Program& program, Status status) {
  Failure failure(status == Status::TooManyTrips ? kPastLimit : kBadIndex);
  for (const StepName& name : program.names) {
    if (name.step == machine.step) failure << name.text.begin() << ": ";
  }
  if (status == Status::TooManyTrips)
    return failure << "the loop does not end within " << kMaxLoopTrips << " trips";
  return failure << "index " << machine.badIndex.index << " is out of range for size "
                 << machine.badIndex.size;
}

Outcome deriveOne(const Program& program) {
  if (const Outcome outcome = load(program, 1); outcome != kDone) return outcome;
  const Status status = exec::run(machine, List::Call);
  return status == Status::Done ? kDone : failureOf(program, status);
}

Outcome choose(const Plan& plan, int32_t rows) {
  current = nullptr;
  for (const int32_t index : plan.refreshed) {
    const Outcome outcome = lastChosen == &plan ? kDone : deriveOne(model().derived[index]);
    if (outcome != kDone) return outcome;
  }
  lastChosen = &plan;
  if (const Outcome outcome = load(plan.program, rows); outcome != kDone) return outcome;
  for (int32_t i = model().arguments.count; i < model().records.count; ++i) {
    Record& result = model().records[i];
    setSizes(result, plan.forms[i], rows);
    result.data = reinterpret_cast<uintptr_t>(machine.addresses[i - model().arguments.count]);
  }
  layout = layout % INT32_MAX + 1;
  current = &plan;
  return kDone;
}

Status runCurrent() {
  const Status status = exec::run(machine, List::Call);
  if (machine.image->has(List::Undo)) {
    exec::Machine undoing = machine;
    exec::run(undoing, List::Undo);
  }
  return status;
}

/// Tries in turn the plans that take these shapes. They differ in the values that decided a shape.
__attribute__((noinline)) int32_t computeByAnotherPlan() {
  const Plan* tried = current;
  Outcome outcome = kDone;
  for (const Plan& plan : model().plans) {
    const int32_t rows = rowsFor(plan);
    if (rows < 0 || &plan == tried) continue;
    outcome = state::fit(plan, rows);
    if (outcome != kDone) continue;
    outcome = choose(plan, rows);
    if (outcome != kDone) return outcome;
    const Status status = runCurrent();
    if (status == Status::Done) return layout;
    if (status != Status::Stale) return failureOf(plan.program, status);
  }
  if (outcome != kDone) return outcome;
  return Failure(kBadShape)
         << "a value decides a shape here, and no example that was compiled had this value";
}

}  // namespace

Outcome derive() {
  for (const Program& program : model().derived) {
    if (const Outcome outcome = deriveOne(program); outcome != kDone) return outcome;
  }
  return kDone;
}

void warmUp() {
  const Plan& plan = model().plans[0];
  // The state's records keep their own sizes: its blocks need only be large enough.
  for (int32_t i = 0; i < model().arguments.count; ++i) {
    Record shape;
    setSizes(shape, plan.forms[i], plan.fewestRows);
    if (reserveArgument(i, elementCount(shape) * model().arguments[i].itemBytes) != kDone) return;
  }
  if (choose(plan, plan.fewestRows) != kDone) return;
  exec::begin(machine, List::Call);
  machine.trips = kMaxLoopTrips - kWarmingTrips;
  while (!exec::isOver(machine, List::Call)) {
    const Status status = exec::runStep(machine);
    if (status == Status::Stale) {
      ++machine.step;
    } else if (status != Status::Done) {
      break;
    }
  }
  exec::run(machine, List::Undo);
  forgetPlan();
}

Outcome bind() {
  forgetPlan();
  bool isCompiled = false;
  for (const Plan& plan : model().plans) isCompiled |= rowsFor(plan) >= 0;
  if (!isCompiled) return Failure(kNoPlan) << "these shapes were not compiled";
  for (int32_t i = 0; i < model().inputCount; ++i) {
    if (const Outcome outcome = reserveArgument(i, byteCount(i)); outcome != kDone) return outcome;
  }
  return kDone;
}

void forgetPlan() {
  current = nullptr;
  canCommit = false;
}

int32_t compute() {
  const Status status = current == nullptr ? Status::Stale : runCurrent();
  int32_t outcome = layout;
  if (status != Status::Done) {
    outcome = status == Status::Stale ? computeByAnotherPlan() : failureOf(current->program, status);
  }
  canCommit = outcome > 0;
  return outcome;
}

void commit() {
  if (!canCommit) return;
  canCommit = false;
  exec::run(machine, List::Commit);
  state::keep();
}

}  // namespace reflexarc::runner
