function(add_fuzzer name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE tests/core)
  target_compile_options(${name} PRIVATE ${COMMON_FLAGS} ${NATIVE_FLAGS})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(${name} PRIVATE ${ARGN} readers)
endfunction()

# One executable holds the main module's targets, because linking is the slow part; REFLEXARC_FUZZ_TARGET picks one.
add_fuzzer(fuzz tests/fuzz/targets.cpp core)

# An add-on has one of its own: tests/fuzz/NAME.cpp if there is one, else the common one for importers.
foreach(name ${IMPORTER_ADD_ONS})
  if(EXISTS ${CMAKE_SOURCE_DIR}/tests/fuzz/${name}.cpp)
    add_fuzzer(fuzz_${name} tests/fuzz/${name}.cpp ${name})
  elseif(${name}_HEADER MATCHES "importer.h$")
    add_fuzzer(fuzz_${name} tests/fuzz/importer.cpp ${name})
    target_compile_definitions(fuzz_${name} PRIVATE REFLEXARC_ADD_ON_HEADER="models/${name}/importer.h"
                                                    REFLEXARC_IMPORTER=${name}::makeImporter)
  endif()
endforeach()
