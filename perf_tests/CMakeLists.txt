find_package(benchmark REQUIRED)

add_executable(products products.cpp kokkos_kernels.cpp summary.cpp)
target_link_libraries(products PRIVATE spadix::spadix ${spadix_kernels} benchmark::benchmark)
# Kokkos Kernels' templates are instantiated here, and so get the same flags as spadix.
spadix_compile_options(products)
# GCC reports this from inside Kokkos Kernels, although its headers are system headers.
set_source_files_properties(
  kokkos_kernels.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
