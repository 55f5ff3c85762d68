// Any Error is a right answer to a fuzzed node.
#include "models/onnx_extras/random_node.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace reflexarc;
  try {
    onnx_extras::expandOperators(onnx_extras::modelOfOneNode({data, size}));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
