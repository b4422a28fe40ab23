add_subdirectory(worker)
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/compare" "${CMAKE_CURRENT_BINARY_DIR}/compare" SYMBOLIC)
add_test(NAME Benchmark.CompareRuns COMMAND "${CMAKE_CURRENT_BINARY_DIR}/compare" --set smoke --out
                                            "${CMAKE_CURRENT_BINARY_DIR}/smoke")

find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  message(STATUS "No Google Benchmark, so the benchmarks `adjoints` and `embedding` are left out")
  return()
endif()

add_library(perf_harness STATIC harness.cpp)
target_link_libraries(perf_harness PUBLIC spadix::spadix benchmark::benchmark)
spadix_compile_options(perf_harness)

foreach(name adjoints embedding)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE perf_harness)
  spadix_compile_options(${name})
endforeach()

set(briefly --benchmark_repetitions=1 --benchmark_min_time=0.001)
add_test(NAME Benchmark.EmbeddingRuns COMMAND embedding ${briefly})
add_test(NAME Benchmark.AdjointsRuns COMMAND adjoints 8 ${briefly})
set_tests_properties(Benchmark.EmbeddingRuns PROPERTIES PASS_REGULAR_EXPRESSION
                                                        "large / small: [0-9.]+")
set_tests_properties(Benchmark.AdjointsRuns PROPERTIES PASS_REGULAR_EXPRESSION
                                                       "solve/value_and_grad: .*x forward")
