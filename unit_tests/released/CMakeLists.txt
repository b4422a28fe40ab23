# Programs and files of past releases; see README.md. Add this folder after ../dist.

if(SPADIX_ENABLE_MPI)
  get_directory_property(mpi_environment DIRECTORY ../dist DEFINITION environment)
  get_directory_property(mpi_launch DIRECTORY ../dist DEFINITION launch)
endif()

# Builds RELEASE/PROGRAM.cpp, linked to the other arguments, and runs it in RELEASE/files.
function(spadix_add_released_program release program)
  set(target released_${release}_${program})
  set(test Released.${release}.${program})
  add_executable(${target} ${release}/${program}.cpp)
  target_link_libraries(${target} PRIVATE ${ARGN})
  spadix_compile_options(${target})
  target_compile_options(${target} PRIVATE -O0)
  set(folder "${CMAKE_CURRENT_SOURCE_DIR}/${release}/files")
  if("spadix::dist" IN_LIST ARGN)
    add_test(NAME ${test} COMMAND ${mpi_launch} 1 $<TARGET_FILE:${target}> WORKING_DIRECTORY "${folder}")
    set_tests_properties(${test} PROPERTIES ENVIRONMENT "${mpi_environment}" TIMEOUT 300)
  else()
    add_test(NAME ${test} COMMAND ${target} WORKING_DIRECTORY "${folder}")
  endif()
endfunction()

spadix_add_released_program(6a70cf4 files spadix::spadix)
spadix_add_released_program(6a70cf4 interface spadix::spadix ${spadix_kernels})
spadix_add_released_program(6a70cf4 ops spadix::spadix)
if(SPADIX_ENABLE_MPI)
  spadix_add_released_program(6a70cf4 dist spadix::dist)
endif()

add_test(NAME Released.Unedited COMMAND "${CMAKE_COMMAND}" -P
                                        "${CMAKE_CURRENT_SOURCE_DIR}/check_unedited.cmake")
