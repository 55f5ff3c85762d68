#include "api/named/named_ops.h"

#include <algorithm>
#include <array>

#include "api/named/op_call.h"
#include "api/operands.h"
#include "api/tensor_input.h"
#include "api/warnings.h"
#include "graph/ops/rules.h"

namespace reflexarc {
namespace {

using Kind = Dynamic::Kind;

const NamedOp& findOp(const std::string& name) {
  for (const std::span<const NamedOp> table :
       {elementwiseOps(), tensorOps(), layerOps(), lossOps(), signalOps()}) {
    for (const NamedOp& op : table) {
      if (name == op.name) return op;
    }
  }
  fail(ErrorCode::Unsupported, "there is no such operator");
}

bool isPlainNumbers(const Dynamic& operand) {
  if (!operand.is(Kind::List)) return operand.is(Kind::Number);
  return operand.asList().empty() || isPlainNumbers(operand.asList()[0]);
}

void addOperand(OpCall& call, const Dynamic& operand) {
  const bool isPlain = isPlainNumbers(operand);
  call.isPlain.push_back(isPlain);
  call.operands.push_back(operand.isNull()
                              ? Value()
                              : valueFrom(operand, isPlain ? std::optional(Dtype::Float64) : std::nullopt));
}

std::string_view takeWord(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

/// The parameters that can be given by name.
std::string optionsAmong(std::string_view parameters) {
  Vector<std::string> names;
  while (!parameters.empty()) {
    const std::string_view word = takeWord(parameters);
    if (word != "x" && word != "x?" && word != "xs" && word != "key") names.emplace_back(word);
  }
  return join(names, " ");
}

/// The options object at the end of the arguments, with NumPy's spellings turned into PyTorch's.
Dynamic takeOptions(Dynamic::List& arguments, const char* parameters) {
  Dynamic options;
  if (arguments.empty() || !arguments.back().is(Kind::Map) || looksLikeTensor(arguments.back()))
    return options;
  for (const auto& [key, value] : arguments.back().asMap()) {
    options.set(key == "axis"                            ? "dim"
                : key == "keepDims" || key == "keepdims" ? "keepdim"
                                                         : key.c_str(),
                value);
  }
  arguments.pop_back();
  // onnxruntime's tensors look like options.
  if (!options["dims"].isNull() && !options["data"].isNull()) tensorFrom(options);
  options.allowOnly(optionsAmong(parameters));
  return options;
}

/// Each leaves `true` in its place.
void takeSymbolicSizes(OpCall& call) {
  if (!call["shape"].is(Kind::List)) return;
  Dynamic::List sizes = call["shape"].asList();
  for (Dynamic& size : sizes) {
    if (size.isNull() || size.is(Kind::Bool))
      fail(ErrorCode::Shape, "a size is a number, or a value such as ops.size(x, 0)");
    if (size.is(Kind::Object)) addOperand(call, std::exchange(size, true));
  }
  call.options.set("shape", sizes);
}

OpCall readCall(const NamedOp& op, Dynamic::List arguments) {
  OpCall call;
  call.name = op.name;
  call.options = takeOptions(arguments, op.parameters);
  size_t next = 0;
  for (std::string_view rest = op.parameters; !rest.empty();) {
    const std::string_view parameter = takeWord(rest);
    if (parameter == "key") {
      addOperand(call, toDynamic(ops::randomKey()));
      continue;
    }
    const Dynamic argument = next < arguments.size() ? arguments[next] : Dynamic();
    ++next;
    if (parameter == "xs") {
      for (const Dynamic& item : argument.asList()) addOperand(call, item);
    } else if (parameter == "x" || parameter == "x?") {
      if (argument.isNull() && parameter == "x") fail(ErrorCode::Structure, "argument {} is missing", next);
      addOperand(call, argument);
    } else if (parameter == "window" || parameter == "training") {
      addOperand(call,
                 argument.isNull() ? call.options[parameter == "window" ? "window" : "training"] : argument);
      call.options.set(parameter, Dynamic());
    } else if (!argument.isNull()) {
      call.options.set(parameter, argument);
    }
    if (parameter == "shape" && call.operands.empty()) takeSymbolicSizes(call);
  }
  for (; next < arguments.size(); ++next) {
    if (!arguments[next].isNull()) fail(ErrorCode::Structure, "argument {} is one too many", next + 1);
  }
  return call;
}

}  // namespace

Value OpCall::beside(size_t index, Dtype other) const {
  const Value& operand = operands[index];
  if (!operand || !isPlain[index]) return operand;
  const Tensor& numbers = *constantOf(operand);
  return constant(numbers.converted(ops::dtypeBeside(other, numbers)));
}

Values OpCall::together(size_t first) const {
  Dtype dtype = Dtype::Bool;
  for (size_t i = first; i < operands.size(); ++i) {
    if (operands[i] && !isPlain[i]) dtype = promote(dtype, operands[i].dtype());
  }
  Values values;
  for (size_t i = first; i < operands.size(); ++i) values.push_back(beside(i, dtype));
  return values;
}

void OpCall::warnIfBroadcast() const {
  if (*hasWarned || (isPlain[1] && operands[1].rank() == 0) ||
      compatible(operands[0].shape(), operands[1].shape()))
    return;
  *hasWarned = true;
  warn(format("{}: the target {} and the input {} differ in shape, so they broadcast; that is rarely meant",
              name, operands[1].shape(), operands[0].shape()));
}

Dims OpCall::dims() const { return options["dim"].isNull() ? ops::allAxes(x()) : options["dim"].asDims(); }

ops::PadMode OpCall::padMode(const char* name, const char* fallback) const {
  constexpr std::array kModes = {"constant", "reflect", "replicate", "circular"};
  const std::string mode = options[name].stringOr(fallback);
  const size_t found = std::find(kModes.begin(), kModes.end(), mode) - kModes.begin();
  if (found == kModes.size())
    fail(ErrorCode::Structure, "{} is constant, reflect, replicate or circular; got \"{}\"", name, mode);
  return static_cast<ops::PadMode>(found);
}

Dynamic applyNamedOp(const std::string& name, const Dynamic::List& arguments) {
  const NamedOp* op = nullptr;
  OpCall call;
  try {
    op = &findOp(name);
    call = readCall(*op, arguments);
  } catch (const Error& error) {
    throw error.within(name);
  }
  // Symbolic operands are the composite's inputs; plain numbers stay with the builder.
  Values inputs;
  Dims positions;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    if (!call.operands[i] || call.isPlain[i]) continue;
    inputs.push_back(std::exchange(call.operands[i], {}));
    positions.push_back(static_cast<int64_t>(i));
  }
  const Values results = compositeAll(name, inputs, [op, call, positions](const Values& values) {
    OpCall filled = call;
    for (size_t i = 0; i < values.size(); ++i) filled.operands[positions[i]] = values[i];
    return op->one != nullptr ? Values{op->one(filled)} : op->many(filled);
  });
  Dynamic::List list;
  for (const Value& result : results) {
    checkRank(result.shape());
    list.push_back(toDynamic(result));
  }
  return op->one != nullptr ? list[0] : Dynamic(list);
}

}  // namespace reflexarc
