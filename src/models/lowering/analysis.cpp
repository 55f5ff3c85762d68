#include "models/lowering/analysis.h"

#include <algorithm>

#include "core/allowance.h"
#include "core/limits.h"
#include "core/scoped_value.h"
#include "models/lowering/lowering.h"
#include "models/lowering/ports.h"

namespace reflexarc::models {
namespace {

// Sizes to try for unknown axes. A size of 1 says little, since it broadcasts and squeezes, but some models
// take no other.
constexpr int64_t kSmall = 2;
constexpr int64_t kLarge = 64;
constexpr int64_t kLastResort = 1;
/// An output's size may not move until an input's passes a stride or a window. These are primes, so that no
/// remainder stays the same either, and the first that a model takes is used.
constexpr int64_t kHugeSizes[] = {65521, 1021, 67};
constexpr size_t kEveryAxis = SIZE_MAX;
/// For the constants that one trial makes and the values that it demands.
constexpr int64_t kMaxTrialBytes = 16 << 20;

/// The slots of the builder's inputs, but for the key.
Dims argumentSlots(const CheckedModel& model) {
  Dims slots;
  for (const int64_t slot :
       joinDims(model.main.parameters, dimRange(0, static_cast<int64_t>(model.variableCount)))) {
    if (model.isRead[slot]) slots.push_back(slot);
  }
  return slots;
}

/// Lowers the model at several sizes, and keeps what the results have in common.
class Prober {
 public:
  Prober(const std::shared_ptr<const CheckedModel>& model, const Types& inputs, const Values& others)
      : build_(builderOf(model)), inputs_(inputs), others_(others) {}

  /// Unknown sizes on other axes than `only` are kSmall.
  bool tryAt(int64_t size, size_t only = kEveryAxis) {
    const ScopedValue allowance(storageAllowance(), kMaxTrialBytes);
    Values scalars;
    for (const TensorType& type : inputs_) scalars.push_back(placeholder({type.dtype, {}}));
    try {
      merge(probe([&](const Values& given) { return lowerAt(size, only, given); }, scalars));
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

  /// Tries much larger sizes: on all axes at once if the model takes that, and else also on one axis at a
  /// time.
  void tryHugeSizes() {
    const auto largestTaken = [&](size_t only) {
      return std::find_if(std::begin(kHugeSizes), std::end(kHugeSizes),
                          [&](int64_t size) { return tryAt(size, only); });
    };
    if (largestTaken(kEveryAxis) == std::begin(kHugeSizes)) return;
    for (size_t axis = 0; axis < kMaxRank; ++axis) {
      const auto isUnknown = [&](const TensorType& type) {
        return axis < type.shape.size() && type.shape[axis] == kUnknown;
      };
      if (std::any_of(inputs_.begin(), inputs_.end(), isUnknown)) largestTaken(axis);
    }
  }

  /// Whether the trials so far fix a size that the file does not.
  bool outdoes(const Vector<ValueInfo>& declared) const {
    for (size_t at = 0; at < types.size(); ++at) {
      const Shape& shape = types[at].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const bool isStated =
            declared[at].shape.size() == shape.size() && declared[at].shape[axis] == shape[axis];
        if (shape[axis] != kUnknown && !isStated) return true;
      }
    }
    return false;
  }

  Types types;
  int successes = 0;
  bool demanded = false;
  bool failsAtAnySize = true;
  std::optional<Error> failure;

 private:
  /// Each input is one number, broadcast, so that no memory of its size is taken unless it is demanded.
  Values lowerAt(int64_t size, size_t only, const Values& scalars) {
    Values arguments;
    for (TensorType type : inputs_) {
      for (size_t axis = 0; axis < type.shape.size(); ++axis) {
        if (type.shape[axis] == kUnknown)
          type.shape[axis] = only == kEveryAxis || only == axis ? size : kSmall;
      }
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

bool passesGradient(const CheckedNode& node) {
  if (node.op->has(Operator::kNoGradient)) return false;
  const Attribute* cast = findAttribute(node.attributes, "to");
  return cast == nullptr || isFloat(storedDtype(toDataType(cast->integers[0])).value_or(Dtype::Bool));
}

Builder builderOf(const std::shared_ptr<const CheckedModel>& model) {
  return [model](const Values& given) {
    Values arguments;
    size_t next = 0;
    for (const int64_t slot : model->main.parameters) {
      arguments.push_back(model->isRead[slot] ? given[next++] : Value());
    }
    Values variables;
    for (size_t slot = 0; slot < model->variableCount; ++slot) {
      variables.push_back(model->isRead[slot] ? given[next++] : Value());
    }
    ModelLowering lowering(*model, variables, model->isRandom ? given.back() : Value());
    Values outputs = lowering.run(model->main, arguments);
    for (const Value& output : outputs) {
      if (isSequence(output)) fail(ErrorCode::Unsupported, "a sequence cannot be an output");
    }
    return outputs;
  };
}

Vector<Dims> differentiableInputs(const CheckedModel& model) {
  const CheckedGraph& main = model.main;
  // The walk is made for each output. Past this much work, every input counts as reached.
  constexpr uint64_t kMaxVisits = 20'000'000;
  if (static_cast<uint64_t>(main.outputs.size()) * model.slotCount > kMaxVisits) return {};
  const Dims arguments = argumentSlots(model);
  Vector<Dims> all;
  for (const int64_t output : main.outputs) {
    Vector<bool> isReached(model.slotCount);
    isReached[output] = true;
    for (size_t at = main.nodes.size(); at-- > 0;) {
      const CheckedNode& node = main.nodes[at];
      for (const int64_t slot : node.outputs) {
        if (slot == kNoSlot || !isReached[slot] || !passesGradient(node)) continue;
        for (const int64_t read : node.reads) isReached[read] = true;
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

Types inferOutputs(const std::shared_ptr<const CheckedModel>& model, const Types& inputs,
                   const Values& others) {
  bool isConcrete = true;
  for (const TensorType& type : inputs) isConcrete &= isKnown(type.shape);

  Prober prober(model, inputs, others);
  const bool fitsSmall = prober.tryAt(kSmall);
  bool isCertain = fitsSmall;
  if (!isConcrete && !prober.demanded) {
    const bool fitsLarge = prober.tryAt(kLarge);
    isCertain = fitsSmall && fitsLarge;
    if (!isCertain) prober.tryAt(fitsSmall ? kSmall + 1 : fitsLarge ? 4 * kLarge : kLastResort);
    if (isCertain && !prober.demanded && !model->hasBatchAxis && prober.outdoes(model->outputs))
      prober.tryHugeSizes();
  }
  bool areRanksKnown = true;
  for (size_t at = 0; at < model->inputs.size(); ++at)
    areRanksKnown &= model->inputs[at].hasShape || !model->isRead[model->main.parameters[at]];
  if (prober.successes == 0 && (areRanksKnown || isConcrete)) {
    const bool misfits = prober.failsAtAnySize || prober.failure->code() == ErrorCode::Shape;
    if ((isConcrete || model->hasBatchAxis) && !prober.demanded
            ? misfits
            : prober.failsAtAnySize && !model->hasSubgraphs) {
      throw Error(*prober.failure);
    }
  }
  if (isCertain && !prober.demanded) return prober.types;

  Types types = prober.types;
  for (size_t at = 0; at < model->outputs.size(); ++at) {
    const ValueInfo& declared = model->outputs[at];
    if (prober.successes == 0) {
      types.push_back({recordedType(declared).dtype, areRanksKnown ? Shape() : recordedType(declared).shape});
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

}  // namespace reflexarc::models
