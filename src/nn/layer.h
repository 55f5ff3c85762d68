#pragma once

#include "nn/catalog.h"
#include "nn/initializers.h"

namespace reflexarc::nn {

/// The base of the built-in networks that hold variables directly. It reads the arguments that they share:
/// `name`, `inputSpec`, `layout`, `dtype`, and `activation` where `keys` has it.
class Layer : public Network {
 public:
  std::vector<std::string> aliasesOf(const std::string& name) const override;

 protected:
  Layer(Context& context, const char* kind, const Dynamic& args, std::string_view keys);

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
  Step activated(const Value& x) const;

  bool isKeras_;
  Dtype dtype_;

 private:
  NetworkPtr activation_;
};

/// A network as it is, or the activation of this name.
NetworkPtr stepFrom(Context& context, const Dynamic& step);

}  // namespace reflexarc::nn
