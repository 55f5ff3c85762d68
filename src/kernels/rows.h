#pragma once

// Layers that work on one row of [rows, length] at a time. No size may be zero.
namespace reflexarc::kernels {

void softmax(const float* x, int rows, int length, bool logarithm, float* output);

/// (x - mean) / sqrt(variance + epsilon), times `scale` plus `shift` unless those two rows are null.
void normalize(const float* x, int rows, int length, float epsilon, const float* scale, const float* shift,
               float* output);

// The cells flush tiny state to zero, so that state which decays never becomes subnormal.

/// `gates` is [rows, 4, length], in the order i f g o.
void lstmCell(const float* gates, const float* c, int rows, int length, float* nextH, float* nextC);

/// Both projections are [rows, 3, length], in the order r z n.
void gruCell(const float* fromInput, const float* fromState, const float* h, int rows, int length,
             float* nextH);

}  // namespace reflexarc::kernels
