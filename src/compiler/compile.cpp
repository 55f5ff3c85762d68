#include "compiler/compile.h"

#include "compiler/model_memory.h"
#include "compiler/stripped_runner.h"
#include "core/error.h"

namespace reflexarc::compiler {
namespace {

constexpr std::string_view kDescriptionSection = "reflexarc";

void noteKernels(const ExportedModel::Program& program, UsedEntries& used) {
  std::bitset<64>& routines = used["kRoutines"];
  for (const exec::Step& step : program.steps()) {
    if (step.action < static_cast<int32_t>(kernels::Routine::None)) routines.set(step.action);
  }
  used["kPlaneKernels"] |= program.lanes;
  used["kRealFunctions"] |= program.reals;
  used["kIntegerFunctions"] |= program.integers;
}

}  // namespace

Weights parseWeights(std::string_view name) {
  if (name == "float32") return Weights::Float32;
  if (name == "float16") return Weights::Float16;
  if (name == "int8") return Weights::Int8;
  fail(ErrorCode::Structure, R"(weights: expected "float32", "float16" or "int8", got "{}")", name);
}

std::string compile(Bytes runner, Bytes exported, std::string_view description, Weights storage) {
  const ExportedModel model(exported);
  UsedEntries used;
  for (const ExportedModel::Plan& plan : model.plans) noteKernels(plan.program, used);
  for (const ExportedModel::Derived& value : model.derived) noteKernels(value.program, used);
  const StrippedRunner code(runner, std::move(used));

  // It comes first, so that the loader knows even a file that is cut short.
  std::string custom;
  putSized(custom, kDescriptionSection);
  std::string file(kModuleHeader);
  putSection(file, Section::Custom, custom += description);

  Entries segments;
  code.addData(segments);
  {
    const ModelMemory memory(model, storage);
    code.putCode(file, memory.pageCount());
    memory.addData(segments);
  }
  segments.putAs(file, Section::Data);
  return file;
}

}  // namespace reflexarc::compiler
