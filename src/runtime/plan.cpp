#include "runtime/plan.h"

#include <cstring>

#include "graph/evaluate.h"
#include "graph/primitives.h"
#include "graph/walk.h"
#include "transforms/optimise.h"
#include "transforms/specialise.h"

namespace reflexarc {
namespace {

/// Puts a placeholder for each variable that the plan writes, so that nothing is cached from it.
Values withWrittenAsPlaceholders(const Values& roots, const std::vector<VariablePtr>& written,
                                 ProgramOptions& options) {
  if (written.empty()) return roots;
  std::unordered_map<uint64_t, Value> standIns;
  for (const VariablePtr& variable : written) {
    options.written.emplace_back(variable, standIns[variable->id()] = placeholder(variable->type()));
  }
  return rewrite(roots, [&](const Node& node, const Values& inputs) {
    const auto found =
        node.is(prim::kVariable) ? standIns.find(node.attributes.variable->id()) : standIns.end();
    return found != standIns.end() ? Values{found->second} : rebuild(node, inputs);
  });
}

}  // namespace

Plan::Plan(Context& context, const CallableGraph& graph, const std::vector<Tensor>& arguments,
           const CallableOptions& options) {
  const ScopeChange change(Stage::Lowering);
  Body body;
  {
    const Specialised lowered = specialise(context, graph.body, arguments);
    body.parameters = lowered.parameters;
    for (const Guard& guard : lowered.guards) {
      guards_.push_back(guard.expected);
      body.outputs.push_back(guard.value);
    }
    body.outputs = joinValues(body.outputs, lowered.outputs);
    written_ = graph.updated;
    for (const auto& [variable, value] : lowered.writes) {
      written_.push_back(variable);
      body.outputs.push_back(value);
    }
  }
  for (size_t i = 0; i < written_.size(); ++i) {
    written_[i]->checkAssignable(body.outputs[body.outputs.size() - written_.size() + i].type());
  }
  for (const Value& output : body.outputs) {
    const size_t bytes = output.type().byteCount();
    slots_.push_back({output.type(), bytes, reserveBytes(arenaBytes_, bytes)});
  }

  const Mode mode = options.mode;
  ProgramOptions programOptions{mode, mode != Mode::NanGuard, options.profile ? &times_ : nullptr};
  body.outputs = withWrittenAsPlaceholders(body.outputs, written_, programOptions);
  body.outputs = optimise(body.outputs, mode == Mode::FastRun || mode == Mode::Debug);
  program_.emplace(context, body, programOptions);
  scratchOffset_ = reserveBytes(arenaBytes_, program_->scratchBytes());
}

void Plan::bind(std::vector<void*> arguments, uint8_t* arena) {
  for (Slot& slot : slots_) arguments.push_back(slot.address = arena + slot.offset);
  arguments.push_back(arena + scratchOffset_);
  program_->bind(arguments.data());
}

bool Plan::run() {
  const size_t guardCount = guards_.size();
  for (size_t i = 0; i < guardCount; ++i) {
    program_->run(i, i + 1);
    if (std::memcmp(slots_[i].address, guards_[i].data(), slots_[i].bytes) != 0) return false;
  }
  program_->run(guardCount, slots_.size());
  return true;
}

void Plan::commit() {
  const Slot* slot = slots_.data() + slots_.size() - written_.size();
  for (const VariablePtr& variable : written_) {
    std::memcpy(variable->value().data(), slot->address, slot->bytes);
    variable->markChanged();
    ++slot;
  }
}

}  // namespace reflexarc
