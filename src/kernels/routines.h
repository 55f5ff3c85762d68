#pragma once

#include <cstdint>
#include <type_traits>

// A kernel is a function of its parameters, the addresses of its operands, and a range of its items:
//
//   void softmax(const SoftmaxOf<int32_t>& parameters, Operands operands, Items items);
//
// Parameters are words with no pointer among them, so that a plan can be saved and moved. Their structs are
// templates on the word: the planner fills them with 64-bit sizes, and kernels read 32 bits.
// Operands are the inputs, then the outputs, then any scratch space. Outputs overlap nothing else, and
// addresses are aligned to their element only. A kernel is not run if every output is empty. A kernel that
// can fail gives a bool, and before giving false leaves a BadIndex in its scratch space.
namespace reflexarc::kernels {

/// Each kernel's name in a plan, and its function.
#define REFLEXARC_ROUTINES(ROUTINE)     \
  ROUTINE(Move, move)                   \
  ROUTINE(MoveFlushing, moveFlushing)   \
  ROUTINE(Copy, copy)                   \
  ROUTINE(Chain, chain)                 \
  ROUTINE(Product, multiply)            \
  ROUTINE(Depthwise, multiplyDepthwise) \
  ROUTINE(ByteProduct, multiplyBytes)   \
  ROUTINE(Quantize, quantize)           \
  ROUTINE(Dequantize, dequantize)       \
  ROUTINE(Winograd, convolveInTiles)    \
  ROUTINE(Recurrence, recur)            \
  ROUTINE(Attention, attend)            \
  ROUTINE(Fourier, fourier)             \
  ROUTINE(Taps, reduceTaps)             \
  ROUTINE(Reduce, reduce)               \
  ROUTINE(ArgBest, argBest)             \
  ROUTINE(Softmax, softmax)             \
  ROUTINE(Normalize, normalize)         \
  ROUTINE(LstmCell, lstmCell)           \
  ROUTINE(GruCell, gruCell)             \
  ROUTINE(Gather, gather)               \
  ROUTINE(Scatter, scatter)             \
  ROUTINE(Map, map)                     \
  ROUTINE(Choose, choose)               \
  ROUTINE(Accumulate, accumulate)       \
  ROUTINE(AlongLines, alongLines)       \
  ROUTINE(WideProduct, multiplyWidely)  \
  ROUTINE(Draw, draw)

enum class Routine : int32_t {
#define REFLEXARC_NAME(Name, function) Name,
  REFLEXARC_ROUTINES(REFLEXARC_NAME)
#undef REFLEXARC_NAME
  /// Also their count.
  None
};

using Operands = void* const*;

/// The part of a step to do. Any division of its items gives the same bits, in any order.
struct Items {
  int begin;
  int end;

  int count() const { return end - begin; }
};

struct NoParameters {};

struct BadIndex {
  int64_t index;
  int64_t size;
};

using RoutineFunction = bool (*)(const int32_t* parameters, Operands operands, int begin, int end);
/// By Routine. A compiled model keeps only the entries that it uses.
extern const RoutineFunction kRoutines[];

/// An enum, bool or float among parameters.
template <class Word, class T>
class Coded {
 public:
  Coded(T value = {}) {
    if constexpr (std::is_same_v<T, float>) {
      word_ = __builtin_bit_cast(int32_t, value);
    } else {
      word_ = static_cast<int32_t>(value);
    }
  }

  operator T() const {
    if constexpr (std::is_same_v<T, float>) {
      return __builtin_bit_cast(float, static_cast<int32_t>(word_));
    } else {
      return static_cast<T>(word_);
    }
  }

 private:
  Word word_;
};

/// The list that follows a struct of parameters.
template <class Entry, class Parameters>
const Entry* listAfter(const Parameters& parameters) {
  return reinterpret_cast<const Entry*>(&parameters + 1);
}

inline float* floatsAt(Operands operands, int index) { return static_cast<float*>(operands[index]); }
inline uint8_t* bytesAt(Operands operands, int index) { return static_cast<uint8_t*>(operands[index]); }

}  // namespace reflexarc::kernels
