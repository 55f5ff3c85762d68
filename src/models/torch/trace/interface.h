#pragma once

#include "models/torch/trace/tracer.h"

namespace reflexarc::torch {

/// How a stored tensor enters the model.
enum class TensorRole : uint8_t { Parameter, Buffer, Constant };

/// A tensor of the stored module. Floats become variables, unless they are constants.
Value storedTensor(Tracer& tracer, const std::string& path, const Tensor& tensor, TensorRole role);
/// Gives such a tensor a further path, under which it restores too.
void addPath(const Value& stored, const std::string& path, TensorRole role);
/// An input of the model: a tensor, or a number of that kind.
Value inputOf(Tracer& tracer, Kind kind, models::Path path, models::ValueType type);

/// The model of a method. What it returns becomes `output`, and what it changes in the module becomes state.
models::Model translateMethod(Tracer& tracer, const Tracer::Action& method);

}  // namespace reflexarc::torch
