cmake_minimum_required(VERSION 3.23)
set(spadix_parent_version "${CMAKE_PROJECT_VERSION}")
project(
  spadix
  VERSION 0.1.0
  DESCRIPTION "Differentiable sparse kernels on Kokkos"
  LANGUAGES CXX)

# CMake gives this version to a parent that has none, and its CPack would then use it.
if(NOT PROJECT_IS_TOP_LEVEL AND spadix_parent_version STREQUAL "")
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

option(SPADIX_BUILD_TESTS "Build the tests (needs GoogleTest)" ${PROJECT_IS_TOP_LEVEL})
option(SPADIX_BUILD_EXAMPLES "Build the examples (needs CLI11)" ${PROJECT_IS_TOP_LEVEL})
option(SPADIX_BUILD_PERF_TESTS "Build the benchmarks (needs Google Benchmark)" OFF)
option(SPADIX_BENCHMARK_PEERS "Build other libraries into the benchmark, which takes minutes" ON)
option(SPADIX_ENABLE_MPI "Build spadix::dist, for matrices over several ranks (needs MPI 3)" OFF)
option(SPADIX_ENABLE_COMPLEX "Support Kokkos::complex; without it the build is faster" ON)
option(SPADIX_REQUIRE_CUDA "Refuse a Kokkos without the CUDA back end" OFF)
option(SPADIX_NATIVE "Tune for this machine's processor; the result may not run on others" OFF)
option(SPADIX_EMULATE_AVX512 "For tests: build the 512-bit kernels from the build's own instructions" OFF)
mark_as_advanced(SPADIX_EMULATE_AVX512)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(cmake/layout.cmake)
include(cmake/optional.cmake)
include(cmake/dependencies.cmake)
include(cmake/compile_options.cmake)

add_subdirectory(src)
include(cmake/hypre.cmake)
include(cmake/install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/archive.cmake)
endif()

if(SPADIX_BUILD_TESTS)
  enable_testing()
endif()
if(SPADIX_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SPADIX_BUILD_PERF_TESTS)
  add_subdirectory(perf_tests)
endif()
if(SPADIX_BUILD_TESTS)
  add_subdirectory(unit_tests)
endif()
