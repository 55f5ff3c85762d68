# The native tests: one executable for each tests/core/**/*_test.cpp, under sanitizers.

option(REFLEXARC_SANITIZE "Build with AddressSanitizer and UBSan" ON)
option(REFLEXARC_FUZZ "Build the libFuzzer targets of tests/fuzz instead of the tests (needs Clang)" OFF)

set(NATIVE_FLAGS -O0 -g1 -D_GLIBCXX_ASSERTIONS)
if(REFLEXARC_SANITIZE)
  set(SANITIZERS -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  list(APPEND NATIVE_FLAGS ${SANITIZERS})
  add_link_options(${SANITIZERS})
endif()
if(REFLEXARC_FUZZ)
  list(APPEND NATIVE_FLAGS -fsanitize=fuzzer-no-link)
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld HAVE_LLD)
if(HAVE_LLD)
  add_link_options(-fuse-ld=lld)
endif()

add_objects(core SOURCES ${CORE_SOURCES} FLAGS ${NATIVE_FLAGS} PRECOMPILE ${STANDARD_HEADERS})

if(REFLEXARC_FUZZ)
  include(tests/fuzz/targets.cmake)
  return()
endif()

find_package(GTest REQUIRED)
get_target_property(GTEST_HEADERS GTest::gtest INTERFACE_INCLUDE_DIRECTORIES)
list(REMOVE_ITEM GTEST_HEADERS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM GTEST_HEADERS PREPEND -isystem)
set(TEST_FLAGS ${NATIVE_FLAGS} ${GTEST_HEADERS})
include_directories(tests/core)

file(GLOB_RECURSE TEST_SOURCES CONFIGURE_DEPENDS tests/core/*_test.cpp)
file(GLOB_RECURSE SUPPORT_SOURCES CONFIGURE_DEPENDS tests/core/*.cpp)
list(FILTER SUPPORT_SOURCES EXCLUDE REGEX "_test\\.cpp$")

precompile(tests HEADERS ${STANDARD_HEADERS} gtest/gtest.h FLAGS ${TEST_FLAGS})
add_objects(test_support SOURCES ${SUPPORT_SOURCES} FLAGS ${TEST_FLAGS})
if(SUPPORT_SOURCES)
  use_precompiled(test_support tests)
endif()

enable_testing()
foreach(source ${TEST_SOURCES})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE ${COMMON_FLAGS} ${TEST_FLAGS})
  target_link_libraries(${name} PRIVATE core test_support GTest::gtest GTest::gtest_main)
  use_precompiled(${name} tests)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
endforeach()
