#pragma once

#include "api/download.h"

namespace reflexarc {

/// Reads the options of `load` that concern the model, and not the way that its files arrive.
void readLoadOptions(const Dynamic& given, DownloadOptions& options);

}  // namespace reflexarc
