# The README's program, built and run as it stands.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md")
file(READ "${PROJECT_SOURCE_DIR}/README.md" readme)
if(NOT readme MATCHES "```cpp\n([^`]+)```")
  message(FATAL_ERROR "README.md has no C++ program to test")
endif()
set(program "${CMAKE_MATCH_1}")

# The tests of the installed package use `source`, `matrix` and `expected` too.
set(source "${CMAKE_CURRENT_BINARY_DIR}/readme.cpp")
file(CONFIGURE OUTPUT "${source}" CONTENT "@program@" @ONLY)
add_executable(readme "${source}")
target_link_libraries(readme PRIVATE spadix::spadix)

# The rows sum to 3 and 4, so the loss is 25 and each entry's gradient twice its row's sum.
set(matrix "${CMAKE_CURRENT_BINARY_DIR}/readme.mtx")
file(WRITE "${matrix}" "%%MatrixMarket matrix coordinate real general\n2 3 3\n1 1 1\n1 3 2\n2 2 4\n")
set(expected "loss 25, sum of dA 20\n")
add_test(NAME Readme.ProgramRuns COMMAND readme "${matrix}")
set_tests_properties(Readme.ProgramRuns PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
