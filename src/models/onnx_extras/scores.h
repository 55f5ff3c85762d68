#pragma once

#include "models/onnx_extras/expansion.h"

// What the operators of `ai.onnx.ml` share.
namespace reflexarc::onnx_extras {

/// The first input as [rows, features]; a vector is one row.
Ref featureRows(const Node& node, Dtype dtype = Dtype::Float32);

/// An attribute's numbers as a float32 matrix of that many rows. Throws `format` if they do not fill it.
Tensor matrixOf(const Node& node, const char* name, int64_t rows);
/// An attribute's numbers as a float32 vector; none if it has none.
Ref vectorOf(const Node& node, const char* name);

/// By the attribute `post_transform`.
Ref transformScores(const Node& node, Ref scores);

/// `integerLabels` names the attribute that has the labels, unless they are strings.
int64_t classCount(const Node& node, const char* integerLabels);
/// The label of each row's largest score.
Ref bestLabel(const Node& node, const char* integerLabels, Ref scores);

}  // namespace reflexarc::onnx_extras
