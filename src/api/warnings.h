#pragma once

#include <string>

namespace reflexarc {

using WarningSink = void (*)(const std::string& message);

/// Until a host sets one, warnings are dropped.
void setWarningSink(WarningSink sink);
void warn(const std::string& message);

}  // namespace reflexarc
