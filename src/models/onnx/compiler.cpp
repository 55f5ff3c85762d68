#include "models/onnx/compiler.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"
#include "models/onnx/operators.h"

namespace reflexarc::onnx {
namespace {

/// Functions that call each other several times grow exponentially when they are inlined.
constexpr size_t kMaxSteps = 250'000;

/// The names of one graph or function, and what its nodes inherit.
struct Scope {
  const Scope* outer = nullptr;
  int64_t opset = 0;
  /// What references to attributes stand for; null outside functions.
  const AttributeList* arguments = nullptr;
  size_t depth = 0;
  NameMap slots{};

  void declare(const std::string& name, int64_t slot) {
    if (name.empty() || slots.count(name) == 0) {
      slots[name] = static_cast<size_t>(slot + 1);
    } else {
      fail(ErrorCode::Format, "value \"{}\" is defined twice", name);
    }
  }

  int64_t find(const std::string& name) const {
    if (name.empty()) return kNoSlot;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      const auto found = scope->slots.find(name);
      if (found != scope->slots.end()) return static_cast<int64_t>(found->second) - 1;
    }
    fail(ErrorCode::Format, "value \"{}\" is read, but nothing defines it", name);
  }
};

std::string functionKey(const NodeProto& node) {
  return format("{}:{}:{}", node.domain, node.type, node.overload);
}

std::string labelOf(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

AttributeList resolveReferences(const NodeProto& node, const Scope& scope) {
  AttributeList resolved;
  for (const Attribute& attribute : node.attributes) {
    if (findAttribute(resolved, attribute.name) != nullptr) {
      fail(ErrorCode::Format, "attribute {} is given twice", attribute.name);
    }
    const Attribute* source = &attribute;
    if (!attribute.reference.empty()) {
      if (scope.arguments == nullptr)
        fail(ErrorCode::Format, "attribute {} refers to no function", attribute.name);
      source = findAttribute(*scope.arguments, attribute.reference);
    }
    if (source != nullptr) resolved.emplace_back(*source).name = attribute.name;
  }
  return resolved;
}

void checkCounts(const Step& step) {
  const Operator& op = *step.op;
  const size_t count = step.inputs.size();
  if (count < op.minInputs || (op.maxInputs != Operator::kAny && count > op.maxInputs)) {
    fail(ErrorCode::Format, "it cannot take {} inputs", count);
  }
  if (op.maxOutputs != Operator::kAny && step.outputs.size() > op.maxOutputs) {
    fail(ErrorCode::Format, "it cannot give {} outputs", step.outputs.size());
  }
  // Among operators with any count of inputs, only Loop has optional ones: its first two.
  const bool isVariadic = op.maxInputs == Operator::kAny;
  for (size_t at = isVariadic && op.minInputs == 0 ? 2 : 0; at < (isVariadic ? count : op.minInputs); ++at) {
    if (step.inputs[at] == kNoSlot) fail(ErrorCode::Format, "input {} is missing", at);
  }
}

void checkBlocks(const Step& step) {
  const std::string_view name = step.op->name;
  for (const Block& block : step.blocks) {
    // A Loop's body also takes the trip and the condition, and gives the condition.
    const size_t extra = name == "Loop" ? 1 : 0;
    const size_t parameters = name == "If" ? 0 : std::max(step.inputs.size(), 2 * extra);
    if (block.parameters.size() == parameters && block.outputs.size() == step.outputs.size() + extra &&
        (extra == 0 || step.outputs.size() + 2 >= parameters)) {
      continue;
    }
    fail(ErrorCode::Format, "a subgraph with {} inputs and {} outputs does not fit it",
         block.parameters.size(), block.outputs.size());
  }
}

class Compiler {
 public:
  explicit Compiler(const ModelProto& model) : model_(model), program_(std::make_shared<Program>()) {}

  std::shared_ptr<const Program> run() {
    for (size_t at = 0; at < model_.functions.size(); ++at) {
      functions_[functionKey(model_.functions[at].signature)] = at;
    }
    for (const TensorProtoPtr& tensor : model_.tensors) {
      if (tensor->variable >= 0) newSlot();
    }
    program_->variableCount = slots_.size();
    program_->isFrozen.resize(slots_.size());
    try {
      Dims reads;
      program_->main = compileBlock(*model_.graph, Scope{.opset = model_.opset}, reads);
      describeInterface();
    } catch (const Error&) {
      // A fault that follows from something unsupported would only mislead.
      if (unsupported_.empty()) throw;
    }
    if (!unsupported_.empty()) fail(ErrorCode::Unsupported, "not supported: {}", join(unsupported_, "; "));
    program_->slotCount = slots_.size();
    return program_;
  }

 private:
  struct Slot {
    /// The index of the step that gives it, in that step's block.
    int64_t producer = -1;
    /// Set for integers that are held in a wider dtype, where arithmetic would overflow differently.
    int64_t widenedFrom = 0;
    bool isRead = false;
  };

  int64_t newSlot() {
    slots_.emplace_back();
    return static_cast<int64_t>(slots_.size()) - 1;
  }

  void refuse(const std::string& what) {
    if (refused_[what]++ == 0) unsupported_.push_back(what);
  }

  /// `slot` is where a value of that type enters the graph, if it does so as stored data.
  void checkDataType(int64_t dataType, int64_t slot = kNoSlot) {
    const auto dtype = storedDtype(dataType);
    if (dtype && (isComputed(*dtype) || isFloat(*dtype))) return;
    if (dtype && slot != kNoSlot) {
      slots_[slot].widenedFrom = dataType;
    } else {
      refuse(format("{} values", dataTypeName(dataType)));
    }
  }

  void describeInterface() {
    if (program_->main.outputs.empty()) fail(ErrorCode::Format, "the graph has no outputs");
    for (const Slot& slot : slots_) program_->isRead.push_back(slot.isRead);
    for (size_t at = 0; at < program_->inputs.size(); ++at) {
      const ValueInfo& input = program_->inputs[at];
      if (input.dataType == 0) fail(ErrorCode::Format, "input \"{}\" has no type", input.name);
      if (!input.hasShape && slots_[program_->main.parameters[at]].isRead) {
        refuse(format("input \"{}\" of unknown rank", input.name));
      }
    }
    program_->outputs = model_.graph->outputs;
    for (const ValueInfo& output : program_->outputs) {
      if (output.dataType != 0) checkDataType(output.dataType);
    }
  }

  Step& addStep(Block& block, const Operator* op, std::string label) {
    if (++stepCount_ > kMaxSteps) fail(ErrorCode::Limit, "the model has more than {} nodes", kMaxSteps);
    Step& step = block.steps.emplace_back();
    step.op = op;
    step.label = std::make_shared<const std::string>(std::move(label));
    return step;
  }

  /// Adds the outer slots that the block reads to `captured`.
  Block compileBlock(const GraphProto& graph, Scope scope, Dims& captured) {
    const auto firstSlot = static_cast<int64_t>(slots_.size());
    Block block;
    for (const TensorProtoPtr& tensor : graph.initializers) {
      const int64_t slot = tensor->variable >= 0 ? tensor->variable : newSlot();
      // Of two initialisers of one name the last counts, as in onnxruntime.
      scope.slots[tensor->name] = static_cast<size_t>(slot + 1);
      if (tensor->variable >= 0) continue;
      checkDataType(tensor->dataType, slot);
      Step& step = addStep(block, findOperator("Constant", kLastOpset), tensor->name);
      step.outputs = {slot};
      step.attributes.emplace_back().tensor = tensor;
    }
    const size_t initializers = slots_.size();
    for (const ValueInfo& input : graph.inputs) {
      const auto found = scope.slots.find(input.name);
      if (found != scope.slots.end() && found->second <= initializers) continue;
      block.parameters.push_back(newSlot());
      scope.declare(input.name, block.parameters.back());
      if (scope.depth != 0) continue;
      program_->inputs.push_back(input);
      if (input.dataType != 0) checkDataType(input.dataType, block.parameters.back());
    }
    compileNodes(graph, scope, block);
    for (const ValueInfo& output : graph.outputs) {
      block.outputs.push_back(scope.find(output.name));
      if (block.outputs.back() == kNoSlot) fail(ErrorCode::Format, "a graph's output has no name");
    }
    sortAndPrune(block, firstSlot, captured);
    return block;
  }

  void compileNodes(const GraphProto& graph, Scope& scope, Block& block) {
    if (scope.depth > kMaxNesting) {
      fail(ErrorCode::Limit, "subgraphs and functions nest more than {} deep", kMaxNesting);
    }
    // All outputs come first, since nodes need not be sorted.
    for (const NodeProto& node : graph.nodes) {
      for (const std::string& name : node.outputs) scope.declare(name, newSlot());
    }
    for (const NodeProto& node : graph.nodes) {
      try {
        compileNode(node, scope, block);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::Limit) throw;
        // Carries on, so that everything unsupported is still found.
        if (fault_.empty()) fault_ = format("{} \"{}\": {}", node.type, labelOf(node), error.message());
      }
    }
    if (scope.depth == 0 && !fault_.empty()) fail(ErrorCode::Format, "{}", fault_);
  }

  void compileNode(const NodeProto& node, const Scope& scope, Block& block) {
    const Operator* op = node.domain.empty() ? findOperator(node.type, scope.opset) : nullptr;
    if (op == nullptr) {
      const auto function = functions_.find(functionKey(node));
      if (function != functions_.end()) return inlineFunction(function->second, node, scope, block);
      refuse(format("operator {}", joinPath(node.domain, node.type)));
      return;
    }
    if (scope.opset == 0) fail(ErrorCode::Format, "the model imports no opset of the standard operators");
    if (scope.opset > kLastOpset) refuse(format("opset {} (only up to {})", scope.opset, kLastOpset));
    if (scope.opset < oldestOpsetOf(node.type)) {
      refuse(format("{} of opset {} (only from {})", node.type, scope.opset, oldestOpsetOf(node.type)));
    }

    Step& step = addStep(block, op, labelOf(node));
    step.opset = scope.opset;
    for (const std::string& name : node.outputs) step.outputs.push_back(scope.find(name));
    compileAttributes(resolveReferences(node, scope), scope, step);
    for (const std::string& name : node.inputs) step.inputs.push_back(scope.find(name));
    while (!step.inputs.empty() && step.inputs.back() == kNoSlot) step.inputs.pop_back();
    checkCounts(step);
    checkBlocks(step);
    if (node.type == "Constant") compileConstant(step);

    const size_t firstFrozen = node.type == "BatchNormalization" ? 3 : node.type == "Pow" ? 1 : SIZE_MAX;
    for (size_t at = 0; at < step.inputs.size(); ++at) {
      const int64_t slot = step.inputs[at];
      if (slot == kNoSlot) continue;
      step.reads.push_back(slot);
      if (at >= firstFrozen && static_cast<size_t>(slot) < program_->variableCount)
        program_->isFrozen[slot] = true;
      if (slots_[slot].widenedFrom != 0 && node.type != "Cast") checkDataType(slots_[slot].widenedFrom);
    }
  }

  void compileConstant(Step& step) {
    if (step.attributes.size() != 1 || step.outputs.empty())
      fail(ErrorCode::Format, "it needs exactly one value");
    const TensorProtoPtr& tensor = step.attributes[0].tensor;
    if (!tensor || tensor->variable < 0) return;
    step.op = findOperator("Identity", kLastOpset);
    step.inputs = {tensor->variable};
    step.attributes.clear();
  }

  void compileAttributes(AttributeList attributes, const Scope& scope, Step& step) {
    std::string_view missing;
    for (std::string_view list = step.op->attributes; !list.empty();) {
      const AttributeRule rule = AttributeRule::take(list);
      const Attribute* given = findAttribute(attributes, rule.name);
      if (given == nullptr) {
        if (rule.isRequired) missing = rule.name;
        continue;
      }
      Attribute& attribute = step.attributes.emplace_back(*given);
      rule.check(attribute);
      if (rule.kind == "d") checkDataType(attribute.integers[0]);
      if (rule.kind == "t")
        checkDataType(attribute.tensor->dataType, step.outputs.empty() ? kNoSlot : step.outputs[0]);
      if (rule.kind == "t") attribute.graph = nullptr;
      if (rule.kind != "t") attribute.tensor = nullptr;
      if (rule.kind != "g") continue;
      const Scope inner{&scope, scope.opset, scope.arguments, scope.depth + 1};
      step.blocks.push_back(compileBlock(*attribute.graph, inner, step.reads));
      step.attributes.back().graph = nullptr;
      program_->hasSubgraphs = true;
    }
    for (const Attribute& attribute : attributes) {
      if (findAttribute(step.attributes, attribute.name) != nullptr) continue;
      refuse(format("attribute {} of {}", attribute.name, step.op->name));
    }
    if (!missing.empty()) fail(ErrorCode::Format, "attribute {} is missing", missing);
  }

  void inlineFunction(size_t index, const NodeProto& node, const Scope& scope, Block& block) {
    const FunctionProto& function = model_.functions[index];
    const GraphProto& body = function.body;
    const auto depth = static_cast<ptrdiff_t>(std::min(calls_.size(), scope.depth));
    if (std::count(calls_.begin(), calls_.begin() + depth, static_cast<int64_t>(index)) != 0) {
      fail(ErrorCode::Format, "the function calls itself");
    }
    if (node.inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
      fail(ErrorCode::Format, "the function has {} inputs and {} outputs", body.inputs.size(),
           body.outputs.size());
    }
    if (++stepCount_ > kMaxSteps) fail(ErrorCode::Limit, "the model has more than {} nodes", kMaxSteps);

    AttributeList arguments = resolveReferences(node, scope);
    for (const Attribute& given : arguments) {
      const Names& names = function.attributeNames;
      if (given.graph || (std::count(names.begin(), names.end(), given.name) == 0 &&
                          findAttribute(function.signature.attributes, given.name) == nullptr)) {
        refuse(format("attribute {} of {}", given.name, node.type));
      }
    }
    for (const Attribute& fallback : function.signature.attributes) arguments.push_back(fallback);

    Scope inner{nullptr, function.opset != 0 ? function.opset : scope.opset, &arguments, scope.depth + 1};
    for (size_t at = 0; at < body.inputs.size(); ++at) {
      inner.declare(body.inputs[at].name, at < node.inputs.size() ? scope.find(node.inputs[at]) : kNoSlot);
    }
    calls_.resize(scope.depth, -1);
    calls_.push_back(static_cast<int64_t>(index));
    compileNodes(body, inner, block);
    calls_.resize(scope.depth);
    for (size_t at = 0; at < node.outputs.size(); ++at) {
      Step& step = addStep(block, findOperator("Identity", kLastOpset), labelOf(node));
      step.reads = step.inputs = {inner.find(body.outputs[at].name)};
      step.outputs = {scope.find(node.outputs[at])};
      checkCounts(step);
    }
  }

  /// Each step after those that it reads, otherwise in the file's order.
  Dims sortedSteps(const Block& block, int64_t firstSlot) {
    const size_t count = block.steps.size();
    for (size_t at = 0; at < count; ++at) {
      for (const int64_t slot : block.steps[at].outputs) {
        if (slot != kNoSlot) slots_[slot].producer = static_cast<int64_t>(at);
      }
    }
    constexpr int64_t kDone = -1;
    Dims order;
    Dims nextRead(count, 0);
    for (size_t root = 0; root < count; ++root) {
      for (Dims path = {static_cast<int64_t>(root)}; nextRead[root] != kDone;) {
        const int64_t at = path.back();
        const Step& step = block.steps[at];
        if (static_cast<size_t>(nextRead[at]) == step.reads.size()) {
          nextRead[at] = kDone;
          order.push_back(at);
          path.pop_back();
          continue;
        }
        const int64_t slot = step.reads[nextRead[at]++];
        const int64_t producer = slot < firstSlot ? -1 : slots_[slot].producer;
        if (producer < 0 || nextRead[producer] == kDone) continue;
        if (nextRead[producer] != 0) fail(ErrorCode::Format, "node \"{}\" is part of a cycle", *step.label);
        path.push_back(producer);
      }
    }
    return order;
  }

  void sortAndPrune(Block& block, int64_t firstSlot, Dims& captured) {
    const auto markRead = [&](const Dims& reads) {
      for (const int64_t slot : reads) {
        if (slot < firstSlot) captured.push_back(slot);
        if (slot >= firstSlot) slots_[slot].isRead = true;
      }
    };
    const Dims order = sortedSteps(block, firstSlot);
    markRead(block.outputs);
    Dims kept;
    for (size_t at = order.size(); at-- > 0;) {
      Step& step = block.steps[order[at]];
      bool isNeeded = false;
      for (int64_t& slot : step.outputs) {
        if (slot != kNoSlot && !slots_[slot].isRead) slot = kNoSlot;
        isNeeded |= slot != kNoSlot;
      }
      if (!isNeeded) continue;
      markRead(step.reads);
      program_->isRandom |= step.op->has(Operator::kRandom);
      kept.push_back(order[at]);
    }
    std::vector<Step> steps;
    for (size_t at = kept.size(); at-- > 0;) steps.emplace_back() = std::move(block.steps[kept[at]]);
    block.steps = std::move(steps);
  }

  const ModelProto& model_;
  std::shared_ptr<Program> program_;
  std::vector<Slot> slots_;
  size_t stepCount_ = 0;
  NameMap functions_;
  /// For each depth, the function that is being inlined there, or -1.
  Dims calls_;
  Names unsupported_;
  NameMap refused_;
  /// The first thing that is wrong with a node.
  std::string fault_;
};

}  // namespace

std::shared_ptr<const Program> compile(const ModelProto& model) { return Compiler(model).run(); }

}  // namespace reflexarc::onnx
