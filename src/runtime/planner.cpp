#include "runtime/planner.h"

#include <optional>

#include "graph/any_rows.h"
#include "graph/evaluate.h"
#include "graph/primitives.h"
#include "graph/row_writes.h"
#include "graph/stages.h"
#include "graph/walk.h"
#include "runtime/derived.h"
#include "runtime/fast_kernels.h"
#include "runtime/image_writer.h"
#include "runtime/in_place.h"
#include "runtime/step_watcher.h"

namespace reflexarc {
namespace {

using exec::Control;
using kernels::Routine;

int64_t bytesOf(const Value& value) {
  return elementCount(value.shape()) * static_cast<int64_t>(itemSize(value.dtype()));
}

}  // namespace

class Planner {
 public:
  Planner(Context& context, const Assignment& assignment)
      : assignment_(assignment), executable_(context), writer_(scope().anyRows != nullptr) {
    const Mode mode = assignment.mode;
    if (assignment.profiles || mode == Mode::Debug || mode == Mode::NanGuard) {
      executable_.watcher_ = std::make_unique<StepWatcher>(mode, assignment.profiles);
    }
    for (size_t i = 0; i < assignment.parameters.size(); ++i)
      define(assignment.parameters[i], addBlock({.argument = i}));
  }

  Executable plan() {
    const Assignment& assignment = assignment_;
    // The checks of these two modes throw, which would leave a variable half written.
    const bool mayWriteInPlace = assignment.mode != Mode::Debug && assignment.mode != Mode::NanGuard;
    Values roots = joinValues(assignment.results, assignment.nextState);
    Values withRowsWritten;
    int64_t flagCount = 0;
    for (const auto& [variable, value] : assignment.writes) {
      roots.push_back(value);
      if (!mayWriteInPlace || variableBehind(value) != variable) continue;
      withRowsWritten.push_back(value);
      flagCount += mostWritesBefore(value);
    }
    if (flagCount > 0)
      nextFlag_ = copied(locate(constant(Tensor::full(Dtype::Bool, {flagCount}, 0))), flagCount);

    for (const auto& [value, expected] : assignment.guards) {
      writer_.addControl(Control::Guard, {compute(value), addBlock({.constant = expected})}, bytesOf(value));
    }
    inPlace_ = InPlaceWrites(roots, withRowsWritten);
    if (assignment.delivered)
      deliver(assignment.delivered, addBlock({.argument = assignment.parameters.size()}));
    Locations results;
    for (const Value& result : assignment.results) results.push_back(computeApart(result));
    Locations nextState;
    for (const Value& next : assignment.nextState) nextState.push_back(computeApart(next));
    Locations written;
    for (const auto& [variable, value] : assignment.writes) {
      const Location location = compute(value);
      written.push_back(isAtHome(value, variable) ? location : computeApart(value));
    }
    writer_.endList();
    addUndoList();
    writer_.endList();
    addCommitList(nextState, written);

    executable_.words_ = writer_.finish(results);
    executable_.origins_.resize(writer_.stepCount());
    return std::move(executable_);
  }

 private:
  /// Rows that the Call list writes straight into a variable, and what they held before.
  struct RowsWritten {
    Value scatter;
    Location variable;
    Location indices;
    Location updates;
    Location before;
    Location happened;
  };

  Location addBlock(MemoryBlock block) {
    // Initializers run now, so that none runs in the middle of a call.
    if (block.variable) block.variable->value();
    executable_.blocks_.push_back(std::move(block));
    return writer_.addBlock(executable_.blocks_.size() - 1);
  }

  void define(const Value& value, Location location) {
    locations_.push_back(location);
    placeOf_[value.key()] = locations_.size();
    defined_.push_back(value.key());
  }

  bool isDefined(const Value& value) const {
    const uint32_t* place = placeOf_.find(value.key());
    return place != nullptr && *place != 0;
  }

  bool isReady(const Value& value) const {
    return value->inputs.empty() || isDefined(value) ||
           (assignment_.cachesStatic && value->isStatic && !viewOffset(value.node()));
  }

  Location locate(const Value& value) {
    if (!isDefined(value)) {
      if (value->is(prim::kSizes)) throw RowsMatter();
      const Attributes& attributes = value->attributes;
      if (value->is(prim::kPlaceholder) && !attributes.variable) {
        fail(ErrorCode::Structure, "a value is used outside the body that it belongs to");
      }
      define(value,
             value->inputs.empty()
                 ? addBlock({.variable = attributes.variable, .constant = attributes.tensor})
                 : addBlock({.derived = Derived::share(executable_.context_, value, assignment_.mode)}));
    }
    return locations_[placeOf_[value.key()] - 1];
  }

