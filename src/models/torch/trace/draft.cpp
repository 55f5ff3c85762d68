#include "models/torch/trace/draft.h"

#include "core/error.h"
#include "io/json.h"

namespace reflexarc::torch {
namespace {

using models::ModelBuilder;
using models::Ref;
using models::Refs;

constexpr size_t kMaxSteps = 6'000'000;
/// A term and its node take as much memory as this many of the values that other steps make.
constexpr size_t kStepsPerTerm = 12;

bool isOneOf(const char* types, const char* type) { return indexOfWord(types, type) >= 0; }

}  // namespace

Draft::Draft() : block_(&blocks_.emplace_back()) {}
Draft::~Draft() = default;

void Draft::spend(size_t steps) {
  spent_ += steps;
  if (spent_ > kMaxSteps) fail(ErrorCode::Limit, "the model's code takes more than {} steps", kMaxSteps);
}

Term Draft::newTerm(Block& block, bool dependsOnData) {
  spend(kStepsPerTerm);
  Slot& slot = slots_.emplace_back();
  slot.draft = this;
  slot.block = &block;
  slot.dependsOnData = dependsOnData;
  return Term(slot);
}

Port& Draft::addPort(models::Path path, models::ValueType type) {
  Port& port = ports_.emplace_back();
  port.path = std::move(path);
  port.type = std::move(type);
  port.term = newTerm(blocks_[0], true);
  port.term->source = &port;
  return port;
}

void Draft::addOutput(models::Path path, Term term, models::ValueType type) {
  Port& port = outputs_.emplace_back();
  port.path = std::move(path);
  port.type = std::move(type);
  port.term = term;
}

void Draft::outputsAfter(Term checks) {
  if (outputs_.empty()) fail(ErrorCode::Unsupported, "not supported: a method that gives no tensor");
  if (checks.literal() != nullptr) return;
  for (Port& output : outputs_)
    output.term = output.term.op("Require", {scalar(1, Dtype::Bool), checks}, {{"message", ""}});
}

Term Draft::constant(const Tensor& value) {
  const Term term = newTerm(blocks_[0], false);
  term->stored = value;
  return term;
}

Term Draft::variable(const std::string& key, const Tensor& value, bool isTrainable) {
  const Term term = constant(value);
  term->dependsOnData = true;
  term->key = key;
  term->isTrainable = isTrainable;
  return term;
}

Term Draft::scalar(double value, Dtype dtype) { return constant(Tensor::full(dtype, {}, value)); }

Term Draft::integer(int64_t value) {
  Term& term = integers_[value];
  if (!term) term = constant(Tensor::fromIntegers(Dtype::Int64, {}, {value}));
  return term;
}

Term Draft::integers(const Dims& values) {
  return constant(Tensor::fromIntegers(Dtype::Int64, {std::ssize(values)}, values));
}

Term Draft::vector(const Terms& parts, Dtype dtype) {
  std::string bytes;
  for (const Term& part : parts) {
    if (part.literal() == nullptr) {
      Terms flat;
      for (const Term& each : parts) flat.push_back(each.cast(dtype).flat());
      return concat(flat);
    }
    const Tensor converted = part.literal()->converted(dtype);
    spend(converted.size());
    bytes.append(converted.data<char>(), converted.byteCount());
  }
  const Tensor joined(dtype, {static_cast<int64_t>(bytes.size() / itemSize(dtype))});
  bytes.copy(joined.data<char>(), bytes.size());
  return constant(joined);
}

DraftNode& Draft::addNode(const char* type, const Terms& inputs, size_t outputCount) {
  spend(inputs.size());
  DraftNode& node = nodes_.emplace_back();
  node.type = type;
  node.label = label;
  node.inputs = inputs;
  bool dependsOnData = isOneOf("RandomNormalLike RandomUniformLike", type);
  if (!isOneOf("Shape Size DtypeOf SequenceLength", type)) {
    const size_t read = isOneOf("CastLike", type) ? 1 : inputs.size();
    for (size_t at = 0; at < read; ++at) dependsOnData |= inputs[at] && inputs[at]->dependsOnData;
  }
  for (size_t at = 0; at < outputCount; ++at) node.outputs.push_back(newTerm(*block_, dependsOnData));
  if (isOneOf("Gather Reshape Slice Squeeze Transpose Unsqueeze", type)) {
    node.outputs[0]->source = inputs[0]->source;
  }
  block_->nodes.push_back(&node);
  return node;
}

Terms Draft::op(const char* type, const Terms& inputs, const Settings& settings, size_t outputCount) {
  DraftNode& node = addNode(type, inputs, outputCount);
  node.settings = settings;
  return node.outputs;
}

Terms Draft::defer(const Terms& inputs, size_t outputCount, DraftNode::Writer writer) {
  DraftNode& node = addNode("", inputs, outputCount);
  node.writer = std::move(writer);
  return node.outputs;
}

Term Draft::either(Term condition, const std::function<Term()>& whenTrue,
                   const std::function<Term()>& whenFalse) {
  const Term result = newTerm(*block_, condition->dependsOnData);
  std::vector<Block*> branches;
  for (const auto* build : {&whenTrue, &whenFalse}) {
    branches.push_back(&newBlock());
    const Visit visit(*this, *branches.back());
    block_->results = {(*build)()};
    result->dependsOnData |= block_->results[0]->dependsOnData;
  }
  addControl("If", {condition}, branches, {result});
  return result;
}

Block& Draft::newBlock() {
  spend(1);
  Block& block = blocks_.emplace_back();
  block.outer = block_;
  return block;
}

void Draft::addControl(const char* type, Terms inputs, std::vector<Block*> blocks, Terms outputs) {
  if (outputs.empty()) return;
  DraftNode& node = addNode(type, inputs, 0);
  node.blocks = std::move(blocks);
  node.outputs = std::move(outputs);
}

void Draft::join(Block& inner) {
  spend(inner.nodes.size());
  for (DraftNode* node : inner.nodes) {
    for (const Term& output : node->outputs) output->block = block_;
    block_->nodes.push_back(node);
  }
}

bool Draft::sees(Term term) const {
  const Block* block = block_;
  while (block != nullptr && block != term->block) block = block->outer;
  return block != nullptr;
}

Refs Draft::write(ModelBuilder& builder, const Terms& terms) {
  Refs refs;
  for (const Term& term : terms) {
    if (term && !term->written) {
      if (!term->stored) fail(ErrorCode::Format, "the code reads a value outside the branch that makes it");
      term->written = term->key.empty() ? builder.constant(term->stored)
                                        : builder.variable(term->key, term->stored, term->isTrainable);
      for (const std::string& key : term->otherKeys) builder.addKey(term->written, key);
    }
    refs.push_back(term ? term->written : Ref());
  }
  return refs;
}

Refs Draft::writeNode(ModelBuilder& builder, const DraftNode& node) {
  const Refs inputs = write(builder, node.inputs);
  if (node.writer) return node.writer(builder, inputs);
  if (node.blocks.size() == 2) {
    return builder.branch(
        inputs[0], [&] { return writeBlock(builder, *node.blocks[0]); },
        [&] { return writeBlock(builder, *node.blocks[1]); });
  }
  if (node.blocks.size() == 1) {
    const Block& body = *node.blocks[0];
    return builder.loop(inputs[0], inputs[1], Refs(inputs.begin() + 2, inputs.end()), [&](const Refs& given) {
      for (size_t at = 0; at < given.size(); ++at) body.parameters[at]->written = given[at];
      return writeBlock(builder, body);
    });
  }
  models::AttributeList attributes;
  for (const Setting& setting : node.settings) {
    attributes.push_back(setting.computed
                             ? builder.computed(setting.name, write(builder, {setting.computed})[0])
                             : setting.attribute);
  }
  return builder.opWithOutputs(node.outputs.size(), node.type, inputs, attributes);
}

Refs Draft::writeBlock(ModelBuilder& builder, const Block& block) {
  for (const DraftNode* node : block.nodes) {
    const std::string outer = builder.label(node->label != nullptr ? *node->label : "");
    const Refs outputs = writeNode(builder, *node);
    builder.label(outer);
    for (size_t at = 0; at < node->outputs.size(); ++at) node->outputs[at]->written = outputs[at];
  }
  return write(builder, block.results);
}

models::Model Draft::finish() {
  ModelBuilder builder;
  for (const Port& port : ports_) {
    port.term->written = port.isState ? builder.state(port.path, port.type, port.initial, port.isSizedByNext)
                                      : builder.input(port.path, port.type, port.initial);
  }
  writeBlock(builder, blocks_[0]);
  for (const Port& port : outputs_) builder.output(port.path, write(builder, {port.term})[0], port.type);
  for (const Port& port : ports_) {
    if (port.isState) builder.setNext(port.term->written, write(builder, {port.next})[0]);
  }
  return builder.finish();
}

}  // namespace reflexarc::torch
