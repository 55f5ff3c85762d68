#pragma once

#include <optional>
#include <string_view>

#include "graph/node.h"

// A graph is built twice. It is recorded with sizes that may be unknown; at the first call with new input
// shapes it is lowered, and the builders kept in its expansions run on concrete shapes.
// A builder takes every value that it uses as an input: it captures none, and reads no variable.
namespace reflexarc {

/// Records `build`, to be run again when lowering. It also runs now, for its errors and output types, on
/// sizes that may be kUnknown: it must pass those on as kUnknown, but the numbers it derives are not used.
Values compositeAll(std::string_view name, Values inputs, Builder build);
Value composite(std::string_view name, Values inputs, std::function<Value(const Values&)> build);

/// Records a builder that runs only when lowering. `types` is what is known of its outputs until then.
Values deferred(Expansion expansion, Values inputs, Types types);

/// The types that a deferred builder gives for concrete input types, with zeros for values it demands.
/// `demanded` tells whether it asked for the value of an input or variable.
Types probe(const Builder& build, const Values& inputs, bool* demanded = nullptr);

/// While lowering: the value, if it depends on constants alone.
std::optional<Tensor> tryConstant(const Value& value);

/// While lowering: the value in the present call, for one that decides a shape. Unless it is constant, the
/// plan checks it on every call and is used only while it holds. Throws `unsupported` for one that depends
/// on the parameters of a `loop`.
Tensor demand(const Value& value);

/// Runs `build`; if that throws, what it demanded is forgotten. For trying one lowering before another.
Values attempt(const std::function<Values()>& build);

/// Names the nodes that are built during its life, for errors, `nan-guard` and profiles.
class LabelScope {
 public:
  explicit LabelScope(std::string label);
  explicit LabelScope(std::shared_ptr<const std::string> label);
  LabelScope(const LabelScope&) = delete;
  LabelScope& operator=(const LabelScope&) = delete;
  ~LabelScope();

 private:
  std::shared_ptr<const std::string> outer_;
};

}  // namespace reflexarc
