# poisoned_tests, which .ci/poison runs: the op table, and the suites whose subjects have host code
# beside their kernels. They are compiled again, without the slow UndefinedBehaviorSanitizer, which
# the library keeps.

add_library(poison OBJECT EXCLUDE_FROM_ALL poison/poison.cpp poison/planted.cpp)
target_include_directories(poison PUBLIC .)
target_link_libraries(poison PUBLIC spadix::spadix ${spadix_kernels} GTest::gmock ZLIB::ZLIB)
spadix_compile_options(poison)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address" AND NOT Kokkos_ENABLE_CUDA)
  file(GLOB poisoned_sources CONFIGURE_DEPENDS support/*.cpp grad/table/*.cpp)
  list(FILTER poisoned_sources EXCLUDE REGEX "/scale_test.cpp$")
  add_executable(
    poisoned_tests EXCLUDE_FROM_ALL
    ${poisoned_sources}
    formats/containers_test.cpp
    formats/convert_test.cpp
    grad/eager_test.cpp
    grad/rules/custom_test.cpp
    grad/rules/solves_test.cpp
    grad/rules/sparse_products_test.cpp
    io/matrix_market_test.cpp
    ops/sddmm_test.cpp
    ops/spmm_test.cpp
    ops/strategies_test.cpp
    optim/lbfgs_test.cpp
    optim/optimizers_test.cpp
    optim/state_file_test.cpp)
  target_link_libraries(poisoned_tests PRIVATE poison)
  set_target_properties(poisoned_tests PROPERTIES UNITY_BUILD ON)
  spadix_compile_options(poisoned_tests)
  target_compile_options(poison PUBLIC -fno-sanitize=undefined)
endif()
