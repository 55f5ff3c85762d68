#pragma once

#include "api/dynamic.h"
#include "nn/network.h"

namespace reflexarc::nn {

/// A network written in the host language, which is called only while recording and copying.
///
/// `options` has `name`, and `inputSpec` and `stateSpec` or a network that it is `like`. `host` answers:
///   ("forward", input, state) with [output, next state];
///   ("variables") with a list of [path, variable];
///   ("copy") with a function that builds the copy, once the networks in the arguments are copied.
NetworkPtr makeHosted(Context& context, const Dynamic& options, const Dynamic& host);

bool isHosted(const Network& network);
/// The host's answer to ("copy"). `overrides` is Null, or a function that answers in its place.
Dynamic copierOfHosted(const Network& network, const Dynamic& overrides);

/// `forward` on nests of operands, as `[output, next state]`. Plain numbers take the dtypes of the specs.
Dynamic forwardOperands(Network& network, const Dynamic& input, const Dynamic& state);

/// What a host shows of a module: `fields` and `wrapped`, and for a network its kind, name and arguments.
Dynamic describeModule(Module& module);

}  // namespace reflexarc::nn
