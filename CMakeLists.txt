cmake_minimum_required(VERSION 3.22)
project(reflexarc LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_path(EIGEN_INCLUDE_DIR Eigen/Core PATH_SUFFIXES eigen3 NO_CMAKE_FIND_ROOT_PATH REQUIRED)
include_directories(src)
include_directories(SYSTEM ${EIGEN_INCLUDE_DIR})

# Without contraction, a * b + c rounds twice on every compiler and CPU.
set(COMMON_FLAGS -fno-rtti -ffp-contract=off -DEIGEN_NO_IO -Wall -Wextra -Wno-missing-field-initializers)

file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS src/*.cpp)
file(GLOB RUNNER_SOURCES CONFIGURE_DEPENDS src/runner/*.cpp)
file(GLOB COMPILER_SOURCES CONFIGURE_DEPENDS src/compiler/*.cpp)
list(REMOVE_ITEM CORE_SOURCES ${RUNNER_SOURCES} ${COMPILER_SOURCES})

include(cmake/precompile.cmake)
include(cmake/add_ons.cmake)
if(EMSCRIPTEN)
  include(cmake/wasm.cmake)
else()
  include(cmake/native.cmake)
endif()
