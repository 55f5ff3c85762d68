# A release has two modules, `plain` and `relaxed`, which differ only in their kernels. Otherwise there is
# `dev`, which is `plain` with function names and without the slow optimising link.

option(REFLEXARC_RELEASE "Optimise the whole program for the size of its download" OFF)

set(WASM_FLAGS -fwasm-exceptions -msimd128 -DNDEBUG -DEMSCRIPTEN_HAS_UNBOUND_TYPE_NAMES=0)
set(KERNEL_FLAGS ${WASM_FLAGS} -O3 -msse2)
set(SMALL_FLAGS -Oz)
if(REFLEXARC_RELEASE)
  # This std::function needs no class with virtual functions for each lambda.
  list(APPEND WASM_FLAGS -D_LIBCPP_ABI_OPTIMIZED_FUNCTION)
  # An instance has one thread, and is dropped whole.
  set(PROGRAM_FLAGS -flto -fno-threadsafe-statics -fno-c++-static-destructors -fno-sized-deallocation
       -fassume-nothrow-exception-dtor -fmerge-all-constants)
  # What is inlined into each file cannot be shared at the link.
  list(APPEND SMALL_FLAGS ${PROGRAM_FLAGS} -mllvm=-inline-instr-cost=300)
endif()

file(GLOB_RECURSE KERNEL_SOURCES CONFIGURE_DEPENDS src/kernels/*.cpp)
file(GLOB STEP_LOOP_SOURCES CONFIGURE_DEPENDS src/exec/*.cpp)
file(GLOB HOT_LOOP_SOURCES CONFIGURE_DEPENDS src/core/vector_storage.cpp src/io/crc.cpp src/io/inflate.cpp
     src/io/sha2.cpp)
# Planning spends its time in these, mostly before the engine has optimised them and so inlined their small calls.
# shape.cpp is also in `readers`, whose small copy only the add-ons take.
file(GLOB GRAPH_LOOP_SOURCES CONFIGURE_DEPENDS src/core/shape.cpp src/graph/apply.cpp src/graph/node.cpp
     src/graph/settings.cpp src/graph/walk.cpp)
file(GLOB BINDING_SOURCES CONFIGURE_DEPENDS bindings/*.cpp)
list(REMOVE_ITEM CORE_SOURCES ${KERNEL_SOURCES} ${STEP_LOOP_SOURCES} ${GRAPH_LOOP_SOURCES} "")
list(REMOVE_ITEM READER_SOURCES ${HOT_LOOP_SOURCES})

add_objects(core SOURCES ${CORE_SOURCES} FLAGS ${WASM_FLAGS} ${SMALL_FLAGS} PRECOMPILE ${STANDARD_HEADERS})
add_objects(bindings SOURCES ${BINDING_SOURCES} FLAGS ${WASM_FLAGS} ${SMALL_FLAGS}
            PRECOMPILE ${STANDARD_HEADERS} emscripten/bind.h)
add_objects(graph_loops SOURCES ${GRAPH_LOOP_SOURCES}
            FLAGS ${WASM_FLAGS} ${PROGRAM_FLAGS} -O2 -fno-unroll-loops -fno-vectorize -fno-slp-vectorize)
add_objects(step_loop SOURCES ${STEP_LOOP_SOURCES} FLAGS ${WASM_FLAGS} -O2)
add_objects(hot_loops SOURCES ${HOT_LOOP_SOURCES} FLAGS ${WASM_FLAGS} -O2)
add_objects(reader_objects SOURCES ${READER_SOURCES} FLAGS ${WASM_FLAGS} ${SMALL_FLAGS})
use_precompiled(reader_objects core)
add_archive(readers reader_objects hot_loops)
add_objects(kernels SOURCES ${KERNEL_SOURCES} FLAGS ${KERNEL_FLAGS})

set_source_files_properties(src/kernels/general.cpp src/kernels/layout.cpp PROPERTIES COMPILE_OPTIONS -Os)

# The C library reduces large angles with enough digits of 2/pi for a long double, 2 KB more than a double needs.
file(CONFIGURE OUTPUT angles/libm.h CONTENT [[
#include <math.h>
#undef LDBL_MAX_EXP
#define LDBL_MAX_EXP 1024
extern "C" int __rem_pio2_large(double*, double*, int, int, int);
]])
set(ANGLES ${EMSCRIPTEN_ROOT_PATH}/system/lib/libc/musl/src/math/__rem_pio2_large.c)
set_source_files_properties(${ANGLES} PROPERTIES LANGUAGE CXX)
add_objects(angles SOURCES ${ANGLES} FLAGS ${WASM_FLAGS} -Os -w -Iangles)

set(GLUE_PRELUDE ${CMAKE_SOURCE_DIR}/bindings/prelude.js)
set(LINK_FLAGS
    -fwasm-exceptions -fno-rtti -lembind --no-entry -Wno-version-check
    # web/wasm.ts finds and compiles the module, so the glue needs nothing of any one host.
    -sMODULARIZE -sEXPORT_NAME=createGlue -sENVIRONMENT=web -sINCOMING_MODULE_JS_API=instantiateWasm
    -sTEXTDECODER=1 -sFILESYSTEM=0 -sDYNAMIC_EXECUTION=0 -sWASM_BIGINT -sASSERTIONS=0 --pre-js=${GLUE_PRELUDE}
    -sEXPORTED_FUNCTIONS=_malloc,_free --js-library=${CMAKE_SOURCE_DIR}/bindings/unused-types.js
    # Wasm memory never shrinks, so it starts small and grows in small steps.
    -sINITIAL_MEMORY=4MB -sSTACK_SIZE=1MB -sALLOW_MEMORY_GROWTH -sABORTING_MALLOC=0
    -sMEMORY_GROWTH_GEOMETRIC_STEP=0.05 -sMEMORY_GROWTH_GEOMETRIC_CAP=2MB)

function(add_module name kernels)
  add_executable(${name} EXCLUDE_FROM_ALL)
  target_link_libraries(${name} PRIVATE core graph_loops bindings step_loop angles readers ${kernels})
  target_link_options(${name} PRIVATE ${LINK_FLAGS} ${ARGN})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${GLUE_PRELUDE})
endfunction()

if(NOT REFLEXARC_RELEASE)
  set(OPTIMISING_FLAGS -O1 --profiling-funcs)
  add_module(dev kernels ${OPTIMISING_FLAGS})
else()
  # The compiler has inlined what pays. More of that only makes code that compresses worse, and so do the skipped
  # passes, of which the first would also slow the kernels. -Oz takes a pow and a log without 8 KB of tables.
  set(BINARYEN_PASSES --skip-pass=merge-similar-functions --skip-pass=memory-packing --skip-pass=local-cse
      --one-caller-inline-max-function-size=20 -Oz)
  list(JOIN BINARYEN_PASSES , BINARYEN_PASSES)
  set(OPTIMISING_FLAGS -Oz --emit-symbol-map -Wl,-mllvm=-inline-instr-cost=300 -Wl,-mllvm=-enable-merge-functions
      -sBINARYEN_EXTRA_PASSES=${BINARYEN_PASSES})
  add_objects(relaxed_kernels SOURCES ${KERNEL_SOURCES} FLAGS ${KERNEL_FLAGS} -mrelaxed-simd)
  add_module(plain kernels ${OPTIMISING_FLAGS} -sEMBIND_AOT)
  # The glue of `plain` serves both. Generating invokers runs the module, which an older Node cannot do for this one.
  add_module(relaxed relaxed_kernels ${OPTIMISING_FLAGS})
endif()

add_importer_add_ons(${WASM_FLAGS} ${SMALL_FLAGS})
include(cmake/compiler.cmake)
