include(install.cmake)

add_subdirectory(worker)
if(SPADIX_ENABLE_MPI)
  add_subdirectory(distributed)
endif()
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/compare" "${CMAKE_CURRENT_BINARY_DIR}/compare" SYMBOLIC)
add_test(NAME Benchmark.CompareRuns COMMAND "${CMAKE_CURRENT_BINARY_DIR}/compare" --set smoke --rounds 1
                                            --seconds 0 --python python3 --out smoke)
# For hypre's ranks, as in unit_tests/dist.
set(environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1
                OMPI_MCA_btl=self,vader OMPI_MCA_rmaps_base_oversubscribe=1)
set_tests_properties(Benchmark.CompareRuns PROPERTIES ENVIRONMENT "${environment}")
add_test(NAME Benchmark.CompareDriver
         COMMAND python3 -B "${PROJECT_SOURCE_DIR}/unit_tests/programs/compare_test.py")
add_test(NAME Benchmark.GpuCheck
         COMMAND python3 -B "${PROJECT_SOURCE_DIR}/unit_tests/programs/gpu_check_test.py")

file(GLOB modules CONFIGURE_DEPENDS driver/*.py)
list(FILTER modules EXCLUDE REGEX "/main.py$")
install(FILES ${modules} DESTINATION "${benchmark_dir}")
install(PROGRAMS driver/main.py DESTINATION "${benchmark_dir}")
spadix_install_command(spadix-compare main.py)
spadix_install_job(compare.slurm [["${BUILD:-build/release}/perf_tests/compare"]] spadix-compare
                   "DIR_OR_FILE... [flags of spadix-compare]")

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
  spadix_install_benchmark(${name})
  spadix_install_command(spadix-${name} ${name})
endforeach()

set(briefly --benchmark_repetitions=1 --benchmark_min_time=0.001)
add_test(NAME Benchmark.EmbeddingRuns COMMAND embedding ${briefly})
add_test(NAME Benchmark.AdjointsRuns COMMAND adjoints 8 ${briefly})
set_tests_properties(Benchmark.EmbeddingRuns PROPERTIES PASS_REGULAR_EXPRESSION
                                                        "large / small: [0-9.]+")
set_tests_properties(Benchmark.AdjointsRuns PROPERTIES PASS_REGULAR_EXPRESSION
                                                       "solve/value_and_grad: .*x forward")
