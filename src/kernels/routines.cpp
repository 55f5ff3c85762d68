#include "kernels/routines.h"

#include "kernels/attention.h"
#include "kernels/cells.h"
#include "kernels/copy.h"
#include "kernels/elementwise.h"
#include "kernels/fourier.h"
#include "kernels/general.h"
#include "kernels/indexing.h"
#include "kernels/product.h"
#include "kernels/quantized.h"
#include "kernels/recurrence.h"
#include "kernels/reduce.h"
#include "kernels/rows.h"
#include "kernels/wide_product.h"
#include "kernels/winograd.h"

namespace reflexarc::kernels {
namespace {

template <class Result, class Parameters>
bool call(Result (*kernel)(const Parameters&, Operands, Items), const int32_t* words, Operands operands,
          Items items) {
  const auto& parameters = *reinterpret_cast<const Parameters*>(words);
  if constexpr (std::is_void_v<Result>) {
    kernel(parameters, operands, items);
    return true;
  } else {
    return kernel(parameters, operands, items);
  }
}

template <auto Kernel>
bool onWords(const int32_t* parameters, Operands operands, int begin, int end) {
  return call(Kernel, parameters, operands, {begin, end});
}

}  // namespace

const RoutineFunction kRoutines[] = {
#define REFLEXARC_FUNCTION(Name, function) onWords<function>,
    REFLEXARC_ROUTINES(REFLEXARC_FUNCTION)
#undef REFLEXARC_FUNCTION
};

}  // namespace reflexarc::kernels
