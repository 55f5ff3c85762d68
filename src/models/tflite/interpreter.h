#pragma once

#include <set>

#include "models/tflite/values.h"

namespace reflexarc::tflite {

/// What all the subgraphs of one file share during a translation.
struct Library {
  Translation& translation;
  const LiteModel& model;
  StoredValues stored;
  /// The subgraphs that CALL_ONCE has run.
  std::set<int64_t> initialisers{};
};

/// Translates one run of a subgraph. A quantised tensor is held as its integers.
class Interpreter {
 public:
  Interpreter(Library& library, const Subgraph& subgraph)
      : library(library),
        subgraph(subgraph),
        values_(subgraph.tensors.size()),
        isGiven_(subgraph.tensors.size()) {}

  /// Throws `format` if there is no such subgraph, or if it takes other arguments.
  static Items call(Library& library, int64_t subgraph, const Items& arguments);

  /// Sets the value of a tensor, whatever computes it.
  void give(int64_t tensor, const Item& value);
  void run();

  /// Nothing for kNoTensor.
  Item valueOf(int64_t tensor);
  /// The same, but as floats if it is quantised.
  Item realOf(int64_t tensor);
  /// Whether it has been computed or given, and so is no constant.
  bool isSet(int64_t tensor) const { return values_[tensor].has_value(); }

  Library& library;
  const Subgraph& subgraph;

 private:
  void runOperation(const Operation& operation);

  Vector<std::optional<Item>> values_;
  Vector<bool> isGiven_;
};

}  // namespace reflexarc::tflite
