# The peers' templates are instantiated here, and so get the same flags as spadix.
add_executable(
  compare_worker
  main.cpp batch_jobs.cpp clock.cpp difference.cpp formula_jobs.cpp implicit_jobs.cpp judge.cpp
  machine.cpp matrices.cpp model_jobs.cpp product_jobs.cpp solve_jobs.cpp stiffness_job.cpp systems.cpp
  tetrahedra.cpp value_sets_job.cpp
  "${PROJECT_SOURCE_DIR}/examples/graph_network/graph.cpp"
  "${PROJECT_SOURCE_DIR}/examples/graph_network/models.cpp")
if(Kokkos_ENABLE_OPENMP AND NOT Kokkos_ENABLE_CUDA)
  target_sources(compare_worker PRIVATE loops.cpp)
endif()
set_target_properties(compare_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
target_include_directories(compare_worker PRIVATE "${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(compare_worker PRIVATE spadix::spadix ${spadix_kernels})
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS
                                                "SPADIX_VERSION=\"${PROJECT_VERSION}\"")
spadix_compile_options(compare_worker)
spadix_install_benchmark(compare_worker)

if(NOT SPADIX_BENCHMARK_PEERS)
  return()
endif()

set(SPADIX_BENCHMARK_PEER_NAMES "." CACHE STRING "A regular expression for the peers that are built")
mark_as_advanced(SPADIX_BENCHMARK_PEER_NAMES)
set(peers kokkos_kernels cusparse eigen mkl hypre)
list(FILTER peers INCLUDE REGEX "${SPADIX_BENCHMARK_PEER_NAMES}")

if("kokkos_kernels" IN_LIST peers)
  target_sources(compare_worker PRIVATE kokkos_kernels.cpp)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT Kokkos_ENABLE_CUDA)
  set(flags -Wno-maybe-uninitialized) # from inside Kokkos Kernels, although a system header
  # Tuned for Zen 3, GCC turns Kokkos Kernels' loop over a row's entries into gathers, which makes
  # it four times slower. Without the loop vectorizer it uses vectors across the columns instead.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" ${spadix_native_flag} -Q --help=target
                  OUTPUT_VARIABLE target ERROR_QUIET)
  if(target MATCHES "-mtune=[ \t]+znver3")
    list(APPEND flags -fno-tree-vectorize -ftree-slp-vectorize)
  endif()
  set_source_files_properties(kokkos_kernels.cpp PROPERTIES COMPILE_OPTIONS "${flags}")
endif()

if(Kokkos_ENABLE_CUDA)
  if("cusparse" IN_LIST peers)
    find_package(CUDAToolkit 12.4 REQUIRED)
    target_sources(compare_worker PRIVATE cusparse.cpp)
    target_link_libraries(compare_worker PRIVATE CUDA::cusparse)
  endif()
  return()
endif()

if("hypre" IN_LIST peers AND TARGET spadix_dist AND SPADIX_ENABLE_HYPRE AND SPADIX_HYPRE_LINKS)
  add_subdirectory(hypre)
endif()

find_package(Eigen3 QUIET NO_MODULE)
if("eigen" IN_LIST peers AND TARGET Eigen3::Eigen)
  target_sources(compare_worker PRIVATE eigen.cpp)
  target_link_libraries(compare_worker PRIVATE Eigen3::Eigen)
endif()

set(mkl_hints "$ENV{MKLROOT}" "$ENV{SPADIX_PEERS}/mkl")
find_path(SPADIX_MKL_INCLUDE_DIR mkl_spblas.h HINTS ${mkl_hints} PATH_SUFFIXES include)
set(mkl_libraries)
foreach(part intel_lp64 gnu_thread core)
  find_library(SPADIX_MKL_${part} mkl_${part} HINTS ${mkl_hints} PATH_SUFFIXES lib lib/intel64)
  list(APPEND mkl_libraries "${SPADIX_MKL_${part}}")
endforeach()
if("mkl" IN_LIST peers AND SPADIX_MKL_INCLUDE_DIR AND NOT mkl_libraries MATCHES NOTFOUND)
  target_sources(compare_worker PRIVATE mkl.cpp)
  target_include_directories(compare_worker SYSTEM PRIVATE "${SPADIX_MKL_INCLUDE_DIR}")
  # Last on the link line, so that spadix's dense products keep the BLAS that they were built with.
  list(JOIN mkl_libraries "\" \"" quoted)
  cmake_path(GET SPADIX_MKL_core PARENT_PATH mkl_folder)
  set(CMAKE_CXX_STANDARD_LIBRARIES "-Wl,--no-as-needed \"${quoted}\" ${CMAKE_CXX_STANDARD_LIBRARIES}")
  set_target_properties(compare_worker PROPERTIES BUILD_RPATH "${mkl_folder}")
  set_property(TARGET compare_worker APPEND PROPERTY INSTALL_RPATH "${mkl_folder}")
endif()
