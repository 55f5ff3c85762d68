#include "runtime/step_sharing.h"

#include <algorithm>

namespace reflexarc {
namespace {

/// In multiply-adds. A smaller part takes less time than handing it and its data to another core.
constexpr int64_t kLeastPart = 100'000;

}  // namespace

bool StepSharing::run(const exec::Machine& machine) {
  const exec::Image& image = *machine.image;
  const exec::Step* step = image.steps() + machine.step;
  const int64_t work = int64_t{step->items} * step->itemCost;
  if (work < 2 * kLeastPart) return false;
  const int64_t parts = std::min<int64_t>({work / kLeastPart, step->items, std::ssize(desks_) + 1});
  const bool isLast = machine.step + 1 == image.listStarts[exec::kListCount];
  const size_t operandCount = (isLast ? image.placeCount : step[1].firstPlace) - step->firstPlace;
  if (parts < 2 || operandCount > Desk::kMostOperands ||
      static_cast<size_t>(step->scratchBytes) > Desk::kBlockBytes) {
    return false;
  }

  const kernels::RoutineFunction kernel = kernels::kRoutines[step->action];
  const int32_t* parameters = image.words() + step->parameters;
  const kernels::Operands operands = machine.addresses + step->firstPlace;
  const auto startOf = [&](int64_t part) {
    return static_cast<int32_t>((step->items * part + parts - 1) / parts);
  };
  for (int32_t part = 1; part < parts; ++part) {
    Desk& desk = *desks_[part - 1];
    std::copy_n(operands, operandCount, desk.ownOperands.begin());
    if (step->scratchBytes > 0) desk.ownOperands[operandCount - 1] = desk.scratch.data();
    desk.kernel = kernel;
    desk.parameters = parameters;
    desk.operands = desk.ownOperands.data();
    desk.begin = startOf(part);
    desk.end = startOf(part + 1);
    offer(desk);
  }
  bool isDone = kernel(parameters, operands, 0, startOf(1));
  for (int32_t part = 1; part < parts; ++part) {
    Desk& desk = *desks_[part - 1];
    if (!collect(desk)) isDone &= kernel(parameters, operands, desk.begin, desk.end);
  }
  return isDone;
}

}  // namespace reflexarc
