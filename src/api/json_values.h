#pragma once

#include "api/dynamic.h"
#include "core/json_value.h"

namespace reflexarc {

Dynamic toDynamic(const Json& value);

}  // namespace reflexarc
