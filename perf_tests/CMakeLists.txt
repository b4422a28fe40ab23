find_package(benchmark REQUIRED)

add_library(perf_harness STATIC harness.cpp)
target_link_libraries(perf_harness PUBLIC spadix::spadix benchmark::benchmark)
spadix_compile_options(perf_harness)

foreach(name adjoints embedding)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE perf_harness)
  spadix_compile_options(${name})
endforeach()

add_executable(products products.cpp kokkos_kernels.cpp summary.cpp)
target_link_libraries(products PRIVATE perf_harness ${spadix_kernels})
# Kokkos Kernels' templates are instantiated here, and so get the same flags as spadix.
spadix_compile_options(products)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Tuned for Zen 3, GCC turns Kokkos Kernels' loop over a row's entries into gathers, which makes
  # it four times slower. Without the loop vectorizer it uses vectors across the columns instead.
  # The warning comes from inside Kokkos Kernels, although its headers are system headers.
  set_source_files_properties(
    kokkos_kernels.cpp PROPERTIES COMPILE_OPTIONS
                                  "-fno-tree-vectorize;-ftree-slp-vectorize;-Wno-maybe-uninitialized")
endif()
