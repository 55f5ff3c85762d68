#pragma once

#include "models/keras/call.h"

// Operations stand among a model's layers in three forms: Keras 3's `keras.ops`, the `TFOpLambda` of
// Keras 2.4 and later, and the `TensorFlowOpLayer` before that. One table serves all, by the function's name
// in snake case.
namespace reflexarc::keras {

/// The call as that of an operation; none for a layer.
std::optional<Call> asOperation(Translation& translation, const Json& layer, const Place& place,
                                const Arguments& arguments);

/// A tensor, a constant, or a list of either, which is stacked. A constant takes the dtype `like` if that can
/// hold it.
Value operandOf(const Call& call, const Argument& argument, Dtype like = Dtype::Float32);
Value firstOperand(const Call& call);

/// In the one dtype that holds them all. Constants do not widen it.
Values commonOperands(const Call& call, const Vector<Argument>& arguments);

/// An argument that must be plain data.
Json settingOf(const Call& call, size_t position, std::string_view names);

/// For an argument that has no position.
inline constexpr size_t kByName = SIZE_MAX;

Value stack(const Call& call, const Values& parts, int64_t axis);

/// Python's `x[key]`.
Value getItem(Call& call);
/// TensorFlow's `StridedSlice`.
Value stridedSlice(Call& call);
/// A start and a size for each axis; a size of -1 reaches to the end.
Value sliceBySizes(Call& call);

}  // namespace reflexarc::keras
