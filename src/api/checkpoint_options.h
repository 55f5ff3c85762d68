#pragma once

#include "api/dynamic.h"
#include "checkpoint/restore.h"

namespace reflexarc {

/// From `prefix`, `rename`, `allowMissing` and `defer`.
RestoreOptions restoreOptionsFrom(const Dynamic& options);

/// A map from file name to bytes. The one option is `format`.
Dynamic saveWithOptions(const ObjectGraph& graph, const Dynamic& options);

}  // namespace reflexarc
