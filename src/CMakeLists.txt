# The link gives <spadix/...> the same meaning before and after installation.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/include/spadix" SYMBOLIC)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB dist_sources CONFIGURE_DEPENDS dist/*.cpp)
list(REMOVE_ITEM sources ${dist_sources})
add_library(spadix ${sources})
add_library(spadix::spadix ALIAS spadix)
set_target_properties(spadix PROPERTIES POSITION_INDEPENDENT_CODE ON VERSION ${PROJECT_VERSION})
target_compile_features(spadix PUBLIC cxx_std_17)
target_include_directories(spadix PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
                                         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(
  spadix
  PUBLIC Kokkos::kokkos
  PRIVATE ${spadix_kernels} ZLIB::ZLIB Iconv::Iconv)
spadix_compile_options(spadix)

# A library of its own, so that the rest is the same with and without MPI.
if(SPADIX_ENABLE_MPI)
  add_library(spadix_dist ${dist_sources})
  add_library(spadix::dist ALIAS spadix_dist)
  set_target_properties(spadix_dist PROPERTIES EXPORT_NAME dist POSITION_INDEPENDENT_CODE ON
                                               VERSION ${PROJECT_VERSION})
  target_link_libraries(spadix_dist PUBLIC spadix MPI::MPI_CXX)
  spadix_compile_options(spadix_dist)
endif()
