#include "runtime/export.h"

#include <algorithm>

#include "graph/any_rows.h"
#include "io/bytes.h"
#include "runtime/derived.h"
#include "runtime/export_format.h"

namespace reflexarc {
namespace {

using exported::Block;
using exported::Entry;

template <class Number>
void put(std::string& out, Number number) {
  putLittleEndian(out, static_cast<uint64_t>(number), sizeof(int32_t));
}

void putText(std::string& out, std::string_view text) {
  put(out, text.size());
  out += text;
}

void putForm(std::string& out, const Shape& shape) {
  put(out, shape.size());
  for (const int64_t size : shape) {
    const Affine parts = followsRows(size) ? Affine::of(size) : Affine{size, 0};
    put(out, parts.fixed);
    put(out, parts.perRow);
  }
}

class Writer {
 public:
  explicit Writer(const Context& context) : context_(context) {}

  Tensor write(const Vector<ExportedPlan>& plans) {
    std::string head = headOf(*plans[0].callable);
    for (const ExportedPlan& plan : plans) addPlan(plan);
    std::string text;
    putText(text, head += entries_);
    parts_[0] = asBytes(text);
    return joinBytes(parts_);
  }

 private:
  std::string headOf(const Callable& callable) {
    const RecurrentState& state = callable.state();
    const size_t inputCount = callable.inputNames().size();
    size_t resultCount = 0;
    for (size_t leaf = 0; leaf < callable.results().leafCount(); ++leaf)
      resultCount += callable.isNullResult(leaf) ? 0 : 1;
    std::string out;
    for (const size_t count : {inputCount, state.count(), resultCount}) put(out, count);
    for (size_t i = 0; i < inputCount + state.count(); ++i) {
      const CarriedState* carried = i < inputCount ? nullptr : &state.declared(i - inputCount);
      const TensorType type = carried != nullptr ? carried->current.type() : callable.inputType(i);
      put(out, itemSize(type.dtype));
      put(out, carried != nullptr ? carried->batchAxis : -1);
      putForm(out, type.shape);
      put(out, carried != nullptr && carried->initial ? valueOf(carried->initial) : SIZE_MAX);
    }
    return out;
  }

  /// The number of `key` among those that are known, and whether it is new.
  static std::pair<size_t, bool> numberOf(KeyTable& known, size_t& count, uint64_t key) {
    if (const uint32_t* found = known.find(key)) return {*found, false};
    known[key] = count;
    return {count++, true};
  }

  size_t valueOf(const Tensor& tensor, const Variable* variable = nullptr) {
    // Constants are the same if they have the same bytes of one storage.
    const void* place = variable != nullptr ? static_cast<const void*>(variable) : tensor.data();
    const auto [index, isNew] =
        numberOf(values_, valueCount_, mixInto(reinterpret_cast<uintptr_t>(place), tensor.byteCount()));
    if (!isNew) return index;
    put(entries_, Entry::Value);
    put(entries_, tensor.dtype());
    putForm(entries_, tensor.shape());
    put(entries_, variable == context_.randomCounter().get());
    parts_.push_back(tensor.bytes());
    return index;
  }

  size_t derivedOf(const Derived& derived) {
    const auto [index, isNew] = numberOf(derived_, derivedCount_, reinterpret_cast<uintptr_t>(&derived));
    if (!isNew) return index;
    const std::string program = programOf(derived.executable());
    put(entries_, Entry::Derived);
    put(entries_, derived.value().byteCount());
    entries_ += program;
    return index;
  }

  std::string programOf(const Executable& executable) {
    const exec::Image& image = executable.image();
    std::string out;
    putText(out, {reinterpret_cast<const char*>(&image), image.wordCount * sizeof(int32_t)});
    put(out, executable.blocks().size());
    for (const MemoryBlock& block : executable.blocks()) {
      if (block.derived) {
        put(out, Block::Derived);
        put(out, derivedOf(*block.derived));
      } else if (block.variable || block.constant) {
        put(out, Block::Value);
        put(out, valueOf(block.variable ? block.variable->value() : block.constant, block.variable.get()));
      } else {
        put(out, Block::Argument);
        put(out, block.argument);
      }
    }
    const OperationSets& sets = executable.operations();
    for (const uint64_t set : {sets.lanes, sets.reals, sets.integers}) putLittleEndian(out, set, sizeof set);
    const int32_t stepCount = image.listStarts[exec::kListCount];
    put(out, stepCount);
    for (int32_t step = 0; step < stepCount; ++step) putText(out, executable.origin(step).description());
    return out;
  }

  void addPlan(const ExportedPlan& call) {
    const Plan& plan = *call.plan;
    std::string out;
    put(out, Entry::Plan);
    put(out, plan.fewestRows());
    const size_t inputCount = call.isGiven.size();
    for (size_t i = 0; i < plan.argumentTypes().size(); ++i) {
      const Shape& shape = plan.argumentTypes()[i].shape;
      if (i < inputCount && !call.isGiven[i]) {
        put(out, -1);
      } else {
        putForm(out,
                i < inputCount && call.isShared[i] ? eraseDim(shape, call.callable->memberAxis()) : shape);
      }
    }
    const size_t resultCount = plan.outputTypes().size() - call.callable->state().count();
    for (size_t i = 0; i < resultCount; ++i) putForm(out, plan.outputTypes()[i].shape);
    put(out, plan.written().size());
    for (const VariablePtr& variable : plan.written()) put(out, valueOf(variable->value(), variable.get()));
    out += programOf(plan.executable());
    entries_ += out;
  }

  const Context& context_;
  std::string entries_;
  /// The text, and then the data of each value.
  Vector<Bytes> parts_{1};
  KeyTable values_;
  KeyTable derived_;
  size_t valueCount_ = 0;
  size_t derivedCount_ = 0;
};

}  // namespace

Tensor exportPlans(const Context& context, const Vector<ExportedPlan>& plans) {
  return Writer(context).write(plans);
}

}  // namespace reflexarc
