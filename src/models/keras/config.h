#pragma once

#include <string_view>

#include "core/json_value.h"

namespace reflexarc::keras {

/// Who wrote a model. They give the same config different meanings in a few places.
enum class Dialect : uint8_t { Keras2, Keras3, Tfjs };

/// From the file's `keras_version`, or else from the config. Throws `unsupported` for Keras 1.
Dialect dialectOf(std::string_view version, const Json& model);

/// Turns the tuples and shapes that Keras wraps in objects into plain lists.
Json withPlainLists(const Json& config);

/// As Keras names an object after its class: `PReLU` gives `p_re_lu`.
std::string snakeCase(std::string_view name);

/// The string that `json` is; empty for any other kind.
std::string textOf(const Json& json);

/// The configs of a model's layers; none for a layer that is no model.
Json::List layersOf(const Json& model);
std::string nameOf(const Json& layer);
bool isModel(const Json& layer);
/// Whether it is one of Keras 3's operations, some of which share their class's name with a layer.
bool isOperation(const Json& layer);

}  // namespace reflexarc::keras
