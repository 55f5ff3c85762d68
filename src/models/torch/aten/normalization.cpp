#include <cfloat>

#include "models/torch/aten/layers.h"
#include "models/torch/aten/table.h"

namespace reflexarc::torch {

Term layerNorm(Term x, Term axis, Term weight, Term bias, double epsilon) {
  const std::initializer_list<Term> affine = {weight ? weight : x.like(1).expand(x.shapeFrom(axis)), bias};
  return x.op("LayerNormalization", affine, {{"axis", axis}, {"epsilon", epsilon}});
}

namespace {

constexpr double kEpsilon = 1e-5;

/// The forms that `torch.export` decomposes to also give statistics, which only a backward pass reads.
Value withStatistics(const Call& call, Term y) {
  if (call.name.find("native") == std::string_view::npos) return y;
  const Value unread = call.tracer.unknown(format("the statistics of {}", call.name));
  return call.tracer.tuple({y, unread, unread});
}

/// An argument with a number for each channel, or else that many of `fallback`.
Term perChannel(const Call& call, size_t at, double fallback) {
  const Term x = call.tensor(0);
  return call.has(at) ? call.tensor(at) : x.like(fallback).expand(x.size(1).flat());
}

Term batchNorm(const Call& call, bool usesBatch, double epsilon) {
  const Term weight = perChannel(call, 1, 1);
  // The batch's own statistics take the place of the running ones, which may be left out.
  const std::initializer_list<Term> others = {weight, perChannel(call, 2, 0),
                                              usesBatch ? weight : call.tensor(3),
                                              usesBatch ? weight : call.tensor(4)};
  return call.tensor(0).op("BatchNormalization", others,
                           {{"epsilon", epsilon}, {"training_mode", usesBatch}});
}

/// With running statistics, or without those two arguments.
Value decomposedBatchNorm(const Call& call) {
  const size_t training = call.isTensor(3) ? 5 : 3;
  return withStatistics(call, batchNorm(call, call.flag(training), call.knownReal(training + 2, kEpsilon)));
}

Value instanceNorm(const Call& call) {
  const double epsilon = call.knownReal(7, kEpsilon);
  if (!call.flag(5)) return batchNorm(call, false, epsilon);
  return call.tensor(0).op("InstanceNormalization", {perChannel(call, 1, 1), perChannel(call, 2, 0)},
                           {{"epsilon", epsilon}});
}

Value groupNorm(const Call& call) {
  const bool isNative = call.name != "group_norm";
  const size_t weight = isNative ? 1 : 2;
  const std::initializer_list<Setting> settings = {{"num_groups", call.integer(isNative ? 6 : 1)},
                                                   {"epsilon", call.knownReal(isNative ? 7 : 4, kEpsilon)}};
  const std::initializer_list<Term> affine = {perChannel(call, weight, 1), perChannel(call, weight + 1, 0)};
  return withStatistics(call, call.tensor(0).op("GroupNormalization", affine, settings));
}

/// Counted from the end.
Term firstNormalizedAxis(const Call& call) {
  const Term sizes = call.integers(1);
  const Tensor* known = sizes.literal();
  return known != nullptr ? integer(-static_cast<int64_t>(known->size())) : sizes.count().op("Neg");
}

Value normalizeLayer(const Call& call) {
  return withStatistics(call, layerNorm(call.tensor(0), firstNormalizedAxis(call), call.optionalTensor(2),
                                        call.optionalTensor(3), call.knownReal(4, kEpsilon)));
}

Value rmsNorm(const Call& call) {
  const Term x = call.tensor(0);
  return x.op("RMSNormalization", {call.tensorLike(2, x, 1)},
              {{"axis", firstNormalizedAxis(call)}, {"epsilon", call.knownReal(3, FLT_EPSILON)}});
}

constexpr AtenOperator kOperators[] = {
    {"batch_norm native_batch_norm",
     "input weight bias running_mean running_var training momentum eps cudnn_enabled",
     [](const Call& call) {
       return withStatistics(call, batchNorm(call, call.flag(5), call.knownReal(7, kEpsilon)));
     }},
    {"_native_batch_norm_legit_no_training", "input weight bias running_mean running_var momentum eps",
     [](const Call& call) {
       return withStatistics(call, batchNorm(call, false, call.knownReal(6, kEpsilon)));
     }},
    {"_native_batch_norm_legit", "input weight bias ...", decomposedBatchNorm},
    {"instance_norm", "input weight bias running_mean running_var use_input_stats momentum eps cudnn_enabled",
     instanceNorm},
    {"group_norm", "input num_groups weight bias eps cudnn_enabled", groupNorm},
    {"native_group_norm", "input weight bias N C HxW group eps", groupNorm},
    {"layer_norm native_layer_norm", "input normalized_shape weight bias eps cudnn_enable", normalizeLayer},
    {"rms_norm", "input normalized_shape weight eps", rmsNorm},
};

}  // namespace

AtenOperators normalizationOperators() { return kOperators; }

}  // namespace reflexarc::torch