  Nodes stepsBefore(const Value& value) const {
    return sortedNodesUntil({value}, [&](const Value& needed) { return isReady(needed); });
  }

  Location compute(const Value& value) {
    for (const Node* node : stepsBefore(value)) {
      // A write in place computes some nodes ahead of their turn.
      if (!isDefined({*node, 0})) emit(*node);
    }
    return locate(value);
  }

  /// In a temporary of the present body, which nothing that happens to arguments or variables can touch.
  Location computeApart(const Value& value) {
    const Location location = compute(value);
    if (writer_.isTemporary(location, firstBufferOfBody_)) return location;
    const Location copy = writer_.addTemporary(bytesOf(value));
    copyOut(value, location, copy);
    return copy;
  }

  /// The step that makes the value writes it straight to `target` where it can.
  void deliver(const Value& value, Location target) {
    const Location location = compute(value);
    if (writer_.isTemporary(location, firstBufferOfBody_) &&
        writer_.redirect(location, bytesOf(value), target))
      return;
    copyOut(value, location, target);
  }

  void copyOut(const Value& value, Location from, Location to) {
    move(from, to, bytesOf(value));
    if (assignment_.mode == Mode::NanGuard && bytesOf(value) > 0) {
      executable_.watcher_->watch(writer_.stepCount() - 1, ops::identity(value).node(), false);
    }
  }

  void move(Location from, Location to, int64_t bytes) {
    if (bytes > 0) writer_.addStep({Routine::Move, bytes}, {from, to});
  }

  Location copied(Location from, int64_t bytes) {
    const Location copy = writer_.addTemporary(bytes);
    move(from, copy, bytes);
    return copy;
  }

  void nameStep(size_t step, const Node& node) {
    executable_.origins_.resize(step + 1);
    executable_.origins_[step] = {node.primitive, node.label};
  }

  size_t addStep(const Node& node, const Kernel& kernel, const Locations& operands) {
    const size_t step = writer_.addStep(kernel, operands);
    nameStep(step, node);
    executable_.operations_.lanes |= kernel.operations.lanes;
    executable_.operations_.reals |= kernel.operations.reals;
    executable_.operations_.integers |= kernel.operations.integers;
    return step;
  }

  /// The places of the inputs, and new ones for the outputs.
  Locations operandsOf(const Node& node) {
    Locations operands;
    operands.reserve(node.inputs.size() + node.types.size());
    for (const Value& input : node.inputs) operands.push_back(locate(input));
    for (const Value& output : node.outputs()) {
      operands.push_back(writer_.addTemporary(bytesOf(output)));
      define(output, operands.back());
    }
    return operands;
  }

  void emit(const Node& node) {
    if (const std::optional<int64_t> offset = viewOffset(node)) {
      const Location source = locate(node.inputs[0]);
      define({node, 0}, {source.buffer, source.offset + *offset});
      return;
    }
    if (node.is(prim::kScatter) && bytesOf(node.inputs[2]) > 0 && clearWayFor({node, 0}))
      return writeRows(node);
    if (node.is(prim::kCond)) return emitCond(node);
    const Locations operands = operandsOf(node);
    if (allOutputsEmpty(node)) return;
    if (node.is(prim::kLoop)) return emitLoop(node, operands);
    Kernel kernel = assignment_.mode == Mode::FastCompile ? Kernel() : fastKernel(node);
    const bool isTuned = static_cast<bool>(kernel);
    if (!isTuned && node.primitive->reference == nullptr) return emitDecomposition(node);
    if (!isTuned) kernel = node.primitive->reference(node);
    const size_t step = addStep(node, kernel, operands);
    if (executable_.watcher_) executable_.watcher_->watch(step, node, isTuned);
  }

  void emitDecomposition(const Node& node) {
    if (node.primitive->decompose == nullptr)
      fail(ErrorCode::Unsupported, "{} cannot run here", node.description());
    const LabelScope label(node.label);
    const Values parts = node.primitive->decompose(node);
    for (size_t i = 0; i < parts.size(); ++i) define({node, i}, compute(parts[i]));
  }

