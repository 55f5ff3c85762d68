#pragma once

#include "models/program/model.h"

namespace reflexarc::models {

/// The option `state`.
struct StateRequest {
  /// In step: inputs, and the outputs that feed them at the next call.
  Names inputs;
  Names outputs;
  bool isAutomatic = false;
};

/// Which inputs and outputs look like recurrent state, by their names and types.
struct StateGuess {
  /// Each input and each output is in at most one.
  Vector<StatePair> pairs;
  /// As in `h_in: output.1 or output.2`, for each input that could be paired in several ways.
  Names doubts;
};

/// `inputs` and `outputs` are the places of those that may be paired.
StateGuess guessState(const ModelGraph& graph, const Dims& inputs, const Dims& outputs);

}  // namespace reflexarc::models
