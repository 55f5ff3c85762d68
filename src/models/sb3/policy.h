#pragma once

#include "models/sb3/agent.h"

namespace reflexarc::sb3 {

/// `predict` of any policy. `outputs` names what it gives; by default that is the action.
models::Model buildPolicy(const Agent& agent, StoredCheckpoint weights, const models::Names& outputs);

}  // namespace reflexarc::sb3