  /// Adds a body's steps. What they compute is forgotten afterwards, since they may never run.
  template <class Finish>
  void emitBody(const Body& body, std::span<const Location> arguments, Finish finish) {
    const ScopeChange change;
    scope().regions.push_back(0);
    const size_t definedBefore = defined_.size();
    const size_t outerBuffer = std::exchange(firstBufferOfBody_, writer_.bufferCount());
    InPlaceWrites outerWrites = std::exchange(inPlace_, {});
    for (size_t i = 0; i < body.parameters.size(); ++i) {
      if (!isDefined(body.parameters[i])) define(body.parameters[i], arguments[i]);
    }
    finish();
    for (; defined_.size() > definedBefore; defined_.pop_back()) placeOf_[defined_.back()] = 0;
    firstBufferOfBody_ = outerBuffer;
    inPlace_ = std::move(outerWrites);
  }

  void emitCond(const Node& node) {
    // The outputs that the branches write straight into their variables.
    Vector<const InPlaceWrites::Write*> writes;
    for (const Value& output : node.outputs()) {
      if (const InPlaceWrites::Write* write = clearWayFor(output)) writes.push_back(write);
    }
    const Locations operands = operandsOf(node);
    if (allOutputsEmpty(node)) return;
    ValueMap isInPlace;
    for (const InPlaceWrites::Write* write : writes) {
      define(write->written, operands[write->basis]);
      isInPlace.set(write->written, write->written);
    }
    size_t jump = writer_.addControl(Control::JumpUnless, {operands[0]});
    for (const Body& body : node.attributes.bodies) {
      emitBody(body, std::span(operands).subspan(1), [&] {
        Values newValues;
        for (const InPlaceWrites::Write* write : writes)
          newValues.push_back(body.outputs[write->written.index()]);
        inPlace_ = InPlaceWrites(body.outputs, newValues);
        for (size_t i = 0; i < body.outputs.size(); ++i) {
          compute(body.outputs[i]);
          if (!isInPlace.has({node, i})) deliver(body.outputs[i], operands[node.inputs.size() + i]);
        }
        for (size_t i = 0; i < writes.size(); ++i)
          bringHome(newValues[i], body.parameters[writes[i]->basis - 1]);
      });
      const bool isLast = &body == &node.attributes.bodies.back();
      writer_.landJump(std::exchange(jump, isLast ? 0 : writer_.addControl(Control::Jump, {})));
    }
  }

  /// The trip and the carried values live in the node's outputs.
  void emitLoop(const Node& node, const Locations& operands) {
    const auto& looping = node.as<prim::Looping>();
    const Body& body = node.attributes.bodies[0];
    const Location* outputs = operands.data() + node.inputs.size();
    const Location trip = outputs[0];
    Locations arguments = operands;
    move(locate(ops::scalar(0, Dtype::Int64)), arguments[0] = trip, sizeof(int64_t));
    arguments[1] = copied(operands[1], 1);
    for (size_t i = 1; i <= looping.carriedCount; ++i)
      move(operands[1 + i], arguments[1 + i] = outputs[i], bytesOf(body.outputs[i]));

    // As operands of the first step and the last, all that a later trip needs keeps its room in between.
    Locations kept{trip, arguments[1], operands[0]};
    kept.insert(kept.end(), arguments.begin(), arguments.end());
    const size_t top = writer_.addControl(Control::BeginTrip, kept);
    nameStep(top, node);
    emitBody(body, arguments, [&] {
      Locations next;
      for (const Value& output : body.outputs) next.push_back(computeApart(output));
      for (size_t i = 0; i < next.size(); ++i) {
        if (i <= looping.carriedCount) {
          move(next[i], arguments[1 + i], bytesOf(body.outputs[i]));
        } else {
          writer_.addControl(Control::Append, {trip, next[i], outputs[i]}, bytesOf(body.outputs[i]),
                             looping.scanRows);
        }
      }
    });
    writer_.addControl(Control::EndTrip, kept, 0, static_cast<int64_t>(top));
    writer_.landJump(top);
  }

  /// Whether a computed value that has a variable behind it lies elsewhere than that variable.
  bool isCopy(const Value& value) { return writer_.isInArena(locate(value)); }

  /// Whether a computed value is the variable with rows written, and lies where the variable does.
  bool isAtHome(const Value& value, const VariablePtr& variable) {
    return !isCopy(value) && variableBehind(value) == variable;
  }

