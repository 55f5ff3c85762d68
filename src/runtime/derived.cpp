#include "runtime/derived.h"

#include <array>

#include "graph/walk.h"
#include "transforms/fingerprint.h"

namespace reflexarc {

std::shared_ptr<Derived> Derived::share(Context& context, const Value& value, Mode mode) {
  const uint64_t key = mixInto(staticHash(value), static_cast<uint64_t>(mode));
  if (const auto found = context.derived.find(key); found != context.derived.end()) {
    return std::static_pointer_cast<Derived>(found->second.lock());
  }
  auto derived = std::make_shared<Derived>(context, value, mode, key);
  context.derived[key] = derived;
  return derived;
}

Derived::Derived(Context& context, const Value& value, Mode mode, uint64_t key)
    : context_(context),
      key_(key),
      program_(context, {{}, {value}}, {mode, false}),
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
  const Storage scratch =
      program_.scratchBytes() > 0 ? allocateStorage(program_.scratchBytes()) : value_.storage();
  program_.bind(std::array<void*, 2>{value_.data(), scratch.get()}.data());
  program_.run(0, 1);
}

}  // namespace reflexarc
