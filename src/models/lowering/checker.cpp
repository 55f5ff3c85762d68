#include "models/lowering/checker.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"
#include "models/lowering/operator_table.h"

namespace reflexarc::models {
namespace {

/// Functions that call each other several times grow exponentially when they are inlined.
constexpr size_t kMaxNodes = 250'000;

/// The names of one graph or function, and what its nodes inherit.
struct NameScope {
  const NameScope* outer = nullptr;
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
    for (const NameScope* scope = this; scope != nullptr; scope = scope->outer) {
      const auto found = scope->slots.find(name);
      if (found != scope->slots.end()) return static_cast<int64_t>(found->second) - 1;
    }
    fail(ErrorCode::Format, "value \"{}\" is read, but nothing defines it", name);
  }
};

std::string functionKey(const ModelNode& node) {
  return format("{}:{}:{}", node.domain, node.type, node.overload);
}

AttributeList resolveReferences(const ModelNode& node, const NameScope& scope) {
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

void checkCounts(const CheckedNode& checked) {
  const Operator& op = *checked.op;
  const size_t count = checked.inputs.size();
  if (count < op.minInputs || (op.maxInputs != Operator::kAny && count > op.maxInputs)) {
    fail(ErrorCode::Format, "it cannot take {} inputs", count);
  }
  if (op.maxOutputs != Operator::kAny && checked.outputs.size() > op.maxOutputs) {
    fail(ErrorCode::Format, "it cannot give {} outputs", checked.outputs.size());
  }
  // Among operators with any count of inputs, only Loop has optional ones: its first two.
  const bool isVariadic = op.maxInputs == Operator::kAny;
  for (size_t at = isVariadic && op.minInputs == 0 ? 2 : 0; at < (isVariadic ? count : op.minInputs); ++at) {
    if (checked.inputs[at] == kNoSlot) fail(ErrorCode::Format, "input {} is missing", at);
  }
}

void checkSubgraphs(const CheckedNode& checked) {
  const std::string_view name = checked.op->name;
  for (const CheckedGraph& block : checked.subgraphs) {
    // A Loop's body also takes the trip and the condition, and gives the condition.
    const size_t extra = name == "Loop" ? 1 : 0;
    const size_t parameters = name == "If" ? 0 : std::max(checked.inputs.size(), 2 * extra);
    if (block.parameters.size() == parameters && block.outputs.size() == checked.outputs.size() + extra &&
        (extra == 0 || checked.outputs.size() + 2 >= parameters)) {
      continue;
    }
    fail(ErrorCode::Format, "a subgraph with {} inputs and {} outputs does not fit it",
         block.parameters.size(), block.outputs.size());
  }
}

class Checker {
 public:
  Checker(const Model& model, bool isSampling)
      : model_(model), isSampling_(isSampling), result_(std::make_shared<CheckedModel>()) {}

  std::shared_ptr<const CheckedModel> run() {
    for (size_t at = 0; at < model_.functions.size(); ++at) {
      functions_[functionKey(model_.functions[at].signature)] = at;
    }
    for (const ModelTensorPtr& weight : model_.weights) {
      if (weight->isVariable()) variables_[weight->key] = newSlot();
    }
    result_->variableCount = slots_.size();
    result_->hasBatchAxis = model_.hasBatchAxis;
    for (const std::string& what : model_.unsupported) refuse(what);
    try {
      Dims reads;
      result_->main = checkGraph(*model_.graph, NameScope{.opset = model_.opset}, reads);
      for (const int64_t slot : reads) slots_[slot].isRead = true;
      refuseWhatIsNeeded(result_->main);
      describeInterface();
    } catch (const Error&) {
      // A fault that follows from something unsupported would only mislead.
      if (unsupported_.empty()) throw;
    }
    if (!unsupported_.empty()) fail(ErrorCode::Unsupported, "not supported: {}", join(unsupported_, "; "));
    result_->slotCount = slots_.size();
    return result_;
  }

 private:
  struct Slot {
    /// The index of the node that gives it, in that node's graph.
    int64_t producer = -1;
    /// Set for integers that are held in a wider dtype, where arithmetic would overflow differently.
    DataType widenedFrom = DataType::Undefined;
    bool isRead = false;
  };

  int64_t newSlot() {
    slots_.emplace_back();
    return static_cast<int64_t>(slots_.size()) - 1;
  }

  void refuse(const std::string& what) {
    if (refused_[what]++ == 0) unsupported_.push_back(what);
  }

  /// In a model that has been cut, this counts only if the node turns out to be needed.
  void refuse(CheckedNode& checked, const std::string& what) {
    model_.isCut ? checked.unsupported.push_back(what) : refuse(what);
  }

  void refuseWhatIsNeeded(const CheckedGraph& graph) {
    for (const CheckedNode& checked : graph.nodes) {
      for (const std::string& what : checked.unsupported) refuse(what);
      for (const CheckedGraph& subgraph : checked.subgraphs) refuseWhatIsNeeded(subgraph);
    }
  }

  /// Whether values of this type can be computed with. 16-bit integers are held in 32 bits.
  static bool isComputable(DataType type) {
    const auto dtype = storedDtype(type);
    return dtype && (isComputed(*dtype) || isFloat(*dtype));
  }

  static std::string valuesOf(DataType type) { return format("{} values", dataTypeName(type)); }

  /// `slot` is where a value of that type enters the graph, if it does so as stored data or by a cast.
  void checkDataType(CheckedNode& checked, DataType type, int64_t slot = kNoSlot) {
    if (isComputable(type)) return;
    if (storedDtype(type) && slot != kNoSlot) {
      slots_[slot].widenedFrom = type;
    } else {
      refuse(checked, valuesOf(type));
    }
  }

  void checkInputType(const ValueInfo& input) {
    if (input.dataType != DataType::Undefined && !storedDtype(input.dataType))
      refuse(valuesOf(input.dataType));
  }

  void describeInterface() {
    if (result_->main.outputs.empty()) fail(ErrorCode::Format, "the graph has no outputs");
    for (const Slot& slot : slots_) result_->isRead.push_back(slot.isRead);
    for (size_t at = 0; at < result_->inputs.size(); ++at) {
      const ValueInfo& input = result_->inputs[at];
      if (model_.isCut && !slots_[result_->main.parameters[at]].isRead) continue;
      if (input.dataType == DataType::Undefined)
        fail(ErrorCode::Format, "input \"{}\" has no type", input.publicName());
      checkInputType(input);
    }
    result_->outputs = model_.graph->outputs;
    for (const ValueInfo& output : result_->outputs) {
      const DataType type = output.dataType;
      const bool isShort = type == DataType::Int16 || type == DataType::Uint16;
      if (type != DataType::Undefined && !isComputable(type) && !isShort) refuse(valuesOf(type));
    }
  }

  /// The slot of a variable, or kNoSlot for another tensor.
  int64_t variableSlot(const ModelTensor& tensor) {
    return tensor.isVariable() ? static_cast<int64_t>(variables_[tensor.key]) : kNoSlot;
  }

  void declareInitializers(const ModelGraph& graph, NameScope& scope, CheckedGraph& block) {
    for (const ModelTensorPtr& tensor : graph.initializers) {
      const int64_t slot = tensor->isVariable() ? variableSlot(*tensor) : newSlot();
      // Of two initialisers of one name the last counts, as in onnxruntime.
      scope.slots[tensor->name] = static_cast<size_t>(slot + 1);
      if (tensor->isVariable()) continue;
      CheckedNode& checked = addNode(block, findOperator("Constant", kLastOpset), tensor->name);
      checkDataType(checked, tensor->dataType, slot);
      checked.outputs = {slot};
      checked.attributes.emplace_back().tensor = tensor;
    }
  }

  CheckedNode& addNode(CheckedGraph& block, const Operator* op, std::string label) {
    if (++nodeCount_ > kMaxNodes) fail(ErrorCode::Limit, "the model has more than {} nodes", kMaxNodes);
    CheckedNode& checked = block.nodes.emplace_back();
    checked.op = op;
    checked.label = std::make_shared<const std::string>(std::move(label));
    return checked;
  }

  /// Adds the outer slots that the block reads to `captured`.
  CheckedGraph checkGraph(const ModelGraph& graph, NameScope scope, Dims& captured) {
    const auto firstSlot = static_cast<int64_t>(slots_.size());
    CheckedGraph block;
    declareInitializers(graph, scope, block);
    const size_t initializers = slots_.size();
    for (const ValueInfo& input : graph.inputs) {
      const auto found = scope.slots.find(input.name);
      const bool hasDefault = found != scope.slots.end() && found->second <= initializers;
      if (hasDefault && scope.depth != 0) continue;
      block.parameters.push_back(newSlot());
      if (hasDefault) scope.slots.erase(found);
      scope.declare(input.name, block.parameters.back());
      if (scope.depth != 0) continue;
      result_->inputs.push_back(input);
      if (!model_.isCut) checkInputType(input);
      ModelTensorPtr& fallback = result_->defaults.emplace_back();
      for (size_t at = 0; hasDefault && at < graph.initializers.size(); ++at) {
        if (graph.initializers[at]->name == input.name) fallback = graph.initializers[at];
      }
      if (fallback && !fallback->tensor) refuse(valuesOf(fallback->dataType));
      if (!isComputable(input.dataType) && storedDtype(input.dataType))
        slots_.back().widenedFrom = input.dataType;
    }
    checkNodes(graph, scope, block);
    for (const ValueInfo& output : graph.outputs) {
      block.outputs.push_back(
          scope.find(isSampling_ && !output.sampled.empty() ? output.sampled : output.name));
      if (block.outputs.back() == kNoSlot) fail(ErrorCode::Format, "a graph's output has no name");
    }
    sortAndPrune(block, firstSlot, captured);
    return block;
  }

  void checkNodes(const ModelGraph& graph, NameScope& scope, CheckedGraph& block) {
    if (scope.depth > kMaxNesting) {
      fail(ErrorCode::Limit, "subgraphs and functions nest more than {} deep", kMaxNesting);
    }
    // All outputs come first, since nodes need not be sorted.
    for (const ModelNode& node : graph.nodes) {
      for (const std::string& name : node.outputs) scope.declare(name, newSlot());
    }
    for (const ModelNode& node : graph.nodes) {
      try {
        checkNode(node, scope, block);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::Limit) throw;
        // Carries on, so that everything unsupported is still found.
        if (fault_.empty()) fault_ = format("{} \"{}\": {}", node.type, node.label(), error.message());
      }
    }
    if (scope.depth == 0 && !fault_.empty()) fail(ErrorCode::Format, "{}", fault_);
  }

  void checkNode(const ModelNode& node, const NameScope& scope, CheckedGraph& block) {
    const int64_t opset = node.opset != 0 ? node.opset : scope.opset;
    const Operator* op = node.domain.empty() ? findOperator(node.type, opset, node.isBuilt) : nullptr;
    if (const auto function = functions_.find(functionKey(node));
        op == nullptr && function != functions_.end())
      return inlineFunction(function->second, node, scope, block);

    CheckedNode& checked = addNode(block, op, node.label());
    checked.opset = opset;
    if (op == nullptr && node.isBuilt && node.type == kUnsupportedNode) {
      checked.unsupported = node.attributes[0].strings;
    } else if (op == nullptr) {
      refuse(checked, format("operator {}", joinPath(node.domain, node.type)));
    } else if (opset == 0) {
      fail(ErrorCode::Format, "the model imports no opset of the standard operators");
    } else if (opset > kLastOpset) {
      refuse(format("opset {} (only up to {})", opset, kLastOpset));
    } else if (opset < oldestOpsetOf(node.type)) {
      refuse(checked, format("{} of opset {} (only from {})", node.type, opset, oldestOpsetOf(node.type)));
    }
    for (const std::string& name : node.outputs) checked.outputs.push_back(scope.find(name));
    if (op != nullptr) checkAttributes(resolveReferences(node, scope), scope, checked);
    for (const std::string& name : node.inputs) checked.inputs.push_back(scope.find(name));
    while (!checked.inputs.empty() && checked.inputs.back() == kNoSlot) checked.inputs.pop_back();
    if (op != nullptr) {
      checkCounts(checked);
      checkSubgraphs(checked);
      if (node.type == "Constant") checkConstant(checked);
    }

    for (const int64_t slot : checked.inputs) {
      if (slot == kNoSlot) continue;
      checked.reads.push_back(slot);
      const DataType narrow = slots_[slot].widenedFrom;
      // An importer sees to the width of its own integers.
      if (narrow == DataType::Undefined || op == nullptr || node.isBuilt || node.type == "Cast") continue;
      if (!op->has(Operator::kKeepsValues)) refuse(checked, valuesOf(narrow));
      for (const int64_t output : checked.outputs) {
        if (output != kNoSlot && !op->has(Operator::kNoGradient)) slots_[output].widenedFrom = narrow;
      }
    }
  }

  void checkConstant(CheckedNode& checked) {
    if (checked.attributes.size() != 1 || checked.outputs.empty())
      fail(ErrorCode::Format, "it needs exactly one value");
    const ModelTensorPtr& tensor = checked.attributes[0].tensor;
    if (!tensor || !tensor->isVariable()) return;
    checked.op = findOperator("Identity", kLastOpset);
    checked.inputs = {variableSlot(*tensor)};
    checked.attributes.clear();
  }

  void checkAttributes(AttributeList attributes, const NameScope& scope, CheckedNode& checked) {
    std::string_view missing;
    for (std::string_view list = checked.op->attributes; !list.empty();) {
      const AttributeRule rule = AttributeRule::take(list);
      const Attribute* given = findAttribute(attributes, rule.name);
      if (given == nullptr) {
        if (rule.isRequired) missing = rule.name;
        continue;
      }
      Attribute& attribute = checked.attributes.emplace_back(*given);
      if (!attribute.source.empty()) {
        attribute.type = rule.type();
        checked.reads.push_back(checked.attributeSources.emplace_back(scope.find(attribute.source)));
        continue;
      }
      rule.check(attribute);
      const int64_t result = checked.outputs.empty() ? kNoSlot : checked.outputs[0];
      if (rule.isDtype()) {
        const DataType type = toDataType(attribute.integers[0]);
        const bool isShort = type == DataType::Int16 || type == DataType::Uint16;
        checkDataType(checked, type, isShort && rule.name == "to" ? result : kNoSlot);
      }
      if (attribute.type == Attribute::Type::Tensor) {
        checkDataType(checked, attribute.tensor->dataType, result);
      } else {
        attribute.tensor = nullptr;
      }
      const ModelGraphPtr subgraph = std::move(attribute.graph);
      if (attribute.type != Attribute::Type::Graph) continue;
      const NameScope inner{&scope, scope.opset, scope.arguments, scope.depth + 1};
      checked.subgraphs.push_back(checkGraph(*subgraph, inner, checked.reads));
      result_->hasSubgraphs = true;
    }
    for (const Attribute& attribute : attributes) {
      if (findAttribute(checked.attributes, attribute.name) != nullptr) continue;
      refuse(checked, format("attribute {} of {}", attribute.name, checked.op->name));
    }
    if (!missing.empty()) fail(ErrorCode::Format, "attribute {} is missing", missing);
  }

  void inlineFunction(size_t index, const ModelNode& node, const NameScope& scope, CheckedGraph& block) {
    const ModelFunction& function = model_.functions[index];
    const ModelGraph& body = function.body;
    const auto depth = static_cast<ptrdiff_t>(std::min(calls_.size(), scope.depth));
    if (std::count(calls_.begin(), calls_.begin() + depth, static_cast<int64_t>(index)) != 0) {
      fail(ErrorCode::Format, "the function calls itself");
    }
    if (node.inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
      fail(ErrorCode::Format, "the function has {} inputs and {} outputs", body.inputs.size(),
           body.outputs.size());
    }
    if (++nodeCount_ > kMaxNodes) fail(ErrorCode::Limit, "the model has more than {} nodes", kMaxNodes);

    AttributeList arguments = resolveReferences(node, scope);
    for (const Attribute& given : arguments) {
      const Names& names = function.attributeNames;
      if (given.graph || (std::count(names.begin(), names.end(), given.name) == 0 &&
                          findAttribute(function.signature.attributes, given.name) == nullptr)) {
        refuse(format("attribute {} of {}", given.name, node.type));
      }
    }
    for (const Attribute& fallback : function.signature.attributes) arguments.push_back(fallback);

    NameScope inner{nullptr, function.signature.opset != 0 ? function.signature.opset : scope.opset,
                    &arguments, scope.depth + 1};
    for (size_t at = 0; at < body.inputs.size(); ++at) {
      inner.declare(body.inputs[at].name, at < node.inputs.size() ? scope.find(node.inputs[at]) : kNoSlot);
    }
    calls_.resize(scope.depth, -1);
    calls_.push_back(static_cast<int64_t>(index));
    declareInitializers(body, inner, block);
    checkNodes(body, inner, block);
    calls_.resize(scope.depth);
    for (size_t at = 0; at < node.outputs.size(); ++at) {
      CheckedNode& checked = addNode(block, findOperator("Identity", kLastOpset), node.label());
      checked.reads = checked.inputs = {inner.find(body.outputs[at].name)};
      checked.outputs = {scope.find(node.outputs[at])};
      checkCounts(checked);
    }
  }

  /// Each node after those that it reads, otherwise in the file's order.
  Dims sortedNodes(const CheckedGraph& block, int64_t firstSlot) {
    const size_t count = block.nodes.size();
    for (size_t at = 0; at < count; ++at) {
      for (const int64_t slot : block.nodes[at].outputs) {
        if (slot != kNoSlot) slots_[slot].producer = static_cast<int64_t>(at);
      }
    }
    constexpr int64_t kDone = -1;
    Dims order;
    Dims nextRead(count, 0);
    for (size_t root = 0; root < count; ++root) {
      for (Dims path = {static_cast<int64_t>(root)}; nextRead[root] != kDone;) {
        const int64_t at = path.back();
        const CheckedNode& checked = block.nodes[at];
        if (static_cast<size_t>(nextRead[at]) == checked.reads.size()) {
          nextRead[at] = kDone;
          order.push_back(at);
          path.pop_back();
          continue;
        }
        const int64_t slot = checked.reads[nextRead[at]++];
        const int64_t producer = slot < firstSlot ? -1 : slots_[slot].producer;
        if (producer < 0 || nextRead[producer] == kDone) continue;
        if (nextRead[producer] != 0)
          fail(ErrorCode::Format, "node \"{}\" is part of a cycle", *checked.label);
        path.push_back(producer);
      }
    }
    return order;
  }

  void sortAndPrune(CheckedGraph& block, int64_t firstSlot, Dims& captured) {
    const auto markRead = [&](const Dims& reads) {
      for (const int64_t slot : reads) {
        if (slot < firstSlot) captured.push_back(slot);
        if (slot >= firstSlot) slots_[slot].isRead = true;
      }
    };
    const Dims order = sortedNodes(block, firstSlot);
    markRead(block.outputs);
    Dims kept;
    for (size_t at = order.size(); at-- > 0;) {
      CheckedNode& checked = block.nodes[order[at]];
      bool isNeeded = false;
      for (int64_t& slot : checked.outputs) {
        if (slot != kNoSlot && !slots_[slot].isRead) slot = kNoSlot;
        isNeeded |= slot != kNoSlot;
      }
      if (!isNeeded) continue;
      markRead(checked.reads);
      result_->isRandom |= checked.op != nullptr && checked.op->has(Operator::kRandom);
      kept.push_back(order[at]);
    }
    Vector<CheckedNode> nodes;
    for (size_t at = kept.size(); at-- > 0;) nodes.emplace_back() = std::move(block.nodes[kept[at]]);
    block.nodes = std::move(nodes);
  }

  const Model& model_;
  bool isSampling_;
  std::shared_ptr<CheckedModel> result_;
  Vector<Slot> slots_;
  size_t nodeCount_ = 0;
  NameMap functions_;
  /// From a key to its slot.
  NameMap variables_;
  /// For each depth, the function that is being inlined there, or -1.
  Dims calls_;
  Names unsupported_;
  NameMap refused_;
  /// The first thing that is wrong with a node.
  std::string fault_;
};

}  // namespace

std::shared_ptr<const CheckedModel> checkModel(const Model& model, bool isSampling) {
  return Checker(model, isSampling).run();
}

}  // namespace reflexarc::models
