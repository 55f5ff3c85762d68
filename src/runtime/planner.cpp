// Turns an optimised graph into a Program: chooses kernels, and lays out memory by lifetimes.
#include <cstring>
#include <optional>

#include "graph/control_kernel.h"
#include "graph/evaluate.h"
#include "graph/primitives.h"
#include "graph/scope.h"
#include "graph/walk.h"
#include "runtime/arena.h"
#include "runtime/derived.h"
#include "runtime/fast_kernels.h"
#include "runtime/program.h"
#include "runtime/step_checks.h"

namespace reflexarc {
namespace {

/// Where the node's output starts in its first input, if it is one run of that input's bytes.
std::optional<size_t> viewOffset(const Node& node) {
  if (node.primitive->has(Primitive::kView)) return 0;
  if (!node.is(prim::kSlice)) return std::nullopt;
  const Shape& shape = node.type().shape;
  if (elementCount(shape) == 0) return 0;
  const Dims source = stridesOf(node.inputs[0].shape());
  const Dims packed = stridesOf(shape);
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && source[axis] * node.list(2)[axis] != packed[axis]) return std::nullopt;
    offset += node.list(0)[axis] * source[axis];
  }
  return offset * itemSize(node.type().dtype);
}

/// Opens fused operators that have no fast kernel, so that their parts can have one.
Values withoutSlowFusions(const Values& roots, const Values& boundary) {
  const auto open = [](const Node& node, const Values& inputs) {
    Values outputs = rebuild(node, inputs);
    const Node& built = outputs[0].node();
    const Primitive& primitive = *built.primitive;
    if (primitive.reference != nullptr || primitive.decompose == nullptr || allOutputsEmpty(built) ||
        fastKernel(built)) {
      return outputs;
    }
    return withoutSlowFusions(primitive.decompose(built), built.inputs);
  };
  return rewrite(roots, open, boundary, boundary);
}

}  // namespace

class Planner {
 public:
  Planner(Program& program, const ProgramOptions& options) : program_(program), options_(options) {}

  void plan(const Body& body) {
    const ScopeChange change(Stage::Lowering);
    const size_t parameterCount = body.parameters.size();
    scratchArgument_ = parameterCount + body.outputs.size();
    program_.arguments_.resize(scratchArgument_ + 1);
    for (size_t i = 0; i < parameterCount; ++i) define(body.parameters[i], addBlock({.argument = i}));
    for (const auto& [variable, standIn] : options_.written)
      define(standIn, addBlock({.variable = variable}));

    const Values outputs =
        options_.mode == Mode::FastCompile ? body.outputs : withoutSlowFusions(body.outputs, {});
    program_.stepsBefore_.push_back(0);
    for (size_t i = 0; i < outputs.size(); ++i) {
      emit(outputs[i]);
      deliver(outputs[i], parameterCount + i);
      program_.stepsBefore_.push_back(program_.steps_.size());
    }
    layOutScratch();
    program_.addresses_.resize(program_.places_.size());
  }

 private:
  using Place = Program::Place;

  /// A block that is to get room in the scratch space.
  struct Lifetime {
    bool isTemporary = false;
    size_t bytes = 0;
    size_t lastStep = 0;
  };

  Place addBlock(Program::Block block, Lifetime lifetime) {
    // Initializers run now, so that none runs in the middle of a call.
    if (block.variable) block.variable->value();
    program_.blocks_.push_back(std::move(block));
    lifetimes_.push_back(lifetime);
    return {lifetimes_.size() - 1, 0};
  }
  Place addBlock(Program::Block block) { return addBlock(std::move(block), Lifetime()); }
  Place addTemporary(size_t bytes) { return addBlock({.argument = scratchArgument_}, {true, bytes, 0}); }

  void define(const Value& value, Place place) { placeOf_[value.key()] = place; }

  bool isStored(const Value& value) const {
    return value->inputs.empty() || (options_.cachesStatic && value->isStatic && !viewOffset(value.node()));
  }

  Place locate(const Value& value) {
    if (const auto found = placeOf_.find(value.key()); found != placeOf_.end()) return found->second;
    if (value->is(prim::kPlaceholder))
      fail(ErrorCode::Structure, "a value is used outside the body that it belongs to");
    Program::Block block{.variable = value->attributes.variable, .constant = value->attributes.tensor};
    if (!value->inputs.empty()) block = {.derived = Derived::share(program_.context_, value, options_.mode)};
    return placeOf_[value.key()] = addBlock(std::move(block));
  }

