#pragma once

#include "nn/layers.h"

namespace reflexarc::nn {

/// The base of the built-in networks that hold variables directly.
class Layer : public Network {
 public:
  Vector<std::string> aliasesOf(const std::string& name) const override;

 protected:
  Layer(Context& context, const char* kind, const LayerOptions& options);

  bool findsVariablesByName() const override { return true; }
  /// The shape that a callable takes, unless `inputSpec` was given.
  void setDefaultInput(Shape shape, std::optional<Dtype> dtype = std::nullopt);
  void addWeight(const std::string& name, Shape shape, Initializer initializer, bool trainable = true);
  /// Empty if there is no such variable.
  Value read(std::string_view name) const;
  /// The name under the layer's layout.
  const char* named(const char* torch, const char* keras) const { return isKeras_ ? keras : torch; }
  /// An integer tensor, such as an image, in the layer's dtype.
  Value asFloat(const Value& x) const;
  OutputAndState activated(const Value& x) const;

  bool isKeras_;
  Dtype dtype_;

 private:
  NetworkPtr activation_;
  VariableMaker makeWeight_;
  VariableMaker makeBias_;
};

}  // namespace reflexarc::nn
