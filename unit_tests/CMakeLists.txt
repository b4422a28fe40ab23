find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cpp grad/table/*.cpp *_test.cpp)
list(REMOVE_DUPLICATES sources)
list(FILTER sources EXCLUDE REGEX "/unit_tests/dist/[a-z_]*_test.cpp$")
if(NOT SPADIX_BUILD_EXAMPLES)
  list(FILTER sources EXCLUDE REGEX "/programs/[a-z_]*_test.cpp$")
endif()
add_executable(unit_tests ${sources})
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE spadix::spadix ${spadix_kernels} GTest::gmock ZLIB::ZLIB)
if(TARGET direct_solver)
  target_link_libraries(unit_tests PRIVATE direct_solver)
endif()
spadix_compile_options(unit_tests)
# The kernels are in the library, so optimizing the tests' own code would only slow the build.
target_compile_options(unit_tests PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(unit_tests PROPERTIES UNITY_BUILD ON) # most of a file's time is its headers'
set_source_files_properties(support/environment.cpp PROPERTIES COMPILE_DEFINITIONS
                                                               "SPADIX_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
if(SPADIX_BUILD_EXAMPLES)
  add_dependencies(unit_tests factorize gcn heat_equation inverse_diffusion recommender
                   sparse_linear)
  set_source_files_properties(programs/examples_test.cpp
                              PROPERTIES COMPILE_DEFINITIONS "SPADIX_EXAMPLES=\"$<TARGET_FILE_DIR:factorize>\"")
endif()

# A CUDA build cannot run where there is no GPU, so the tests are listed only when they are run. The
# suites that walk the op table have thousands of cells, and run as one process each.
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_TYPES TEST_FILTER -Table/*:Scale/*)
add_test(NAME Table COMMAND unit_tests --gtest_filter=Table/* --gtest_brief=1)
# Its operands are too small for a second thread to get any work.
set_tests_properties(Table PROPERTIES ENVIRONMENT OMP_NUM_THREADS=1)
add_test(NAME Scale COMMAND unit_tests --gtest_filter=Scale/* --gtest_brief=1)
if(NOT Kokkos_ENABLE_CUDA)
  gtest_discover_tests(
    unit_tests
    DISCOVERY_MODE PRE_TEST NO_PRETTY_TYPES
    EXTRA_ARGS --teams
    TEST_PREFIX teams.
    TEST_FILTER -Table/*:Scale/*:TableInputs.*:Example*:Parse.*)
  add_test(NAME teams.Table COMMAND unit_tests --teams --gtest_filter=Table/* --gtest_brief=1)
endif()

include(docs/docs.cmake)
include(programs/programs.cmake)
include(poison/poison.cmake)
if(SPADIX_ENABLE_MPI)
  add_subdirectory(dist)
endif()
