#pragma once

#include <functional>

#include "models/keras/call.h"

// How a functional model's config writes the calls to its layers, in each dialect.
namespace reflexarc::keras {

/// Names one output of one call.
struct Reference {
  std::string layer;
  int64_t call = 0;
  int64_t output = 0;
  /// Keras 3 says what it is: `shape` and `dtype`.
  Json declared;
};

/// One item of a layer's `inbound_nodes`.
class Node {
 public:
  explicit Node(const Json& written);

  Vector<Reference> references() const;
  Arguments arguments(const std::function<Value(const Reference&)>& valueOf) const;

 private:
  Json positional_;
  Json named_;
};

/// Those in a nest, in the order in which Keras flattens it.
Vector<Reference> referencesIn(const Json& nest);

}  // namespace reflexarc::keras
