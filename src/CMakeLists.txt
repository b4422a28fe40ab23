# The link gives <spadix/...> the same meaning before and after installation.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/include/spadix" SYMBOLIC)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB dist_sources CONFIGURE_DEPENDS dist/*.cpp)
list(REMOVE_ITEM sources ${dist_sources})
if(NOT SPADIX_ENABLE_COMPLEX)
  list(FILTER sources EXCLUDE REGEX "/complex_[^/]*$")
  list(FILTER dist_sources EXCLUDE REGEX "/complex_[^/]*$")
endif()

function(spadix_add_library target exported_name)
  add_library(${target} ${ARGN})
  add_library(spadix::${exported_name} ALIAS ${target})
  # Templates in the headers call into spadix::detail, so the binary interface is a minor release's.
  set_target_properties(
    ${target}
    PROPERTIES EXPORT_NAME ${exported_name}
               POSITION_INDEPENDENT_CODE ON
               DEFINE_SYMBOL ""
               VERSION ${PROJECT_VERSION}
               SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  set_property(TARGET ${target} PROPERTY CXX_VISIBILITY_PRESET) # a parent's would hide every name
  spadix_install_rpath(${target} "${CMAKE_INSTALL_LIBDIR}")
  spadix_compile_options(${target})
endfunction()

spadix_add_library(spadix spadix ${sources})
target_compile_features(spadix PUBLIC cxx_std_17)
if(NOT SPADIX_ENABLE_COMPLEX)
  target_compile_definitions(spadix PUBLIC SPADIX_NO_COMPLEX)
endif()
target_include_directories(spadix PUBLIC "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>"
                                         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

# A library of its own, so that the rest is the same with and without MPI.
if(SPADIX_ENABLE_MPI)
  spadix_add_library(spadix_dist dist ${dist_sources})
  target_link_libraries(spadix_dist PUBLIC spadix MPI::MPI_CXX)
endif()

include(../cmake/link_kokkos.cmake)
include(../cmake/mumps.cmake)
include(../cmake/metis.cmake)
target_link_libraries(spadix PRIVATE ZLIB::ZLIB Iconv::Iconv)
if(Kokkos_ENABLE_CUDA)
  target_link_libraries(spadix PRIVATE CUDA::cublas)
endif()
