#include "runtime/derived.h"

#include "graph/walk.h"
#include "runtime/planner.h"
#include "transforms/fingerprint.h"

namespace reflexarc {

namespace {

Executable stepsFor(Context& context, const Value& value, Mode mode) {
  const ScopeChange change(Stage::Lowering);
  return planSteps(context, {.delivered = value, .mode = mode, .cachesStatic = false});
}

}  // namespace

std::shared_ptr<Derived> Derived::share(Context& context, const Value& value, Mode mode) {
  // Values that differ can have one hash, so each takes the first key that is free from there.
  uint64_t key = mixInto(staticHash(value), static_cast<uint64_t>(mode)) | 1;
  for (; context.derived.contains(key); key += 2) {
    auto known = std::static_pointer_cast<Derived>(context.derived[key].lock());
    if (known->mode_ == mode && sameStaticValue(known->graph_, value)) return known;
  }
  auto derived = std::make_shared<Derived>(context, value, mode);
  // An initializer may have run meanwhile, and taken the key.
  if (context.derived.try_emplace(key, derived).second) derived->key_ = key;
  return derived;
}

Derived::Derived(Context& context, const Value& value, Mode mode)
    : context_(context),
      graph_(value),
      mode_(mode),
      executable_(stepsFor(context, value, mode)),
      value_(value.dtype(), value.shape()) {
  for (const Node* node : sortedNodes({value})) {
    if (node->attributes.variable) sources_.push_back(node->attributes.variable);
  }
  compute();
  for (const VariablePtr& source : sources_) {
    versionSum_ += source->version();
    ++source->dependents;
  }
}

Derived::~Derived() {
  for (const VariablePtr& source : sources_) --source->dependents;
  context_.derived.erase(key_);
}

void Derived::refresh() {
  uint64_t sum = 0;
  for (const VariablePtr& source : sources_) sum += source->version();
  if (sum == versionSum_) return;
  compute();
  versionSum_ = sum;
}

void Derived::compute() {
  // Held only for now: kept, it could be as large as the weights again.
  const Storage arena = allocateStorage(executable_.arenaBytes(0));
  executable_.bind({value_.data()}, arena.get(), 0);
  executable_.run();
}

}  // namespace reflexarc
