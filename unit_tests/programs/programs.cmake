# Tests that are whole programs: the README's, built against an installed spadix.

set(prefix "${CMAKE_CURRENT_BINARY_DIR}/installed")
add_test(NAME Install.Installs COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix
                                       "${prefix}")
add_test(
  NAME Install.ServesFindPackage
  COMMAND
    "${CMAKE_CTEST_COMMAND}" --build-and-test "${CMAKE_CURRENT_LIST_DIR}/consumer"
    "${CMAKE_CURRENT_BINARY_DIR}/consumer" --build-generator "${CMAKE_GENERATOR}" --build-options
    "-DCMAKE_PREFIX_PATH=${prefix}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
    "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" "-DPROGRAM=${source}" --test-command consumer "${matrix}")
set_tests_properties(Install.Installs PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(Install.ServesFindPackage PROPERTIES FIXTURES_REQUIRED installed)
set_tests_properties(Install.ServesFindPackage
                     PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")

add_library(cross_space_call OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_LIST_DIR}/cross_space_call.cpp")
target_link_libraries(cross_space_call PRIVATE spadix::spadix)
set_target_properties(cross_space_call PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
