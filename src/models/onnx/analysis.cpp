#include "models/onnx/analysis.h"

#include "models/onnx/lowering.h"

namespace reflexarc::onnx {
namespace {

// Sizes to try for unknown axes. What is the same at two sizes so far apart is taken to be fixed. A size of 1
// says little, since it broadcasts and squeezes, but some models take no other.
constexpr int64_t kSmall = 2;
constexpr int64_t kLarge = 64;
constexpr int64_t kLastResort = 1;

bool passesGradient(const Step& step) {
  if (step.op->has(Operator::kNoGradient)) return false;
  const Attribute* cast = findAttribute(step.attributes, "to");
  return cast == nullptr || isFloat(storedDtype(cast->integers[0]).value_or(Dtype::Bool));
}

/// The slots of the builder's inputs, but for the key.
Dims argumentSlots(const Program& program) {
  Dims slots;
  for (const int64_t slot : program.main.parameters) {
    if (program.isRead[slot]) slots.push_back(slot);
  }
  return joinDims(slots, dimRange(0, static_cast<int64_t>(program.variableCount)));
}

/// Lowers the program at several sizes, and keeps what the results have in common.
class Prober {
 public:
  Prober(const std::shared_ptr<const Program>& program, const Types& inputs, const Values& others)
      : build_(builderOf(program)), inputs_(inputs), others_(others) {}

  bool tryAt(int64_t size) {
    Values scalars;
    for (const TensorType& type : inputs_) scalars.push_back(placeholder({type.dtype, {}}));
    try {
      merge(probe([&](const Values& given) { return lowerAt(size, given); }, scalars));
    } catch (const Error& error) {
      // Other errors may pass at another size.
      const ErrorCode code = error.code();
      failsAtAnySize &=
          code == ErrorCode::Format || code == ErrorCode::Dtype || code == ErrorCode::Unsupported;
      failure = error;
      return false;
    }
    ++successes;
    return true;
  }

  Types types;
  int successes = 0;
  bool demanded = false;
  bool failsAtAnySize = true;
  std::optional<Error> failure;

 private:
  /// Each input is one number, broadcast, so that no memory of its size is taken unless it is demanded.
  Values lowerAt(int64_t size, const Values& scalars) {
    Values arguments;
    for (TensorType type : inputs_) {
      for (int64_t& axis : type.shape) axis = axis == kUnknown ? size : axis;
      arguments.push_back(ops::broadcastTo(scalars[arguments.size()], type.shape));
    }
    try {
      Values outputs = build_(joinValues(arguments, others_));
      demanded |= demandCount() > 0;
      return outputs;
    } catch (const Error&) {
      demanded |= demandCount() > 0;
      throw;
    }
  }

  void merge(const Types& found) {
    if (types.empty()) types = found;
    for (size_t at = 0; at < types.size(); ++at) {
      Shape& shape = types[at].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const Shape& other = found[at].shape;
        if (other.size() != shape.size() || other[axis] != shape[axis]) shape[axis] = kUnknown;
      }
    }
  }

  Builder build_;
  const Types& inputs_;
  const Values& others_;
};

}  // namespace

Builder builderOf(const std::shared_ptr<const Program>& program) {
  return [program](const Values& given) {
    Values arguments;
    size_t next = 0;
    for (const int64_t slot : program->main.parameters) {
      arguments.push_back(program->isRead[slot] ? given[next++] : Value());
    }
    Lowering lowering(*program, subValues(given, next, next + program->variableCount),
                      program->isRandom ? given.back() : Value());
    Values outputs = lowering.run(program->main, arguments);
    for (const Value& output : outputs) {
      if (isSequence(output)) fail(ErrorCode::Unsupported, "a sequence cannot be an output");
    }
    return outputs;
  };
}

std::vector<Dims> differentiableInputs(const Program& program) {
  const Block& main = program.main;
  // The walk is made for each output. Past this much work, every input counts as reached.
  constexpr uint64_t kMaxVisits = 20'000'000;
  if (static_cast<uint64_t>(main.outputs.size()) * program.slotCount > kMaxVisits) return {};
  const Dims arguments = argumentSlots(program);
  std::vector<Dims> all;
  for (const int64_t output : main.outputs) {
    std::vector<bool> isReached(program.slotCount);
    isReached[output] = true;
    for (size_t at = main.steps.size(); at-- > 0;) {
      const Step& step = main.steps[at];
      for (const int64_t slot : step.outputs) {
        if (slot == kNoSlot || !isReached[slot] || !passesGradient(step)) continue;
        for (const int64_t read : step.reads) isReached[read] = true;
        break;
      }
    }
    Dims& reached = all.emplace_back();
    for (size_t at = 0; at < arguments.size(); ++at) {
      if (isReached[arguments[at]]) reached.push_back(static_cast<int64_t>(at));
    }
  }
  return all;
}

Types inferOutputs(const std::shared_ptr<const Program>& program, const Types& inputs, const Values& others) {
  bool isConcrete = true;
  for (const TensorType& type : inputs) isConcrete &= isKnown(type.shape);

  Prober prober(program, inputs, others);
  const bool fitsSmall = prober.tryAt(kSmall);
  bool isCertain = fitsSmall;
  if (!isConcrete && !prober.demanded) {
    const bool fitsLarge = prober.tryAt(kLarge);
    isCertain = fitsSmall && fitsLarge;
    if (!isCertain) prober.tryAt(fitsSmall ? kSmall + 1 : fitsLarge ? 4 * kLarge : kLastResort);
  }
  if (prober.successes == 0) {
    const bool misfits = prober.failsAtAnySize || prober.failure->code() == ErrorCode::Shape;
    if (isConcrete && !prober.demanded ? misfits : prober.failsAtAnySize && !program->hasSubgraphs) {
      throw Error(*prober.failure);
    }
  }
  if (isCertain && !prober.demanded) return prober.types;

  Types types = prober.types;
  for (size_t at = 0; at < program->outputs.size(); ++at) {
    const ValueInfo& declared = program->outputs[at];
    if (prober.successes == 0) {
      types.push_back({computedDtype(storedDtype(declared.dataType).value_or(Dtype::Float32)), {}});
    }
    // A size stands only where the file and two trials agree on it.
    Shape& shape = types[at].shape;
    const bool hasTwoTrials = prober.successes > 1 && !prober.demanded;
    if (!hasTwoTrials && declared.hasShape) shape.resize(declared.shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (!hasTwoTrials || declared.shape.size() != shape.size() || declared.shape[axis] != shape[axis]) {
        shape[axis] = kUnknown;
      }
    }
  }
  return types;
}

}  // namespace reflexarc::onnx
