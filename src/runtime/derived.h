#pragma once

#include "runtime/program.h"

namespace reflexarc {

/// A static value, such as packed weights, kept in step with the variables that it comes from.
class Derived {
 public:
  /// The one that every plan of the context uses for this value.
  static std::shared_ptr<Derived> share(Context& context, const Value& value, Mode mode);

  Derived(Context& context, const Value& value, Mode mode, uint64_t key);
  Derived(const Derived&) = delete;
  Derived& operator=(const Derived&) = delete;
  ~Derived();

  /// Computes it again if one of its variables has changed. Its address stays.
  void refresh();
  const Tensor& value() const { return value_; }

 private:
  void compute();

  Context& context_;
  uint64_t key_;
  Program program_;
  Tensor value_;
  std::vector<VariablePtr> sources_;
  /// Versions only rise, so their sum tells whether any has.
  uint64_t versionSum_ = 0;
};

}  // namespace reflexarc