  /// Computes all else that reads what `written` would overwrite. Null if it needs a place of its own.
  const InPlaceWrites::Write* clearWayFor(const Value& written) {
    const InPlaceWrites::Write* write = inPlace_.find(written);
    if (write == nullptr || bytesOf(written) == 0 || isCopy(written->inputs[write->basis])) return nullptr;
    ++isWaiting_[written->id];
    // A user that needs this write, or one that waits for it, comes too late. It can do with a copy of a
    // part.
    Values early;
    Values parts;
    bool isClear = true;
    for (size_t i = 0; i < write->users.size(); ++i) {
      bool isLate = false;
      for (const Node* needed : stepsBefore(write->users[i])) isLate |= isWaiting_[needed->id] > 0;
      (isLate ? parts : early).push_back(isLate ? write->otherUses[i] : write->users[i]);
      isClear &= !isLate || bytesOf(parts.back()) < bytesOf(written);
    }
    if (isClear) {
      for (const Value& user : early) compute(user);
      for (const Value& part : parts) define(part, computeApart(part));
    }
    --isWaiting_[written->id];
    return isClear ? write : nullptr;
  }

  /// A branch that had to copy its variable writes the copy back, as one row.
  void bringHome(const Value& newValue, const Value& home) {
    if (!isCopy(newValue)) return;
    const Value whole =
        ops::scatterNd(ops::reshape(home, {1, -1}), constant(Tensor::full(Dtype::Int64, {1, 1}, 0)),
                       ops::reshape(newValue, {1, -1}), ops::Combine::Replace);
    writeRows(whole.node());
  }

  void writeRows(const Node& node) {
    const Value scatter(node, 0);
    const RowsWritten rows{scatter,
                           compute(node.inputs[0]),
                           computeApart(node.inputs[1]),
                           computeApart(node.inputs[2]),
                           writer_.addTemporary(bytesOf(node.inputs[2])),
                           {nextFlag_.buffer, nextFlag_.offset++}};
    // Saving the rows also checks every index, so the write itself cannot stop halfway.
    addStep(node, prim::kGather.reference(node), {rows.variable, rows.indices, rows.before});
    move(locate(ops::scalar(1, Dtype::Bool)), rows.happened, 1);
    const size_t step = addScatter(node, rows, rows.updates);
    if (executable_.watcher_) executable_.watcher_->watch(step, node, false);
    define(scatter, rows.variable);
    rowsWritten_.push_back(rows);
  }

  size_t addScatter(const Node& node, const RowsWritten& rows, Location updates) {
    return addStep(node, prim::kScatter.reference(node),
                   {rows.variable, rows.indices, updates, rows.variable});
  }

  void addScatterIfWritten(const Node& node, const RowsWritten& rows, Location updates) {
    const size_t jump = writer_.addControl(Control::JumpUnless, {rows.happened});
    addScatter(node, rows, updates);
    writer_.landJump(jump);
  }

  void addUndoList() {
    for (size_t i = rowsWritten_.size(); i-- > 0;) {
      const RowsWritten& rows = rowsWritten_[i];
      prim::Addressing replacing = rows.scatter->as<prim::Addressing>();
      replacing.combine = ops::Combine::Replace;
      addScatterIfWritten(applyOne(prim::kScatter, rows.scatter->inputs, {replacing}).node(), rows,
                          rows.before);
    }
  }

  void addCommitList(const Locations& nextState, const Locations& written) {
    for (const RowsWritten& rows : rowsWritten_) addScatterIfWritten(rows.scatter.node(), rows, rows.updates);
    for (size_t i = 0; i < written.size(); ++i) {
      const auto& [variable, value] = assignment_.writes[i];
      if (!isAtHome(value, variable)) move(written[i], addBlock({.variable = variable}), bytesOf(value));
    }
    const size_t firstState = assignment_.parameters.size() - nextState.size();
    for (size_t i = 0; i < nextState.size(); ++i) {
      const Value& state = assignment_.parameters[firstState + i];
      if (state.dtype() == Dtype::Float32) {
        writer_.addStep({Routine::MoveFlushing, elementCount(state.shape())}, {nextState[i], locate(state)});
      } else {
        move(nextState[i], locate(state), bytesOf(state));
      }
    }
  }

  const Assignment& assignment_;
  Executable executable_;
  ImageWriter writer_;
  /// Places in `locations_`, counted from 1.
  KeyTable placeOf_;
  Locations locations_;
  /// The keys of `placeOf_`, in order.
  Vector<uint64_t> defined_;
  size_t firstBufferOfBody_ = 0;

  InPlaceWrites inPlace_;
  /// By the id of a node that is about to write in place.
  KeyTable isWaiting_;
  /// Each write in place gets a flag, which the first step clears.
  Location nextFlag_;
  Vector<RowsWritten> rowsWritten_;
};

Executable planSteps(Context& context, const Assignment& assignment) {
  return Planner(context, assignment).plan();
}

}  // namespace reflexarc
