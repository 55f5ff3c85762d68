#include "compiler/model_memory.h"

#include <algorithm>

#include "core/error.h"

namespace reflexarc::compiler {
namespace {

using exported::Block;

bool canFail(const exec::Step& step) {
  return step.action == static_cast<int32_t>(kernels::Routine::Gather) ||
         step.action == static_cast<int32_t>(kernels::Routine::Scatter) ||
         step.action == static_cast<int32_t>(exec::Control::BeginTrip);
}

Vector<int32_t> derivedFromWritten(const ExportedModel& model, const ExportedModel::Program& program) {
  const auto isWritten = [&](const auto& block) {
    return block.first == Block::Value && model.values[block.second].isWritten;
  };
  Vector<int32_t> found;
  for (const auto& [kind, index] : program.blocks) {
    if (kind != Block::Derived || std::ranges::none_of(model.derived[index].program.blocks, isWritten))
      continue;
    found.push_back(static_cast<int32_t>(index));
  }
  return found;
}

}  // namespace

ModelMemory::ModelMemory(const ExportedModel& model, Weights storage) {
  runner::Model head;
  reserve(sizeof head);
  for (const ExportedModel::Value& value : model.values) {
    const bool isInitial = std::ranges::count(model.initials, std::ssize(valueAddresses_)) > 0;
    valueAddresses_.push_back(putValue(value, isInitial ? Weights::Float32 : storage));
    if (value.isRandomCounter) head.randomCounter = valueAddresses_.back();
  }
  for (const ExportedModel::Derived& value : model.derived)
    derivedAddresses_.push_back(reserveBlock(value.bytes));

  Vector<runner::Program> derived;
  for (const ExportedModel::Derived& value : model.derived) {
    derived.push_back(putProgram(value.program, derivedAddresses_[derived.size()]));
  }
  Vector<runner::Plan> plans;
  for (const ExportedModel::Plan& plan : model.plans) {
    plans.push_back({putProgram(plan.program), plan.fewestRows, putArray(plan.forms),
                     putArray(derivedFromWritten(model, plan.program))});
  }
  Vector<runner::Argument> arguments = model.arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (model.initials[i] < 0) continue;
    const Shape& shape = model.values.at(model.initials[i]).type.shape;
    checkRank(shape);
    arguments[i].initial = {valueAddresses_[model.initials[i]], static_cast<int32_t>(shape.size())};
    std::ranges::copy(shape, arguments[i].initial.sizes);
  }
  head.records = putArray(model.records);
  head.inputCount = model.inputCount;
  head.arguments = putArray(arguments);
  head.plans = putArray(plans);
  head.derived = putArray(derived);
  head.narrowed = putArray(narrowed_);
  head.end = reserveBlock(0);
  contents_[runner::kModelAddress].assign(reinterpret_cast<const char*>(&head), sizeof head);
}

uint32_t ModelMemory::reserve(uint64_t bytes) {
  constexpr uint64_t kWord = sizeof(int32_t);
  const uint64_t end = end_ + (bytes + kWord - 1) / kWord * kWord;
  if (end > kMaxTensorBytes) fail(ErrorCode::Limit, "the compiled model would need more than 2 GiB");
  return std::exchange(end_, static_cast<uint32_t>(end));
}

uint32_t ModelMemory::reserveBlock(uint64_t bytes) {
  reserve((0 - end_) % runner::kLineBytes);
  return reserve(bytes + runner::kLineBytes);
}

uint32_t ModelMemory::put(std::string_view content) {
  const uint32_t address = reserve(content.size());
  if (!content.empty()) contents_[address] = content;
  return address;
}

uint32_t ModelMemory::putValue(const ExportedModel::Value& value, Weights storage) {
  const uint32_t address = reserveBlock(value.data.size());
  if (value.isRandomCounter || std::ranges::all_of(value.data, [](uint8_t byte) { return byte == 0; }))
    return address;
  const std::optional<NarrowedValues> narrowed =
      value.isWritten ? std::nullopt : narrow(value.type, value.data, storage);
  if (narrowed) {
    narrowed_.push_back({put(narrowed->bytes),
                         {address, static_cast<int32_t>(elementCount(value.type.shape))},
                         putArray(narrowed->scales),
                         static_cast<int32_t>(narrowed->run)});
  } else {
    contents_[address] = asText(value.data);
  }
  return address;
}

runner::Program ModelMemory::putProgram(const ExportedModel::Program& program, uint32_t output) {
  Vector<uint32_t> blocks;
  Vector<int32_t> arguments;
  for (const auto& [kind, index] : program.blocks) {
    const bool isArgument = kind == Block::Argument && blocks.size() != exec::kArenaBlock && output == 0;
    arguments.push_back(isArgument ? static_cast<int32_t>(index) : -1);
    blocks.push_back(kind == Block::Argument
                         ? output
                         : (kind == Block::Value ? valueAddresses_ : derivedAddresses_).at(index));
  }
  Vector<runner::StepName> names;
  for (size_t step = 0; step < program.stepNames.size(); ++step) {
    if (!canFail(program.steps()[step])) continue;
    const std::string name = std::string(program.stepNames[step]) + '\0';
    names.push_back({static_cast<int32_t>(step), {put(name), static_cast<int32_t>(name.size())}});
  }
  return {putArray(program.words).address, putArray(blocks), putArray(arguments),
          reserve(program.image().placeCount * sizeof(uint32_t)), putArray(names)};
}

void ModelMemory::addData(Entries& segments) const {
  // Across a smaller gap, zeros cost less than another segment does.
  constexpr uint32_t kWidestGap = 8;
  for (auto next = contents_.begin(); next != contents_.end();) {
    const uint32_t start = next->first;
    std::string joined;
    for (; next != contents_.end() && next->first <= start + joined.size() + kWidestGap; ++next) {
      joined.resize(next->first - start);
      joined += next->second;
    }
    putSized(segments.addSegment(start), joined);
  }
}

}  // namespace reflexarc::compiler
