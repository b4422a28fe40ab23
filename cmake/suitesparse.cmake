# UMFPACK is optional, and only an example and its tests use it.
find_path(SPADIX_UMFPACK_INCLUDE_DIR umfpack.h PATH_SUFFIXES suitesparse)
find_library(SPADIX_UMFPACK_LIBRARY umfpack)
mark_as_advanced(SPADIX_UMFPACK_INCLUDE_DIR SPADIX_UMFPACK_LIBRARY)

if(SPADIX_UMFPACK_INCLUDE_DIR AND SPADIX_UMFPACK_LIBRARY)
  add_library(direct_solver STATIC "${PROJECT_SOURCE_DIR}/examples/common/direct_solver.cpp")
  target_include_directories(direct_solver SYSTEM PRIVATE "${SPADIX_UMFPACK_INCLUDE_DIR}")
  target_compile_definitions(direct_solver PUBLIC SPADIX_HAS_SUITESPARSE)
  target_link_libraries(
    direct_solver
    PUBLIC example_common
    PRIVATE "${SPADIX_UMFPACK_LIBRARY}")
  spadix_compile_options(direct_solver)
endif()
