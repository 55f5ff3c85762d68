# One executable holds every target, because linking is the slow part; REFLEXARC_FUZZ_TARGET picks one.
add_executable(fuzz tests/fuzz/targets.cpp)
target_include_directories(fuzz PRIVATE tests/core)
target_compile_options(fuzz PRIVATE ${COMMON_FLAGS} ${NATIVE_FLAGS})
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz PRIVATE core)
