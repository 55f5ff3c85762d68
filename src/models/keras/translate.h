#pragma once

#include "models/keras/config.h"
#include "models/keras/weights.h"
#include "models/program/importer.h"

namespace reflexarc::keras {

/// `saved` has a `class_name` and a `config`. `version` is the file's `keras_version`, if it has one.
models::Model translateModel(const Json& saved, const std::string& version, WeightStore& weights,
                             const models::ImportRequest& request);

}  // namespace reflexarc::keras
