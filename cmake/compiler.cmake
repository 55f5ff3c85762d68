# The add-on behind `session.compile`. It holds the runner, which is linked with every kernel and keeps its
# relocations, so that the compiler can drop what a model does not use.

add_objects(runner_objects SOURCES ${RUNNER_SOURCES} src/core/random.cpp FLAGS ${WASM_FLAGS} -Os)
add_executable(runner EXCLUDE_FROM_ALL)
target_link_libraries(runner PRIVATE runner_objects step_loop kernels)
# The level of optimising picks the maths library, which must be the session's for the bits to be. The memory
# ends at kModelAddress of src/runner/model.h.
list(GET OPTIMISING_FLAGS 0 LEVEL)
target_link_options(runner PRIVATE ${LEVEL} -fwasm-exceptions --oformat=bare -Wno-experimental --no-entry -Wno-version-check -sSTANDALONE_WASM
                    -sASSERTIONS=0 -sSTACK_SIZE=1MB -sINITIAL_MEMORY=1179648 -Wl,--stack-first,--emit-relocs)
set_target_properties(runner PROPERTIES LINKER_LANGUAGE CXX SUFFIX .wasm)

set(ENTRY bindings/compiler/entry.cpp)
add_objects(compiler SOURCES ${COMPILER_SOURCES} ${ENTRY} bindings/spare_exceptions.cpp
            FLAGS ${WASM_FLAGS} ${SMALL_FLAGS})
use_precompiled(compiler core)
set_source_files_properties(
  ${ENTRY} PROPERTIES OBJECT_DEPENDS ${CMAKE_BINARY_DIR}/runner.wasm
                      COMPILE_OPTIONS "--embed-dir=.;-Wno-c23-extensions")
add_add_on(compiler tool compiler readers)
add_dependencies(compiler runner)
