# Tests that are whole programs. .ci/install tries the other ways to get the library.

# The top folder's rules install the library alone, so the benchmarks need not be built.
set(prefix "${CMAKE_CURRENT_BINARY_DIR}/installed")
add_test(NAME Install.Installs
         COMMAND "${CMAKE_COMMAND}" "-DCMAKE_INSTALL_PREFIX=${prefix}" -DCMAKE_INSTALL_LOCAL_ONLY=ON
                 -DBUILD_TYPE=$<CONFIG> -P "${PROJECT_BINARY_DIR}/cmake_install.cmake")
set(application "${PROJECT_SOURCE_DIR}/unit_tests/install/application")
add_test(
  NAME Install.ServesFindPackage
  COMMAND
    "${CMAKE_CTEST_COMMAND}" --build-and-test "${application}"
    "${CMAKE_CURRENT_BINARY_DIR}/application" --build-generator "${CMAKE_GENERATOR}" --build-options
    "-DCMAKE_PREFIX_PATH=${prefix}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
    "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" --test-command likelihood "${application}/counts.mtx")
set_tests_properties(Install.Installs PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(Install.ServesFindPackage PROPERTIES FIXTURES_REQUIRED installed)

add_library(cross_space_call OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_LIST_DIR}/cross_space_call.cpp")
target_link_libraries(cross_space_call PRIVATE spadix::spadix)
set_target_properties(cross_space_call PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
