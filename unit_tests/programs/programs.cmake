# Tests that are whole programs: the README's, built here and against an installed spadix.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md")
file(READ "${PROJECT_SOURCE_DIR}/README.md" readme)
if(NOT readme MATCHES "```cpp\n([^`]+)```")
  message(FATAL_ERROR "README.md has no C++ program to test")
endif()
set(program "${CMAKE_MATCH_1}")
set(source "${CMAKE_CURRENT_BINARY_DIR}/readme.cpp")
file(CONFIGURE OUTPUT "${source}" CONTENT "@program@" @ONLY)
add_executable(readme "${source}")
target_link_libraries(readme PRIVATE spadix::spadix)

# The rows sum to 3 and 4, so the loss is 25 and each entry's gradient twice its row's sum.
set(matrix "${CMAKE_CURRENT_BINARY_DIR}/readme.mtx")
file(WRITE "${matrix}" "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1\n1 3 2\n2 2 4\n")
set(expected "loss 25, sum of dA 20\n")
add_test(NAME Readme.ProgramRuns COMMAND readme "${matrix}")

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
set_tests_properties(Readme.ProgramRuns Install.ServesFindPackage
                     PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")

add_library(cross_space_call OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_LIST_DIR}/cross_space_call.cpp")
target_link_libraries(cross_space_call PRIVATE spadix::spadix)
set_target_properties(cross_space_call PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