  void emit(const Value& root) {
    const auto isReady = [&](const Value& value) {
      return placeOf_.contains(value.key()) || isStored(value);
    };
    for (const Node* node : sortedNodesUntil({root}, isReady)) {
      if (const std::optional<size_t> offset = viewOffset(*node)) {
        const Place source = locate(node->inputs[0]);
        define({*node, 0}, {source.block, source.offset + *offset});
        continue;
      }
      std::vector<Place> places;
      for (const Value& input : node->inputs) places.push_back(locate(input));
      for (const Value& output : node->outputs()) {
        places.push_back(addTemporary(output.type().byteCount()));
        define(output, places.back());
      }
      if (allOutputsEmpty(*node)) continue;
      Kernel kernel = kernelOf(*node);
      places.push_back(addTemporary(kernel.scratchBytes));
      addStep(std::move(kernel.run), places);
    }
  }

  /// The step that makes an output writes it in place where it can.
  void deliver(const Value& output, size_t argument) {
    const Place place = locate(output);
    const size_t bytes = output.type().byteCount();
    Lifetime& lifetime = lifetimes_[place.block];
    if (lifetime.isTemporary && lifetime.bytes == bytes) {
      lifetime.isTemporary = false;
      program_.blocks_[place.block].argument = argument;
      return;
    }
    Kernel copy{[bytes](void* const* data) { std::memcpy(data[1], data[0], bytes); }};
    if (options_.mode == Mode::NanGuard)
      copy = guardedAgainstNan(applyOne(prim::kIdentity, {output}).node(), copy);
    addStep(std::move(copy.run), {place, addBlock({.argument = argument})});
  }

  void addStep(Kernel::Run run, const std::vector<Place>& places) {
    for (const Place& place : places) lifetimes_[place.block].lastStep = program_.steps_.size();
    program_.steps_.push_back({std::move(run), program_.places_.size()});
    for (const Place& place : places) program_.places_.push_back(place);
  }

  Kernel bodyKernel(const Body& body) const {
    const auto inner = std::make_shared<Program>(
        program_.context_, body, ProgramOptions{options_.mode, options_.cachesStatic, options_.times});
    return {[inner, count = body.outputs.size()](void* const* data) {
              inner->bind(data);
              inner->run(0, count);
            },
            inner->scratchBytes()};
  }

  Kernel kernelOf(const Node& node) const {
    if (!node.attributes.bodies.empty())
      return controlKernel(node, [&](const Body& body) { return bodyKernel(body); });
    Kernel kernel = options_.mode == Mode::FastCompile ? Kernel() : fastKernel(node);
    if (!kernel) {
      kernel = referenceKernel(node);
    } else if (options_.mode == Mode::Debug) {
      kernel = checkedAgainstReference(node, kernel);
    }
    if (options_.mode == Mode::NanGuard) kernel = guardedAgainstNan(node, kernel);
    if (options_.times == nullptr) return kernel;
    options_.times->push_back({node.description(), node.type()});
    return timed(kernel, options_.times->back());
  }

  void layOutScratch() {
    ArenaLayout arena;
    std::vector<bool> isLive(lifetimes_.size());
    const std::vector<Program::Step>& steps = program_.steps_;
    for (size_t step = 0; step < steps.size(); ++step) {
      const size_t end = step + 1 < steps.size() ? steps[step + 1].firstPlace : program_.places_.size();
      for (const bool releasing : {false, true}) {
        for (size_t at = steps[step].firstPlace; at < end; ++at) {
          const size_t block = program_.places_[at].block;
          const Lifetime& lifetime = lifetimes_[block];
          if (!lifetime.isTemporary || isLive[block] != releasing || (releasing && lifetime.lastStep != step))
            continue;
          isLive[block] = !releasing;
          if (releasing) {
            arena.release(program_.blocks_[block].offset, lifetime.bytes);
          } else {
            program_.blocks_[block].offset = arena.reserve(lifetime.bytes);
          }
        }
      }
    }
    program_.scratchBytes_ = arena.size();
  }

  Program& program_;
  const ProgramOptions& options_;
  size_t scratchArgument_ = 0;
  std::unordered_map<uint64_t, Place> placeOf_;
  std::vector<Lifetime> lifetimes_;
};

Program::Program(Context& context, const Body& body, const ProgramOptions& options) : context_(context) {
  Planner(*this, options).plan(body);
}

}  // namespace reflexarc
