#include "compiler/exported_model.h"

#include "core/error.h"
#include "runner/shapes.h"

namespace reflexarc::compiler {
namespace {

int32_t takeNumber(Bytes& bytes) { return static_cast<int32_t>(takeLittleEndian(bytes, sizeof(int32_t))); }
Bytes takeText(Bytes& bytes) { return takeBytes(bytes, static_cast<uint32_t>(takeNumber(bytes))); }

runner::Form takeForm(Bytes& bytes) {
  runner::Form form{takeNumber(bytes)};
  if (form.rank > static_cast<int32_t>(kMaxRank))
    fail(ErrorCode::Limit, "rank {} is past the limit", form.rank);
  for (int32_t axis = 0; axis < form.rank; ++axis) form.sizes[axis] = {takeNumber(bytes), takeNumber(bytes)};
  return form;
}

ExportedModel::Program takeProgram(Bytes& bytes) {
  ExportedModel::Program program;
  const Bytes image = takeText(bytes);
  program.words.resize(image.size() / sizeof(int32_t));
  std::memcpy(program.words.data(), image.data(), image.size());
  program.blocks.resize(takeNumber(bytes));
  for (auto& block : program.blocks)
    block = {static_cast<exported::Block>(takeNumber(bytes)), takeNumber(bytes)};
  for (uint64_t* set : {&program.lanes, &program.reals, &program.integers})
    *set = takeLittleEndian(bytes, sizeof *set);
  program.stepNames.resize(takeNumber(bytes));
  for (std::string_view& name : program.stepNames) name = asText(takeText(bytes));
  return program;
}

/// A value may be of any rank, which a Form cannot hold.
ExportedModel::Value takeValue(Bytes& bytes, Bytes& data) {
  ExportedModel::Value value{{static_cast<Dtype>(takeNumber(bytes)), Shape(takeNumber(bytes))}};
  for (int64_t& size : value.type.shape) size = runner::sizeAt({takeNumber(bytes), takeNumber(bytes)}, 0);
  value.isRandomCounter = takeNumber(bytes) != 0;
  value.data = takeBytes(data, value.type.byteCount());
  return value;
}

}  // namespace

ExportedModel::ExportedModel(Bytes bytes) {
  Bytes text = takeText(bytes);
  inputCount = takeNumber(text);
  arguments.resize(inputCount + takeNumber(text));
  records.resize(arguments.size() + takeNumber(text));
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = {takeNumber(text), takeNumber(text)};
    runner::setSizes(records[i], takeForm(text), 0);
    initials.push_back(takeNumber(text));
    if (arguments[i].batchAxis >= 0) arguments[i].fixedBatch = records[i].sizes[arguments[i].batchAxis];
  }
  while (!text.empty()) {
    const auto entry = static_cast<exported::Entry>(takeNumber(text));
    if (entry == exported::Entry::Value) {
      values.push_back(takeValue(text, bytes));
    } else if (entry == exported::Entry::Derived) {
      derived.push_back({static_cast<uint32_t>(takeNumber(text)), takeProgram(text)});
    } else {
      Plan& plan = plans.emplace_back();
      plan.fewestRows = takeNumber(text);
      while (plan.forms.size() < records.size()) plan.forms.push_back(takeForm(text));
      for (int32_t left = takeNumber(text); left > 0; --left) values.at(takeNumber(text)).isWritten = true;
      plan.program = takeProgram(text);
    }
  }
}

}  // namespace reflexarc::compiler
