# Configures only if CMake finds Kokkos and Kokkos Kernels, and then writes their prefixes to
# prefix.txt. scripts/setup uses it to decide whether it has to build them.
cmake_minimum_required(VERSION 3.23)
project(spadix_probe LANGUAGES CXX)

find_package(Kokkos REQUIRED)
find_package(KokkosKernels REQUIRED)
if(NEED_CUDA AND NOT Kokkos_ENABLE_CUDA)
  message(FATAL_ERROR "The Kokkos in ${Kokkos_DIR} has no CUDA back end")
endif()

foreach(directory IN ITEMS "${Kokkos_DIR}" "${KokkosKernels_DIR}")
  string(REGEX REPLACE "/(lib|lib64|share)(/[^/]+)?/cmake/[^/]+$" "" prefix "${directory}")
  list(APPEND prefixes "${prefix}")
endforeach()
list(REMOVE_DUPLICATES prefixes)
file(WRITE "${CMAKE_BINARY_DIR}/prefix.txt" "${prefixes}\n")
