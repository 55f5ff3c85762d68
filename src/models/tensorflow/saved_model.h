#pragma once

#include "models/tensorflow/graph_def.h"

namespace reflexarc::tensorflow {

/// One input or output of a signature.
struct Port {
  std::string key;
  /// The value of the graph; empty for a sparse or ragged tensor.
  std::string value;
  /// 0 if the file does not say.
  int64_t dataType = 0;
  std::optional<Shape> shape;
};

struct Signature {
  std::string name;
  Vector<Port> inputs;
  Vector<Port> outputs;
};

/// The meta graph of a `saved_model.pb` that is for serving.
struct SavedModel {
  GraphDef graph;
  Vector<Signature> signatures;
  /// The node that gives the variables their values from the checkpoint; empty if there is none.
  std::string restoreNode;
  /// The nodes of the object graph that are variables which training leaves alone.
  Dims frozenObjects;
  std::string version;
};

SavedModel parseSavedModel(Bytes file);

}  // namespace reflexarc::tensorflow
