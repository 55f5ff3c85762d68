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

thread_local Draft* currentDraft = nullptr;

bool isOneOf(const char* types, const char* type) { return indexOfWord(types, type) >= 0; }

}  // namespace

Draft::Draft() : isCurrent_(currentDraft, this) {}
Draft::~Draft() = default;

Draft& Draft::current() { return *currentDraft; }

void Draft::spend(size_t steps) {
  spent_ += steps;
  if (spent_ > kMaxSteps) fail(ErrorCode::Limit, "the model's code takes more than {} steps", kMaxSteps);
}

Term Draft::newTerm(Block& block, bool dependsOnData) {
  spend(kStepsPerTerm);
  Slot& slot = arena.make<Slot>();
  slot.block = &block;
  slot.dependsOnData = dependsOnData;
  return Term(slot);
}

Port& Draft::addPort(models::Path path, models::ValueType type) {
  Port& port = *ports_.emplace_back(&arena.make<Port>());
  port.path = std::move(path);
  port.type = std::move(type);
  port.term = newTerm(main_, true);
  port.term->source = &port;
  return port;
}

void Draft::addOutput(models::Path path, Term term, models::ValueType type) {
  Port& port = *outputs_.emplace_back(&arena.make<Port>());
  port.path = std::move(path);
  port.type = std::move(type);
  port.term = term;
}

void Draft::addCutPoint(std::string_view name, Term term) {
  spend(kStepsPerTerm + name.size());
  Port& port = *cutPoints_.emplace_back(&arena.make<Port>());
  port.path = {std::string(name)};
  port.term = term;
}

void Draft::outputsAfter(Term checks) {
  if (outputs_.empty()) fail(ErrorCode::Unsupported, "not supported: a method that gives no tensor");
  if (checks.literal() != nullptr) return;
  for (Port* output : outputs_)
    output->term = output->term.op("Require", {scalar(1, Dtype::Bool), checks}, {{"message", ""}});
}

Term Draft::constant(const Tensor& value) {
  const Term term = newTerm(main_, false);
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

Term Draft::integer(int64_t value) {
  Term& term = integers_[value];
  if (!term) term = constant(Tensor::fromIntegers(Dtype::Int64, {}, {value}));
  return term;
}

DraftNode& Draft::addNode(const char* type, ListOf<Term> inputs, size_t outputCount) {
  spend(inputs.size());
  DraftNode& node = arena.make<DraftNode>();
  node.type = type;
  node.label = label;
  for (const Term input : inputs) node.inputs.push_back(input);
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

const Terms& Draft::op(const char* type, ListOf<Term> inputs, Settings settings, size_t outputCount) {
  DraftNode& node = addNode(type, inputs, outputCount);
  for (const Setting& setting : settings) node.settings.push_back(setting);
  return node.outputs;
}

const Terms& Draft::defer(ListOf<Term> inputs, size_t outputCount, DraftNode::Writer writer) {
  DraftNode& node = addNode("", inputs, outputCount);
  node.writer = std::move(writer);
  return node.outputs;
}

Block& Draft::newBlock() {
  spend(1);
  Block& block = arena.make<Block>();
  block.outer = block_;
  return block;
}

void Draft::addIf(Term condition, Block& whenTrue, Block& whenFalse, ListOf<Term> outputs) {
  if (outputs.empty()) return;
  addLoop({condition}, whenTrue, outputs);
  block_->nodes.back()->blocks[1] = &whenFalse;
}

void Draft::addLoop(ListOf<Term> inputs, Block& body, ListOf<Term> outputs) {
  if (outputs.empty()) return;
  DraftNode& node = addNode("", inputs, 0);
  node.blocks[0] = &body;
  for (const Term output : outputs) node.outputs.push_back(output);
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

Ref Draft::write(ModelBuilder& builder, Term term) {
  if (!term) return {};
  if (term->written) return term->written;
  if (!term->stored) fail(ErrorCode::Format, "the code reads a value outside the branch that makes it");
  if (term->key.empty()) return term->written = builder.constant(term->stored);
  term->written = builder.variable(term->key, term->stored, term->isTrainable);
  for (const std::string& key : term->otherKeys) builder.addKey(term->written, key);
  return term->written;
}

Refs Draft::write(ModelBuilder& builder, const Terms& terms) {
  Refs refs;
  for (const Term term : terms) refs.push_back(write(builder, term));
  return refs;
}

models::Attribute Draft::write(ModelBuilder& builder, const Setting& setting) {
  if (setting.text) return {setting.name, std::string(*setting.text)};
  const Tensor* known = setting.value.literal();
  if (known == nullptr) return builder.computed(setting.name, write(builder, setting.value));
  if (!known->shape().empty()) return {setting.name, known->integers()};
  if (isFloat(known->dtype())) return {setting.name, known->real(0)};
  return {setting.name, known->integer(0)};
}

Refs Draft::writeNode(ModelBuilder& builder, const DraftNode& node) {
  const Refs inputs = write(builder, node.inputs);
  if (node.writer) return node.writer(builder, inputs);
  if (node.blocks[1] != nullptr) {
    return builder.branch(
        inputs[0], [&] { return writeBlock(builder, *node.blocks[0]); },
        [&] { return writeBlock(builder, *node.blocks[1]); });
  }
  if (node.blocks[0] != nullptr) {
    const Block& body = *node.blocks[0];
    return builder.loop(inputs[0], inputs[1], Refs(inputs.begin() + 2, inputs.end()), [&](const Refs& given) {
      for (size_t at = 0; at < given.size(); ++at) body.parameters[at]->written = given[at];
      return writeBlock(builder, body);
    });
  }
  models::AttributeList attributes;
  for (const Setting& setting : node.settings) attributes.push_back(write(builder, setting));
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
  for (const Port* port : ports_) {
    port->term->written = port->isState
                              ? builder.state(port->path, port->type, port->initial, port->isSizedByNext)
                              : builder.input(port->path, port->type, port->initial);
  }
  writeBlock(builder, main_);
  models::NameMap named;
  for (const Port* port : cutPoints_) {
    const std::string name = models::pathText(port->path);
    if (port->term->block == &main_ && named.emplace(name, 0).second)
      builder.cutPoint(name, port->term->written);
  }
  for (const Port* port : outputs_) builder.output(port->path, write(builder, port->term), port->type);
  for (const Port* port : ports_) {
    if (port->isState) builder.setNext(port->term->written, write(builder, port->next));
  }
  return builder.finish();
}

}  // namespace reflexarc::torch
