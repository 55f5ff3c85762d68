#pragma once

#include "runtime/callable_definition.h"
#include "runtime/executable.h"

namespace reflexarc {

/// A static value, such as packed weights, kept in step with the variables that it comes from.
class Derived {
 public:
  /// The one that every plan of the context uses for this value.
  static std::shared_ptr<Derived> share(Context& context, const Value& value, Mode mode);

  Derived(Context& context, const Value& value, Mode mode);
  Derived(const Derived&) = delete;
  Derived& operator=(const Derived&) = delete;
  ~Derived();

  /// Computes it again if one of its variables has changed. Its address stays.
  void refresh();
  const Tensor& value() const { return value_; }
  /// Its Call list writes the value to its one argument. It reads no other Derived.
  const Executable& executable() const { return executable_; }

 private:
  void compute();

  Context& context_;
  /// In the context's cache; 0 if it is not there.
  uint64_t key_ = 0;
  Value graph_;
  Mode mode_;
  Executable executable_;
  Tensor value_;
  Vector<VariablePtr> sources_;
  /// Versions only rise, so their sum tells whether any has.
  uint64_t versionSum_ = 0;
};

}  // namespace reflexarc
