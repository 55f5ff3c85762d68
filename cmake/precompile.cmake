# Parsing the standard headers is about half the cost of a typical file, so Clang precompiles them.
# target_precompile_headers() would pass the result through ccache, and it holds absolute paths:
# one checkout would then depend on another.

set(STANDARD_HEADERS
    algorithm array bit cmath cstdint cstring functional limits map memory numeric optional set span string
    string_view unordered_map utility variant cassert concepts iterator)

# add_objects(<name> SOURCES ... FLAGS ... [PRECOMPILE <header>...]) makes an object library.
function(add_objects name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;FLAGS;PRECOMPILE")
  if(NOT ARG_SOURCES)
    add_library(${name} INTERFACE)
    return()
  endif()
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE ${COMMON_FLAGS} ${ARG_FLAGS})
  if(ARG_PRECOMPILE)
    precompile(${name} HEADERS ${ARG_PRECOMPILE} FLAGS ${ARG_FLAGS})
    use_precompiled(${name} ${name})
  endif()
endfunction()

function(precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "HEADERS;FLAGS")
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    return()
  endif()
  set(header ${CMAKE_BINARY_DIR}/precompiled/${name}.h)
  list(TRANSFORM ARG_HEADERS REPLACE "(.+)" "#include <\\1>\n")
  string(JOIN "" text ${ARG_HEADERS})
  file(CONFIGURE OUTPUT ${header} CONTENT "${text}")
  # ccache hashes this file in place of the precompiled one (its pch_external_checksum setting).
  file(CONFIGURE OUTPUT ${header}.pch.sum CONTENT "${CMAKE_CXX_COMPILER_VERSION} ${ARG_FLAGS}\n${text}")
  separate_arguments(user_flags NATIVE_COMMAND "${CMAKE_CXX_FLAGS}")
  add_custom_command(
    OUTPUT ${header}.pch
    COMMAND ${CMAKE_CXX_COMPILER} ${user_flags} -std=c++20 ${COMMON_FLAGS} ${ARG_FLAGS} -fpch-instantiate-templates
            -MD -MF ${header}.d -x c++-header -c ${header} -o ${header}.pch
    DEPENDS ${header}
    DEPFILE ${header}.d
    VERBATIM)
  add_custom_target(${name}_precompiled DEPENDS ${header}.pch)
endfunction()

function(use_precompiled target name)
  if(TARGET ${name}_precompiled)
    add_dependencies(${target} ${name}_precompiled)
    target_compile_options(${target} PRIVATE "SHELL:-Xclang -include-pch -Xclang precompiled/${name}.h.pch")
  endif()
endfunction()
