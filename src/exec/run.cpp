#include "exec/run.h"

#include "core/limits.h"

namespace reflexarc::exec {
namespace {

using kernels::bytesAt;
using kernels::Operands;

int64_t& integerAt(Operands operands, int index) { return *static_cast<int64_t*>(operands[index]); }

bool startAlike(const uint8_t* a, const uint8_t* b, int32_t bytes) {
  while (bytes > 0 && *a++ == *b++) --bytes;
  return bytes == 0;
}

__attribute__((noinline)) Status steer(Machine& machine, const Step& step, Operands operands) {
  bool jumps = false;
  switch (static_cast<Control>(step.action)) {
    case Control::Jump:
      jumps = true;
      break;
    case Control::JumpUnless:
      jumps = *bytesAt(operands, 0) == 0;
      break;
    case Control::BeginTrip:
      jumps = *bytesAt(operands, 1) == 0 || integerAt(operands, 0) >= integerAt(operands, 2);
      if (!jumps && ++machine.trips > kMaxLoopTrips) return Status::TooManyTrips;
      break;
    case Control::EndTrip:
      ++integerAt(operands, 0);
      jumps = true;
      break;
    case Control::Append:
      if (const auto trip = static_cast<int32_t>(integerAt(operands, 0)); trip < step.parameters) {
        __builtin_memcpy(bytesAt(operands, 2) + trip * step.items, operands[1], step.items);
      }
      break;
    case Control::Guard:
      if (!startAlike(bytesAt(operands, 0), bytesAt(operands, 1), step.items)) return Status::Stale;
      break;
  }
  machine.step = jumps ? step.parameters : machine.step + 1;
  return Status::Done;
}

/// The step's scratch space is its last operand.
__attribute__((noinline)) Status refuse(Machine& machine) {
  const Image& image = *machine.image;
  const bool isLast = machine.step + 1 == image.listStarts[kListCount];
  const int32_t end = isLast ? image.placeCount : image.steps()[machine.step + 1].firstPlace;
  machine.badIndex = *static_cast<const kernels::BadIndex*>(machine.addresses[end - 1]);
  return Status::BadIndex;
}

/// Runs one step at least, and goes on while the next is below `end`.
Status runUpTo(Machine& machine, int32_t end) {
  const int32_t* words = machine.image->words();
  const Step* steps = machine.image->steps();
  do {
    const Step& step = steps[machine.step];
    const Operands operands = machine.addresses + step.firstPlace;
    if (step.action < static_cast<int32_t>(kernels::Routine::None)) [[likely]] {
      const bool isDone = sharing != nullptr && step.itemCost > 0 && sharing->run(machine);
      if (!isDone && !kernels::kRoutines[step.action](words + step.parameters, operands, 0, step.items))
        return refuse(machine);
      ++machine.step;
    } else if (const Status status = steer(machine, step, operands); status != Status::Done) {
      return status;
    }
  } while (machine.step < end);
  return Status::Done;
}

}  // namespace

Sharing* sharing = nullptr;

void setRows(Image& image, int32_t rows) {
  auto* words = reinterpret_cast<int32_t*>(&image);
  const Patch* patch = image.patches();
  for (const Patch* end = patch + image.patchCount; patch != end; ++patch) {
    words[patch->word] = static_cast<int32_t>(patch->fixed + static_cast<int64_t>(patch->perRow) * rows);
  }
}

void resolve(const Machine& machine, uint8_t* const* blocks) {
  const Place* places = machine.image->places();
  const int32_t count = machine.image->placeCount;
  for (int32_t i = 0; i < count; ++i) machine.addresses[i] = blocks[places[i].block] + places[i].offset;
}

void begin(Machine& machine, List list) {
  machine.step = machine.image->startOf(list);
  machine.trips = 0;
}

bool isOver(const Machine& machine, List list) { return machine.step >= machine.image->endOf(list); }

Status runStep(Machine& machine) { return runUpTo(machine, 0); }

Status run(Machine& machine, List list) {
  begin(machine, list);
  return isOver(machine, list) ? Status::Done : runUpTo(machine, machine.image->endOf(list));
}

}  // namespace reflexarc::exec
