find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cpp *_test.cpp)
if(NOT TARGET factorize)
  list(FILTER sources EXCLUDE REGEX "/factorize_test.cpp$")
endif()
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE spadix::spadix GTest::gmock ZLIB::ZLIB)
spadix_compile_options(unit_tests)
# The kernels are in the library, so optimizing the tests' own code would only slow the build.
target_compile_options(unit_tests PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(
  support/environment.cpp
  PROPERTIES COMPILE_DEFINITIONS "SPADIX_DEFAULT_DATA_DIR=\"${PROJECT_SOURCE_DIR}/../shared/data\"")
if(TARGET factorize)
  add_dependencies(unit_tests factorize)
  set_source_files_properties(programs/factorize_test.cpp
                              PROPERTIES COMPILE_DEFINITIONS "SPADIX_FACTORIZE=\"$<TARGET_FILE:factorize>\"")
endif()

# A CUDA build cannot run where there is no GPU, so the tests are listed only when they are run.
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_TYPES)
if(NOT Kokkos_ENABLE_CUDA)
  gtest_discover_tests(
    unit_tests
    DISCOVERY_MODE PRE_TEST NO_PRETTY_TYPES
    EXTRA_ARGS --teams
    TEST_PREFIX teams.
    TEST_FILTER -Factorize*:Parse.*)
endif()

include(programs/programs.cmake)
